import shlex
import sqlite3
from contextlib import closing

import pytest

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
