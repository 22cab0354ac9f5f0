import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from selector.store.drafts import draft_folder
from selector.store.files import replace_file, write_outputs
from tests.support import ARMS


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_no_file_is_replaced_unless_all_fit(tmp_path):
    old = {tmp_path / "small": b"old", tmp_path / "large": b"old"}
    write_outputs(old)
    with pytest.raises(OSError, match="too large"), files_of_at_most(100):
        write_outputs({tmp_path / "small": b"new", tmp_path / "large": bytes(200)})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == old


def test_a_report_that_does_not_fit_leaves_the_old_one(state, cli, tmp_path):
    cli("observe", ARMS[0], 1)
    (report := tmp_path / "report.html").write_text("old")
    with files_of_at_most(40_000):
        assert "cannot write" in cli("report", "-o", report, status=74).err
    assert (list(tmp_path.iterdir()), report.read_text()) == ([report], "old")


def test_modes_links_pipes_and_descriptors_stay_what_they_are(tmp_path):
    real, link, pipe, log = (tmp_path / name for name in ("x" * 255, "link", "pipe", "log"))
    real.touch(0o640)
    link.symlink_to(real.name)
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader, log.open("ab", buffering=0) as opened:
        opened.write(b"old ")
        write_outputs(dict.fromkeys((link, pipe, Path(f"/dev/fd/{opened.fileno()}")), b"new"))
        assert (reader.read(), log.read_bytes(), real.read_bytes()) == (b"new", b"old new", b"new")
    assert (link.is_symlink(), pipe.is_fifo(), real.stat().st_mode & 0o777) == (True, True, 0o640)


def test_the_drafts_of_a_killed_process_are_swept_and_those_of_a_live_one_are_not(tmp_path):
    script = """
import os, pathlib, selector.store.drafts as drafts
with drafts.draft_file(pathlib.Path("a")), drafts.draft_folder(pathlib.Path("b")) as folder:
    (folder / "part").touch()
    os.kill(os.getpid(), 9)
"""
    with draft_folder(tmp_path / "live") as live:
        assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
        assert len(list(tmp_path.iterdir())) == 3
        replace_file(tmp_path / "other", b"")
        assert set(tmp_path.iterdir()) == {live, tmp_path / "other"}


def test_the_next_command_sweeps_the_outbox_and_the_state_folder(state, cli):
    cli("status")
    before = set(state.iterdir())
    (state / "outbox.d").mkdir()
    for name in ("outbox.d/k.draft", ".selector.toml.old", ".bandit.json-0.selector-tmp"):
        (state / name).touch()
    cli("observe", ARMS[0], 1)
    assert set(state.iterdir()) == before
