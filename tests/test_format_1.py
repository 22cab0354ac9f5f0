"""A state folder as format 1 wrote it, with every type of event. Every later version must open it whole.

Never write the fixture again: a new format gets a folder of its own beside it.
"""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from selector import Selector
from tests.support import REPO, published

FIXTURE = REPO / "tests/fixtures/format-1"
FIGURES = ("alpha", "beta", "selections", "rewards", "spend", "state")
bandits = pytest.mark.parametrize("name", [None, "lessons"])


@pytest.fixture
def old(home):
    return shutil.copytree(FIXTURE, home)


def figures(arms):
    shown = {(arm, key): view[key] for arm, view in arms.items() for key in FIGURES}
    return shown | {(arm, key): cell["alpha"] for arm, view in arms.items() for key, cell in view["contexts"].items()}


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
    assert selector.reward(selector.select().id, 1).result == "graded"


@bandits
def test_its_bandit_json_alone_restores_the_posteriors(old, name):
    (old / (name or "") / "ledger.db").unlink()
    selector = Selector.open(old, bandit=name)
    selector.recover("json")
    assert figures(selector.status().to_dict()["arms"]) == as_written(name)


def test_its_sessions_keys_and_kept_endings_are_still_good(old, cli):
    assert "delivered the kept ending of session kept" in cli("status").err
    for session in ("s20", "past-1", "merged"):
        assert cli("reward", session, 0.33, "--amend", "--json").json["result"] == "amended"
    cli("reward", "waiting", 1)
    repeat = json.dumps({"grade": 0.5, "arms": ["anvil:small"], "id": "seen", "key": "a-request-key"}).encode()
    assert json.loads(Selector.open(old)._backend._transport.send("observe", repeat))["result"] == "graded"
    rows = {row["id"]: row for row in map(json.loads, cli("export", "--format", "jsonl").out.splitlines())}
    assert (len(rows), rows["waiting"]["cost"], rows["kept"]["grade"]) == (110, 0.75, 0.25)
    assert len(cli("log", "-n", 1000, "--json").json["events"]) > 200


def test_the_first_write_marks_it_as_format_2_which_the_older_release_refuses(old):
    def mark():
        with closing(sqlite3.connect(old / "ledger.db")) as ledger:
            return ledger.execute("PRAGMA user_version").fetchone()[0]

    assert mark() == 1
    Selector.open(old).select()
    assert mark() == 2
