"""The ladder from Python."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from selector import Refused, Selector, solve
from tests.runner.ladders import CHECK, LOSE, PINNED, SECOND, WIN, sh
from tests.support import needs

pytestmark = needs("git")


def test_it_gives_what_the_command_line_gives(repository, agents, climb):
    agents(LOSE, WIN)
    seen = []

    def look(attempt):
        seen.append((attempt.grade, Path("answer").exists()))

    result = solve(Selector.open(), "Do it.", check=CHECK, command="agent-{harness}", task="t", on_attempt=look)
    assert (result.solved, result.arm, seen) == (True, SECOND, [(0, False), (1, True)])
    assert climb(LOSE).keys() == result.to_dict().keys()


def test_threads_share_a_bandit_in_memory_that_has_its_own_commands(repository):
    harnesses = {"a": {"command": ["sh", "-c", LOSE]}, "b": {"command": ["sh", "-c", WIN]}}
    selector = Selector.in_memory({"arms": PINNED[:2], "ladder": {"pin": PINNED[:2]}, "harnesses": harnesses})
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda task: solve(selector, "Do it.", check=CHECK, task=task, worktree=True), "xy"))
    assert [sh(f"git show {each.branch}:answer") for each in results] == ["right\n"] * 2
    assert selector.status().arms[SECOND].rewards == 2


def test_ctrl_c_is_raised_once_the_folder_is_back(repository):
    with pytest.raises(KeyboardInterrupt):
        solve(Selector.open(), "Do it.", check=CHECK, command=["sh", "-c", f"{LOSE}; kill -INT $PPID; sleep 300"])
    assert sh("git status --short") == ""


@pytest.mark.parametrize(
    "bad", [{"check": ()}, {"check": 3}, {"rungs": 21}, {"rungs": "2"}, {"timeout": -1}, {"only": "z"}, {"task": 1}]
)
def test_bad_arguments_are_refused(bad, repository):
    with pytest.raises(Refused):
        solve(Selector.open(), "Do it.", **{"check": CHECK, "command": "touch ran"} | bad)
    assert not Path("ran").exists()


def test_it_climbs_through_a_daemon_on_tcp(served, checkout):
    selector = Selector.connect(served.daemon.url, served.token("agent"), bandit=served.name)
    result = solve(selector, "Do it.", check=CHECK, command=["sh", "-c", LOSE], rungs=2)
    assert (result.status, [each.grade for each in result.attempts]) == ("out-of-rungs", [0, 0])
