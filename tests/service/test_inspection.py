import shlex
import sqlite3
from contextlib import closing

import pytest

from selector import Selector
from selector.service import bandit
from selector.store import sqlite
from tests.support import ARMS, published, wait_until

A = ARMS[0]
REGRADE = "UPDATE events SET body = replace(body, ',0.25,', ',0.75,') WHERE session = 's1'"


def fill(cli):
    for n in range(6):
        cli("observe", A, 0.25, "--id", f"s{n}")
    cli("audit")


def edit(folder, statement):
    with closing(sqlite3.connect(folder / "ledger.db")) as database, database:
        assert database.execute(statement).rowcount == 1


def fix(cli):
    finding = cli("audit", "--json", status=1).json["findings"][0]
    assert finding["check"] == "ledger-mismatch"
    cli(*shlex.split(finding["fix"])[1:])
    assert cli("audit", "--json").json["findings"] == []
    return finding


def alpha(cli):
    return cli("status", "--json").json["arms"][A]["alpha"]


@pytest.mark.parametrize(("every", "witness"), [(3, "snapshot"), (200, "bandit.json")])
def test_an_edited_grade_is_found_and_the_fix_makes_the_events_count(state, cli, monkeypatch, every, witness):
    monkeypatch.setattr(sqlite, "SNAPSHOT_EVERY", every)
    fill(cli)
    before = alpha(cli)
    edit(state, REGRADE)
    finding = fix(cli)
    assert (finding["arm"], witness in finding["message"]) == (A, True)
    assert alpha(cli) == pytest.approx(before + 0.5 * 0.997**4)


def test_an_edit_under_a_running_daemon_is_found_and_mended(served, cli):
    fill(cli)
    wait_until(lambda: (served.folder / "bandit.json").exists() and published(served.folder)["sessions"] == 6, "shown")
    edit(served.folder, REGRADE)
    assert fix(cli)["arm"] == A


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM events WHERE session = 's1'",
        "UPDATE events SET body = '{' WHERE session = 's1'",
        f"UPDATE events SET body = replace(body, '{A}', 'nobody') WHERE session = 's1'",
    ],
)
def test_a_ledger_that_cannot_be_replayed_is_found_and_the_fix_keeps_the_posteriors(state, cli, monkeypatch, statement):
    monkeypatch.setattr(sqlite, "SNAPSHOT_EVERY", 3)
    fill(cli)
    before = alpha(cli)
    edit(state, statement)
    assert "cannot be replayed" in fix(cli)["message"]
    assert alpha(cli) == pytest.approx(before)


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        ("selected", "$.arms[0]", "nobody"),
        ("selected", "$.id", "another"),
        ("selected", "$.probabilities", "none"),
        ("graded", "$.picked[0]", "nobody"),
        ("graded", "$.id", "another"),
        ("graded", "$.outcome.credits[0][0]", "nobody"),
        ("graded", "$.outcome.credits[0][1]", 0.75),
        ("graded", "$.outcome.credits[0][2][1]", -1.0),
    ],
)
def test_an_edit_of_a_pick_or_its_grade_is_found(state, monkeypatch, kind, field, value):
    monkeypatch.setattr(sqlite, "SNAPSHOT_EVERY", 1)
    with Selector.open(state) as selector:
        for name in ("s1", "s2"):
            selector.reward(selector.select(id=name).id, 0.25)
    edit(
        state, f"UPDATE events SET body = json_set(body, '{field}', {value!r}) WHERE session = 's1' AND type = '{kind}'"
    )
    assert "ledger-mismatch" in [finding.check for finding in Selector.open(state).audit().findings]


def test_a_read_keeps_the_replay_that_an_upgrade_needed(state, cli, monkeypatch):
    for module in (sqlite, bandit):
        monkeypatch.setattr(module, "SNAPSHOT_EVERY", 3)
    fill(cli)
    edit(state, "UPDATE snapshot SET shape = 1")
    cli("export", "--format", "csv")
    with closing(sqlite.SqliteLedger(state / "ledger.db")) as ledger:
        assert ledger.snapshot().seq == next(ledger.latest()).seq
