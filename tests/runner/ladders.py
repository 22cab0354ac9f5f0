"""What the tests of ladders share: a pinned ladder whose arms run the scripts that a test gives."""

from pathlib import Path

import pytest

from rigs import messy_folder
from selector.service.creation import init

FIRST, SECOND, THIRD = PINNED = ["a:first", "b:second", "c:third"]
CHECK = "grep -qx right answer"
WIN, LOSE = "echo right > answer", "echo wrong > answer"


def sh(script, folder="."):
    return messy_folder.shell(Path(folder).absolute(), script)


def picture(folder="."):
    return messy_folder.picture(Path(folder).absolute())


def with_answer(before):
    return before | {"answer": ("0o100644", b"right\n"), "git in .": None}


def files_only(found):
    return found | {"git in .": None}


def refs():
    return sh("git for-each-ref --format='%(refname:lstrip=2)' refs/selector").split()


@pytest.fixture
def agents(home, program, monkeypatch):
    """Makes a bandit with a pinned ladder. Call it with the script of each arm; it gives the arguments of `run`."""
    for name, value in messy_folder.GIT_VARIABLES.items():
        monkeypatch.setenv(name, value)
    init(home, None, {"arms": PINNED, "ladder": {"pin": PINNED}, "keep_transcripts": "30d"})

    def write(*scripts, check=CHECK):
        for arm, script in zip(PINNED, scripts, strict=False):
            program(f"agent-{arm[0]}", messy_folder.as_user(f"set -e\n{script}"))
        for arm in PINNED[len(scripts) :]:
            program(f"agent-{arm[0]}", LOSE)
        return "--prompt", "Do it.", "--check", check, "--", "agent-{harness}"

    return write


@pytest.fixture
def climb(agents, cli):
    """Runs task "t" with these scripts, and gives the JSON."""

    def call(*scripts, options=(), task="t", status=0, **more):
        return cli("run", "--json", "--task", task, *options, *agents(*scripts, **more), status=status).json

    return call


@pytest.fixture
def repository(agents):
    sh("git init -q -b main; echo code > code; git add .; git commit -qm first")


@pytest.fixture
def messy(agents):
    sh(messy_folder.USERS_WORK)
    return picture()
