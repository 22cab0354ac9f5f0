"""The crash test's judge must be able to fail."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from rigs.crash_check import RATE, Journal, check
from selector import Selector
from selector.service.creation import init
from selector.store import sqlite
from tests.support import ARMS


@pytest.fixture
def top(tmp_path, monkeypatch):
    """Three acknowledged grades, and a snapshot."""
    monkeypatch.setattr(sqlite, "SNAPSHOT_EVERY", 3)
    init(tmp_path / "state", None, {"arms": ARMS, "policy": "thompson", "decay": {"rate": RATE}})
    (tmp_path / "journals").mkdir()
    with (tmp_path / "journals/one").open("wb") as file, Selector.open(tmp_path / "state") as selector:
        for grade in (0.25, 0.5, 0.75):
            Journal(file).acknowledged(grade, selector.observe(ARMS[0], grade).id, ARMS[0])
    assert check(tmp_path).faults == []
    return tmp_path


def kinds_of_fault(top):
    return {fault.partition(":")[0] for fault in check(top).faults}


def edit_ledger(top, statement):
    with closing(sqlite3.connect(top / "state/ledger.db")) as ledger, ledger:
        assert ledger.execute(statement).rowcount == 1


def test_a_removed_grade_is_found(top):
    edit_ledger(top, "DELETE FROM events WHERE seq = 4")
    assert kinds_of_fault(top) == {"lost", "bandit.json"}


def test_a_grade_counted_again_under_another_id_is_found(top):
    Selector.open(top / "state").observe(ARMS[0], 0.5)
    assert kinds_of_fault(top) == {"doubled"}


def test_a_grade_that_nobody_sent_is_found(top):
    Selector.open(top / "state").observe(ARMS[0], 0.1)
    assert kinds_of_fault(top) == {"never sent"}


def test_a_bandit_json_that_is_behind_is_found(top):
    shutil.copy(top / "state/bandit.json", top / "old.json")
    with (top / "journals/two").open("wb") as file:
        Journal(file).acknowledged(0.1, Selector.open(top / "state").observe(ARMS[1], 0.1).id, ARMS[1])
    shutil.copy(top / "old.json", top / "state/bandit.json")
    assert kinds_of_fault(top) == {"bandit.json"}


def test_a_snapshot_that_differs_from_the_events_is_found(top):
    with closing(sqlite.SqliteLedger(top / "state/ledger.db")) as ledger:
        state = ledger.snapshot()
        state.arms[ARMS[0]].selections += 1
    with closing(sqlite.SqliteLedger(top / "state/ledger.db")) as ledger:
        ledger.offer_snapshot(state)
    assert kinds_of_fault(top) == {"snapshot"}
