"""Ladders that are interrupted, killed or run at the same time, as real processes."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rigs.messy_folder import WRECKING
from tests.runner.ladders import CHECK, FIRST, LOSE, SECOND, WIN, files_only, picture, sh, with_answer
from tests.runner.stubs import hanging, is_gone, pid_in
from tests.support import REPO, needs

pytestmark = needs("git")
HANG = hanging("../child")

# Runs selector, and sends it a real SIGKILL when a function is called for the nth time.
KILLED_AT = """
import os, pkgutil, sys
from selector.cli.main import run
owner, name, nth = pkgutil.resolve_name(sys.argv[1]), sys.argv[2], int(sys.argv[3])
real, calls = getattr(owner, name), []
def killing(*arguments, **options):
    calls.append(1)
    return os.kill(os.getpid(), 9) if len(calls) == nth else real(*arguments, **options)
setattr(owner, name, killing)
run(sys.argv[4:])
"""


def killed_at(owner, name, nth, *arguments):
    command = [sys.executable, "-c", KILLED_AT, f"selector.{owner}", name, str(nth), "run", "--task", "t", *arguments]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL


def kill(process, pid_file="../child"):
    pid = pid_in(pid_file)
    process.kill()
    process.wait()
    return pid


@pytest.mark.parametrize("during", ["work", "check"])
def test_ctrl_c_puts_the_folder_back_and_a_resume_starts_from_later_edits(during, messy, agents, start, climb):
    arguments = agents(WRECKING + HANG) if during == "work" else agents(WRECKING, check=HANG)
    process = start("run", "--json", "--task", "t", *arguments)
    pid_in("../child")
    process.send_signal(signal.SIGINT)
    result = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, result["status"], picture()) == (130, "interrupted", messy)
    assert sh(f"git show {result['attempts'][0]['ref']}:answer") == "wrong\n"
    Path("notes").write_text("later")
    assert (climb(WIN)["attempts"][0]["rung"], Path("notes").read_text()) == (1, "later")


@needs("setsid")
def test_a_resume_ends_what_outlived_the_kill_and_saves_the_users_edits(messy, agents, start, climb, cli):
    stray = "setsid sh -c 'echo $$ > ../child; while :; do echo x >> stray; sleep 0.01; done' >&- 2>&- & sleep 300"
    arguments = agents(WRECKING + stray)[2:]
    pid = kill(start("run", "--task", "t", "--prompt-file", "task.md", *arguments))
    sh("echo mine > src/a.py; echo mine > fresh; git add fresh; git commit -qm 'my commit' fresh")
    assert not is_gone(pid)
    assert "--task t" in climb(WIN, task="another", status=2)["detail"]
    assert is_gone(pid)
    ran = cli("run", "--json", "--task", "t", "--prompt-file", "task.md", *agents(WIN)[2:])
    ref = ran.json["rescued"]
    assert (files_only(picture()), f"git restore --source {ref}" in ran.err) == (with_answer(messy), True)
    assert sh(f"git show {ref}:src/a.py {ref}:fresh") == "mine\nmine\n"
    assert "my commit" in sh(f"git log {ref}")
    assert [each["standing"] for each in cli("explain", "t", "--json").json["task"]["attempts"]] == ["voided", "graded"]


@pytest.mark.parametrize(
    ("owner", "name", "nth", "rerun"),
    [
        ("runner.journal:AttemptJournal", "write", 1, [FIRST, SECOND]),  # picked, and not yet noted
        ("runner.git.restore:Restorer", "_writable", 6, [SECOND]),  # half put back
        ("cli.common:Target", "post", 2, []),  # the winner has passed, and the bandit does not know
        ("runner.journal:AttemptJournal", "clear", 2, []),  # the winner is graded
    ],
)
def test_a_kill_between_two_steps_is_resumed(owner, name, nth, rerun, messy, agents, climb):
    killed_at(owner, name, nth, *agents(WRECKING, WIN))
    result = climb(WRECKING, WIN)
    assert ([each["arm"] for each in result["attempts"]], result["arm"]) == (rerun, SECOND)
    assert files_only(picture()) == with_answer(messy)
    assert sh("git show refs/selector/t/attempt-1:hidden") == "wrong\n"


def test_a_winner_in_a_worktree_outlives_a_kill(messy, agents, climb):
    killed_at("runner.git.worktrees", "_branch", 1, "--worktree", *agents(WIN))
    assert "add --worktree" in climb(LOSE, status=2)["detail"]
    result = climb(LOSE, options=["--worktree"])
    assert (result["attempts"], sh(f"git show {result['branch']}:answer")) == ([], "right\n")
    assert len(sh("git worktree list").splitlines()) == 1


def test_a_second_ladder_in_the_same_working_tree_is_refused(repository, agents, start, climb, monkeypatch):
    process = start("run", "--task", "first", *agents(f"mkdir sub; {HANG}"))
    pid_in("../child")
    monkeypatch.chdir("sub")
    for options in ([], ["--worktree"], ["--in-place"]):
        assert "task 'first' is running in this working tree" in climb(WIN, options=options, status=2)["detail"]
    assert "is running now" in climb(WIN, task="first", options=["--worktree"], status=2)["detail"]
    assert process.poll() is None


def test_a_pass_waits_in_the_folder_while_the_bandit_is_away(repository, climb, home):
    away = f"mv {home}/ledger.db {home}/away; mkdir {home}/ledger.db; {CHECK}"
    assert climb(WIN, check=away, status=75)["status"] == "outage"
    sh(f"rmdir {home}/ledger.db; mv {home}/away {home}/ledger.db")
    assert (climb(LOSE)["attempts"], Path("answer").read_text()) == ([], "right\n")


@pytest.mark.long
def test_the_rig_of_random_kills_passes():
    command = [sys.executable, "-m", "rigs.kill_ladders", "--rounds", "1", "--seed", "1"]
    ran = subprocess.run(command, cwd=REPO, capture_output=True, text=True)
    assert (ran.returncode, "nothing was lost in 1 of 1" in ran.stdout) == (0, True), ran.stdout + ran.stderr
