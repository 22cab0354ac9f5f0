import json
import shutil
from itertools import count
from pathlib import Path

import pytest

from selector import Selector, StorageFailed
from selector.client.transport import LocalTransport
from selector.service import migration
from selector.service.creation import init
from selector.service.lock import Lock
from tests.support import ARMS, published

KEYED = json.dumps({"key": "é", "arms": [ARMS[0]], "grade": 1}).encode()


def test_there_and_back_and_there_again_keeps_everything_and_closes_the_old_ledger(state, database, replica, cli):
    init(state, "lessons", {"arms": ["a"]})
    first, pending = LocalTransport(state, None).send("observe", KEYED), cli("select", "--json").json["id"]
    with Selector.open(state) as held:
        before = held.log().events
        moved = cli("migrate", "--to", database.url).out
        assert ("moved 4 events" in moved, "lessons: moved" in moved, "w0rd" in moved) == (True, True, False)
        assert (state / "selector.toml").stat().st_mode & 0o077 == 0
        other = Selector.open(folder := replica("other"))
        assert (other.log().events, LocalTransport(folder, None).send("observe", KEYED)) == (before, first)
        held.reward(pending, 0.5)
        assert other.status().sessions == 2
        assert "nothing changed" in cli("migrate", "--to", database.url).out

        cli("migrate", "--to", "sqlite")
        with pytest.raises(StorageFailed, match=f"moved to {state}/ledger.db"):
            other.select()
        assert "is closed" in cli("--state", folder, "migrate", "--to", "sqlite", status=74).err
        held.observe(ARMS[1], 1)
    assert (cli("status").err, LocalTransport(state, None).send("observe", KEYED)) == ("", first)
    cli("migrate", "--to", database.url)
    assert other.status().sessions == 3


def test_a_url_in_the_environment_stays_out_of_the_file(state, database, cli, monkeypatch):
    cli("select")
    monkeypatch.setenv("SELECTOR_LEDGER", database.url)
    assert "selector migrate --to postgres" in cli("select", status=74).err
    cli("migrate", "--to", "postgres")
    assert ("postgres" in (state / "selector.toml").read_text(), cli("select").err) == (False, "")
    monkeypatch.delenv("SELECTOR_LEDGER")
    next(state.glob("ledger.db.migrated-*Z")).rename(state / "ledger.db")
    assert "not given its URL" in cli("select", status=74).err


def test_another_history_or_a_running_daemon_stops_the_move(state, pair, database, cli):
    cli("select")
    before = database.dump()
    assert "another history" in cli("migrate", "--to", database.url, status=2).err
    lock = Lock(state / "selector.lock")
    assert lock.try_acquire()
    assert "stop it" in cli("--timeout", 0, "migrate", "--to", database.url, status=75).err
    lock.release()
    assert (database.dump(), cli("select").err) == (before, "")


def test_a_copy_that_differs_is_not_used(state, database, cli, monkeypatch):
    cli("observe", ARMS[0], 0.5)

    def spoil(*arguments, verify_copy=migration.verify_copy):
        database.execute("UPDATE selector_events SET body = replace(body, '0.5', '0.9') WHERE seq = 2")
        return verify_copy(*arguments)

    monkeypatch.setattr(migration, "verify_copy", spoil)
    assert "differs from the ledger in event 2" in cli("migrate", "--to", database.url, status=74).err
    cli("observe", ARMS[0], 0.5)
    monkeypatch.setattr(migration, "verify_copy", spoil.__kwdefaults__["verify_copy"])
    cli("migrate", "--to", database.url)
    assert published(state)["sessions"] == cli("status", "--json").json["sessions"] == 2


@pytest.mark.parametrize("back", [False, True])
@pytest.mark.parametrize("step", range(4))
def test_a_move_that_is_cut_short_loses_no_grade_and_can_be_repeated(state, database, replica, cli, step, back):
    cli("observe", ARMS[0], 1)
    if back:
        cli("migrate", "--to", database.url)
    destination, renames = "sqlite" if back else database.url, count()

    def failing(real):
        def rename(path, new):
            if not path.name.startswith(".bandit.json") and next(renames) == step:
                raise KeyboardInterrupt
            return real(path, new)

        return rename

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Path, "rename", failing(Path.rename))
        patch.setattr(Path, "replace", failing(Path.replace))
        migration.migrate(state, None, destination, lambda *_: None)
    acknowledged, refusals = 1, []
    for folder in (state, replica("other")):
        try:
            acknowledged += bool(Selector.open(folder, timeout=0).observe(ARMS[0], 1))
        except (StorageFailed, ValueError) as error:
            refusals.append(str(error))
    assert (state / "ledger.db").exists() or not any("ledger.db" in refusal for refusal in refusals)
    cli("migrate", "--to", destination)
    ran = cli("status", "--json")
    assert (ran.json["sessions"], ran.err, (state / "ledger.db").exists()) == (acknowledged, "", back)


@pytest.mark.parametrize("command", ["migrate --to sqlite", "settings push --force", "settings pull", "backup {}"])
def test_a_url_that_leads_to_another_fleet_is_neither_used_nor_changed(state, pair, database, cli, tmp_path, command):
    cli("observe", ARMS[0], 1)
    (state / "ledger.db").unlink()
    (state / "selector.toml").write_text(f'ledger = "{database.url}"\narms = ["ours"]\n')
    before = database.dump()
    assert "another bandit's" in cli(*command.format(tmp_path / "copy").split(), status=74).err
    assert (database.dump(), "ours" in (state / "selector.toml").read_text()) == (before, True)


def test_a_move_that_was_cut_short_cannot_be_sent_elsewhere(state, database, link, replica, cli):
    cli("select")
    cli("migrate", "--to", database.url)
    cli("--state", replica("other"), "observe", ARMS[0], 1)
    next(state.glob("ledger.db.migrated-*Z")).rename(state / "ledger.db")
    assert "finish it first" in cli("migrate", "--to", database.url_at(link.folder), status=2).err
    cli("migrate", "--to", database.url)


def test_a_named_bandit_moves_to_the_url_of_its_state_folder(home, database, cli):
    cli("--bandit", "lessons", "init", "--arm", "a")
    (home / "selector.toml").write_text(f'ledger = "{database.url}"\n')
    assert "lessons: moved" in cli("migrate", "--to", "postgres").out


def test_a_write_ahead_log_that_was_left_behind_does_not_spoil_the_way_back(state, database, cli, tmp_path):
    with Selector.open(state) as held:
        held.observe(ARMS[0], 1)
        shutil.copy(state / "ledger.db-wal", tmp_path)
    cli("migrate", "--to", database.url)
    cli("observe", ARMS[0], 1)
    shutil.copy(tmp_path / "ledger.db-wal", state)
    cli("migrate", "--to", "sqlite")
    assert cli("status", "--json").json["sessions"] == 2


def test_a_replica_follows_a_move_that_spells_the_events_otherwise(pair, database, cli):
    with Selector.open(pair[1]) as other:
        other.status()
        cli("--state", pair[0], "migrate", "--to", "sqlite")
        with pytest.raises(StorageFailed, match="is closed"):
            other.status()
        database.execute("UPDATE selector_events SET body = body || ' '")
        cli("--state", pair[0], "migrate", "--to", database.url)
        assert other.status().warnings == []
