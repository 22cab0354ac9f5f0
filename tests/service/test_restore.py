import json
import os
import shutil
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from selector import Selector, StorageFailed
from selector.service.creation import init
from selector.service.lock import Lock
from selector.service.restore import restore
from tests.support import ARMS, published

A, B, _ = ARMS


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def sessions(cli, *place):
    ran = cli(*place, "status", "--json")
    assert ran.err == ""
    return ran.json["sessions"]


def crash(state, grades):
    """Leave the folder as a process that is killed after these grades does."""
    with Selector.open(state) as selector:
        for _ in range(grades):
            selector.observe(B, 0, cost=1)
        for name in ("ledger.db", "ledger.db-wal"):
            shutil.copy(state / name, state / f"{name}.crashed")
    for name in ("ledger.db", "ledger.db-wal"):
        (state / f"{name}.crashed").rename(state / name)
    os.utime(state / "ledger.db-wal")
    time.sleep(0.011)  # a tick of the file system's clock


@pytest.fixture
def saved(state, cli, tmp_path):
    cli("observe", A, 1)
    cli("backup", tmp_path / "saved")
    return tmp_path / "saved"


def test_a_restore_says_what_it_loses_and_can_be_undone(state, saved, cli):
    cli("arms", "block", A, "--for", "2h")
    cli("arms", "add", "new")
    crash(state, 3)
    backup = files(saved)
    said = cli("restore", saved).out
    for lost in (f"3 grades of {B}", "$3.00 of spend", f"the block on {A}", "the changes to selector.toml"):
        assert f"lost: {lost}" in said
    assert (sessions(cli), list(published(state)["arms"]), files(saved)) == (1, ARMS, backup)
    [kept] = state.glob("*.replaced-*")
    assert (kept / "ledger.db-wal").stat().st_size
    cli("restore", kept)
    assert (sessions(cli), "new" in published(state)["arms"]) == (4, True)


def test_named_bandits_are_restored_together_or_alone(state, cli, tmp_path):
    init(state, "two", {"arms": ARMS})
    cli("--bandit", "two", "observe", A, 1)
    cli("backup", tmp_path / "saved")
    init(state, "three", {"arms": ARMS})
    for place in ((), ("--bandit", "two")):
        cli(*place, "observe", A, 1)
    cli("--bandit", "two", "restore", tmp_path / "saved")
    assert (sessions(cli), sessions(cli, "--bandit", "two")) == (1, 1)
    assert "no bandit called three" in cli("--bandit", "three", "restore", tmp_path / "saved", status=2).err
    assert "not changed: three" in cli("restore", tmp_path / "saved").err
    cli("--state", tmp_path / "new", "restore", tmp_path / "saved")
    assert (sessions(cli), sessions(cli, "--state", tmp_path / "new", "--bandit", "two")) == (0, 1)


@pytest.mark.parametrize("harm", ["cut", "missing", "event"])
def test_a_bad_backup_changes_nothing(state, saved, cli, harm):
    ledger, before = saved / "ledger.db", files(state)
    content = ledger.read_bytes()
    ledger.write_bytes(content[:6000] if harm == "cut" else content.replace(b'"outcome"', b'"outcom?"'))
    if harm == "missing":
        ledger.unlink()
    assert "nothing was changed" in cli("restore", saved, status=74).err
    assert files(state) == before


def test_a_folder_in_use_a_shared_ledger_and_no_backup_are_refused(state, saved, cli, monkeypatch):
    assert "no bandit in" in cli("restore", saved / "absent", status=2).err
    assert "itself" in cli("restore", state, status=2).err
    lock = Lock(state / "selector.lock")
    assert lock.try_acquire()
    assert "stop it, then restore" in cli("--timeout", 0, "restore", saved, status=75).err
    lock.close()
    monkeypatch.setenv("SELECTOR_LEDGER", "postgresql:///shared")
    assert "empty database" in cli("restore", saved, status=2).err


def test_a_process_that_has_the_ledger_open_follows_a_restore(state, saved, cli):
    with Selector.open(state) as held:
        held.observe(B, 0)
        held.observe(B, 0)
        cli("restore", saved)
        held.observe(A, 1)
    assert (sessions(cli), published(state)["arms"][B]["rewards"]) == (2, 0)


def test_an_ending_in_the_outbox_is_named_and_kept(state, saved, cli):
    request = {"id": cli("select", "--json").json["id"], "grade": 1, "key": "k"}
    (state / "outbox.d").mkdir()
    (state / "outbox.d/k.json").write_text(json.dumps({"request": request}) + "\n")
    assert "1 ending" in cli("restore", saved).err
    assert "refused 1 ending" in cli("status").err


@pytest.mark.long
def test_a_restore_that_stops_at_any_step_is_finished_by_another(state, saved, cli, tmp_path):
    crash(state, 2)
    for step in count():
        root, steps = tmp_path / f"state{step}", count()
        shutil.copytree(state, root)
        os.utime(root / "ledger.db-wal")

        def failing(real, steps=steps, step=step, root=root):
            def call(path, *arguments, **options):
                is_staging = path.parent.name.endswith("-tmp") and real.__name__ != "rename"
                if path.is_relative_to(root) and not is_staging and next(steps) == step:
                    raise KeyboardInterrupt
                return real(path, *arguments, **options)

            return call

        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
            for name in ("rename", "replace", "unlink"):
                patch.setattr(Path, name, failing(getattr(Path, name)))
            restore(root, None, saved, lambda *_: None)
            break
        if step:
            with pytest.raises(StorageFailed, match="cut short"):
                Selector.open(root).observe(A, 1)
        assert f"lost: 2 grades of {B}" in cli("--state", root, "restore", saved).out
        [kept] = root.glob("*.replaced-*")
        assert (sessions(cli, "--state", root), Selector.open(kept).status().sessions) == (1, 3)
    assert step > 7


def test_a_folder_that_crashed_keeps_every_grade(state, saved, cli, tmp_path):
    crash(state, 5)
    moved = shutil.copytree(state, tmp_path / "moved")
    (moved / "ledger.db").chmod(0o600)
    assert sessions(cli) == cli("--state", moved, "status", "--json").json["sessions"] == 6


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("between", [0, 30])
def test_a_backup_copied_over_a_folder_that_crashed_is_named(state, saved, cli, tmp_path, by_hand, between):
    if by_hand:
        shutil.copy(state / "ledger.db", saved)
    with Selector.open(state) as selector:
        for _ in range(between):
            selector.observe(B, 0)
    crash(state, 5)
    shutil.copytree(saved, state, dirs_exist_ok=True)
    if by_hand and not between:  # the very bytes that the -wal goes on from
        assert "that has not taken" in cli("status").err
        return
    before = (state / "ledger.db").read_bytes(), (state / "ledger.db-wal").read_bytes()
    for words in (["status"], ["observe", A, 1], ["backup", tmp_path / "again"]):
        said = cli(*words, status=74).err
        assert ("ledger.db-wal" in said, "damaged" in said) == (True, False)
    assert before == ((state / "ledger.db").read_bytes(), (state / "ledger.db-wal").read_bytes())
    assert "set ledger.db-wal aside" in cli("recover", "--from", "ledger").out
    assert sessions(cli) == 1
