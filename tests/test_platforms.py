"""The branches for macOS and Windows, as far as Linux can run them."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from collections import namedtuple
from contextlib import closing

import psutil
import pytest

from selector.runner.process_table import files_being_written
from selector.service.creation import init
from selector.store import files
from selector.store.sqlite import SqliteLedger
from tests.support import ARMS, REPO, SELECTOR

AS_WINDOWS = "import sys; sys.platform = 'win32'; sys.modules['fcntl'] = sys.modules['termios'] = None; "


def on_windows(code):
    return subprocess.run([sys.executable, "-c", AS_WINDOWS + code], cwd=REPO, capture_output=True, text=True)


def test_on_windows_the_command_prints_one_line_and_python_raises_it():
    ran = on_windows("from selector.cli.main import main")
    assert (ran.returncode, ran.stderr.count("\n"), "WSL" in ran.stderr) == (2, 1, True)
    for name in ("Selector", "solve", "lab"):
        assert "WSL" in on_windows(f"from selector import {name}").stderr.splitlines()[-1]


def test_the_ledger_asks_for_a_full_flush(state, cli):
    cli("status")
    with closing(SqliteLedger(state / "ledger.db")) as ledger:
        assert ledger._rows("PRAGMA fullfsync") == [(1,)]


def test_files_get_a_full_flush_where_there_is_one_and_a_plain_one_where_it_is_refused(tmp_path, monkeypatch):
    plain = []
    monkeypatch.setattr(os, "fsync", plain.append)
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", fcntl.F_GETFD, raising=False)  # one that Linux carries out
    files.replace_file(tmp_path / "file", b"full")
    assert plain == []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51)  # macOS's number, which Linux refuses as some file systems do
    files.replace_file(tmp_path / "file", b"plain")
    assert (len(plain), (tmp_path / "file").read_text()) == (1, "plain")


def test_where_a_files_mode_is_unknown_it_counts_as_being_written(tmp_path, monkeypatch):
    (tmp_path / "read").touch()
    with (tmp_path / "written").open("a"), (tmp_path / "read").open():
        assert {each.name for each in files_being_written() if each.parent == tmp_path} == {"written"}
        on_linux, on_macos = psutil.Process.open_files, namedtuple("OpenFile", "path fd")
        monkeypatch.setattr(psutil.Process, "open_files", lambda self: [on_macos(*f[:2]) for f in on_linux(self)])
        assert {each.name for each in files_being_written() if each.parent == tmp_path} == {"written", "read"}


@pytest.mark.long
def test_with_no_proc_a_daemon_serves_a_long_path_and_a_ladder_is_climbed(tmp_path):
    unshare = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid())]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("/proc cannot be hidden here")
    root = init(tmp_path / ("long" * 30) / "state", None, {"arms": ARMS})
    script = f"""
        mount -t tmpfs none /proc
        s() {{ {shlex.join(SELECTOR)} "$@"; }}
        {shlex.join(SELECTOR)} serve 2> {tmp_path}/log & trap 'kill $!' EXIT
        until [ -S "$SELECTOR_STATE/selector.sock" ]; do kill -0 $!; sleep 0.1; done
        mkdir work; cd work; git init -q
        s --timeout 5 run --ladder 2 --prompt p --check 'test -s done' --reader plain -- sh -c 'echo 1 > done'
    """
    env = os.environ | {"SELECTOR_STATE": str(root), "PYTHONPATH": str(REPO)}
    ran = subprocess.run([*unshare, "sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, timeout=90)
    assert ran.returncode == 0, ran.stderr
    assert str(root / "selector.sock") in (tmp_path / "log").read_text()
