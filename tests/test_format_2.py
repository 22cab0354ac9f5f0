"""A state folder as format 2 wrote it, with every type of event. Every later version must open it whole.

Never write the fixture again: a new format gets a folder of its own beside it.
"""

import json
import shutil

import pytest

from selector import Selector
from tests.support import REPO, published
from tests.test_format_1 import figures

FIXTURE = REPO / "tests/fixtures/format-2"
bandits = pytest.mark.parametrize("name", [None, "recovered"])


@pytest.fixture
def old(home):
    return shutil.copytree(FIXTURE, home)


def as_written(name):
    return pytest.approx(figures(published(FIXTURE / (name or ""))["arms"]))


@bandits
def test_it_opens_with_the_same_posteriors_and_its_events_still_add_up_to_them(old, name):
    shutil.rmtree(old / "outbox.d")  # whose grade would be delivered
    selector = Selector.open(old, bandit=name)
    status = selector.status()
    assert (figures(status.to_dict()["arms"]), status.warnings) == (as_written(name), [])
    selector.rebuild(apply=True)
    assert figures(selector.status().to_dict()["arms"]) == as_written(name)
    assert "ledger-mismatch" not in [finding.check for finding in selector.audit().findings]


@bandits
def test_its_bandit_json_alone_restores_the_posteriors_and_the_spending(old, name):
    (old / (name or "") / "ledger.db").unlink()
    selector = Selector.open(old, bandit=name)
    selector.recover("json")
    assert figures(selector.status().to_dict()["arms"]) == as_written(name)
    spent = [published(top / (name or ""))["standing"]["spending"][-1]["spent"] for top in (old, FIXTURE)]
    assert spent[0] == spent[1] > 0


def test_its_tasks_signals_parts_logs_and_kept_endings_are_still_good(old, cli):
    assert "delivered the kept ending of session kept" in cli("status").err
    assert cli("select", "--task", "open", "--json").json["rung"] == 2
    assert cli("reward", "signalled", "--signal", "merged=0", "--json").json["grade"] == 0.5
    for session in ("parts", "anvil:log-1", "waiting"):
        cli("reward", session, 1)
    rows = {row["id"]: row for row in map(json.loads, cli("export", "--format", "jsonl").out.splitlines())}
    costs = {name: rows[name]["cost"] for name in ("parts", "anvil:log-1", "anvil:log-2", "launched", "past-1")}
    assert list(costs.values()) == [0.25, 1.5, 1.5, 0.4, 0.3]
    assert (rows["kept"]["grade"], rows["ahead"]["time"][:4]) == (0.25, "2026")
