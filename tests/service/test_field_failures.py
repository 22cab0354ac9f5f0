"""Ways in which bandits have lost their state in the field, each with real processes."""

import json
import signal
import subprocess
import sys

import pytest

from selector.service.creation import init
from tests.support import ARMS, SELECTOR, published, wait_until

WRITER = """
import sys
from selector import Selector
with Selector.open() as selector:
    for _ in range(250):
        selector.observe(sys.argv[1], 0.75)
"""


def command(*arguments):
    return subprocess.run([*SELECTOR, *arguments], capture_output=True, text=True, check=True)


@pytest.mark.parametrize("with_daemon", [False, True])
def test_eight_writers_of_250_grades_lose_none(home, start_daemon, cli, with_daemon):
    init(home, None, {"arms": ARMS, "decay": "none"})
    daemon = with_daemon and start_daemon(home)
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, ARMS[n % 2]]) for n in range(8)]
    assert [writer.wait(timeout=300) for writer in writers] == [0] * 8
    if daemon:
        assert daemon.stop() == 0
        assert len(daemon.logged("graded")) == 2000
    for arms in (published(home)["arms"], cli("status", "--json").json["arms"]):
        assert [(arms[a]["rewards"], arms[a]["alpha"], arms[a]["beta"]) for a in ARMS[:2]] == [(1000, 751, 251)] * 2


def without_an_arm(text):
    body = json.loads(text)
    del body["arms"][ARMS[0]]
    return json.dumps(body)


@pytest.mark.parametrize("harm", [lambda text: text[: len(text) // 2], without_an_arm], ids=["cut", "edited"])
def test_a_damaged_bandit_json_is_set_aside_and_rebuilt_with_a_warning(folder, cli, harm):
    cli("observe", ARMS[0], 0.9, "--context", "category=code")
    path = folder / "bandit.json"
    wait_until(lambda: path.exists() and published(folder)["sessions"], "the grade is published")
    sound = path.read_text()
    path.write_text(harm(sound))
    assert "set aside" in command("status").stderr
    assert [kept.read_text() for kept in folder.glob("bandit.json.set-aside-*")] == [harm(sound)]
    assert wait_until(lambda: path.exists() and path.read_text(), "it is rebuilt") == sound


def test_a_restart_after_one_grade_of_zero_changes_nothing(state, start_daemon, cli):
    daemon = start_daemon(state)
    cli("observe", ARMS[0], 0)
    before = cli("status", "--json").json["arms"]
    assert (before[ARMS[0]]["alpha"], before[ARMS[0]]["beta"]) == (1, 2)
    daemon.stop(signal.SIGKILL)
    assert json.loads(command("status", "--json").stdout)["arms"] == before
    start_daemon(state)
    assert cli("status", "--json").json["arms"] == before
    assert cli("select", "--json").json["arm"] in ARMS
