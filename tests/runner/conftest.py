import os
import subprocess
from pathlib import Path

import pytest

from tests.runner.ladders import agents, climb, messy, repository  # noqa: F401
from tests.runner.stubs import PROGRAMS
from tests.support import REPO, SELECTOR


@pytest.fixture(autouse=True)
def program(tmp_path, monkeypatch):
    """Writes a shell script onto the PATH. Every harness starts as one that fails, so that no real one can run."""
    folder, work = tmp_path / "stubs", tmp_path / "work"
    folder.mkdir()
    work.mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(REPO))
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    Path("task.md").write_text("Mend the HTTP 429 handling.\n")

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
        return folder / name

    for name in PROGRAMS:
        write(name, "exit 99")
    return write


@pytest.fixture
def run(cli):
    """`selector run` on the task, with a grader that says 0.8 unless told otherwise. Gives the JSON report."""

    def call(*arguments, grader="echo 0.8", status=0):
        grading = ("--grader", grader) if grader else ()
        return cli("run", "--json", "--prompt-file", "task.md", *grading, *arguments, status=status).json

    return call


@pytest.fixture
def start():
    """Starts `selector` as a process of its own."""
    started = []

    def call(*arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([*SELECTOR, *arguments], **pipes | options))
        return started[-1]

    yield call
    for process in started:
        with process:
            process.terminate()


@pytest.fixture
def checkout(monkeypatch):
    """Makes the working folder a git checkout with one commit."""
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    subprocess.run("git init -q && git add . && git commit -qm start", shell=True, check=True)


@pytest.fixture
def configure(state):
    def append(text):
        with (state / "selector.toml").open("a") as file:
            file.write(f"\n{text}\n")

    return append


@pytest.fixture
def settle(state):
    """Puts a key at the top of selector.toml, where it is in no table."""

    def prepend(line):
        (state / "selector.toml").write_text(f"{line}\n{(state / 'selector.toml').read_text()}")

    return prepend
