import sqlite3
from contextlib import closing

import pytest

from selector import StorageFailed
from selector.model.events import Expired
from selector.model.state import State
from selector.store.sqlite import SNAPSHOT_EVERY, LedgerDamaged, SqliteLedger, create


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "odd ?#% name.db"
    create(path)
    with closing(SqliteLedger(path)) as ledger, ledger.transaction():
        ledger.append([Expired(seq=n, id="s") for n in (1, 2, 3)])
        ledger.offer_snapshot(State(seq=SNAPSHOT_EVERY))
    return path


def tamper(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statement)


def test_commits_go_to_a_synced_write_ahead_log(path):
    with closing(SqliteLedger(path)) as ledger:
        assert ledger._rows("PRAGMA journal_mode") + ledger._rows("PRAGMA synchronous") == [("wal",), (2,)]


def test_a_reader_sees_only_what_is_committed(path):
    with closing(SqliteLedger(path)) as writer, closing(SqliteLedger(path, read_only=True)) as reader:
        with writer.transaction():
            writer.append([Expired(seq=4, id="s")])
            assert next(reader.latest()).seq == 3
        assert next(reader.latest()).seq == 4


@pytest.mark.parametrize("change", ["body = x'00'", "shape = 0"])
def test_a_damaged_or_outdated_snapshot_is_ignored(path, change):
    with closing(SqliteLedger(path)) as ledger:
        assert ledger.snapshot() == State(seq=SNAPSHOT_EVERY)
        tamper(path, f"UPDATE snapshot SET {change}")
        assert ledger.snapshot() is None


@pytest.mark.parametrize(
    "harm", ["DELETE FROM events WHERE seq = 2", "UPDATE events SET body = '{'", "DROP TABLE events"]
)
def test_damage_is_named_as_damage(path, harm):
    tamper(path, harm)
    with closing(SqliteLedger(path)) as ledger, pytest.raises(LedgerDamaged, match="recover --from json"):
        list(ledger.events())


def test_a_ledger_from_a_later_release_is_left_alone(path):
    tamper(path, "PRAGMA user_version = 99")
    with pytest.raises(StorageFailed, match="upgrade selector"):
        SqliteLedger(path)
