"""`run --interactive` and `rate`, on a real pty. rigs/check_local_logs.py runs the real harnesses."""

import json
import os
import signal
import sys
import termios
import time

import pytest

from selector import Selector
from selector.service.creation import init
from tests.terminal import Terminal

OPUS, SONNET = "claude-code:claude-opus-4-7@high", "claude-code:claude-sonnet-4-6@high"
QUESTION = "[s]kip"

# Each line typed is a command: a model's name to log one reply from it, `edit`, `raw` or `quit`.
CLAUDE = """
import json, os, signal, sys, threading, tty, uuid
from datetime import UTC, datetime
from pathlib import Path

def report_interrupts():  # a handler would miss one that comes between input()'s prompt and its read
    while signal.sigwait([signal.SIGINT]):
        os.write(1, b"cancelled\\n")

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
threading.Thread(target=report_interrupts, daemon=True).start()
session, logs = str(uuid.uuid4()), Path.home() / ".claude/projects/work"
logs.mkdir(parents=True, exist_ok=True)
print("arguments", sys.argv[1:], "terminal", all(map(os.isatty, (0, 1, 2))))
while (line := input("ready> ")) != "quit":
    if line == "edit":
        Path("fixed").touch()
    elif line == "raw":
        tty.setraw(0)
    else:
        message = {"id": str(uuid.uuid4()), "model": line, "usage": {"input_tokens": 10000, "output_tokens": 2000}}
        entry = {"type": "assistant", "sessionId": session, "cwd": os.getcwd(), "message": message, "effort": "high"}
        with (logs / f"{session}.jsonl").open("a") as file:
            print(json.dumps(entry | {"timestamp": datetime.now(UTC).isoformat()}), file=file)
"""


@pytest.fixture(autouse=True)
def bandit(home, program, tmp_path, monkeypatch):
    (tmp_path / "claude.py").write_text(CLAUDE)
    program("claude", f'exec {sys.executable} -IS {tmp_path / "claude.py"} "$@"')
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return Selector.open(init(home, None, {"arms": [OPUS, SONNET], "permissions": "edit"}))


def session(*arguments):
    return Terminal("run", "--interactive", "--only", OPUS, "--id", "s", *arguments)


def chat(terminal, *lines):
    for line in lines:
        terminal.answer("ready> ", f"{line}\n")


def record(cli, session_id="s"):
    rows = map(json.loads, cli("export", "--format", "jsonl").out.splitlines())
    [row] = (row for row in rows if row["id"] == session_id)
    return row["arm"], row["standing"], row["grade"], row["cost"] and round(row["cost"], 6)


def test_the_harness_gets_the_terminal_and_one_key_rates_it_and_an_import_does_not_count_it_again(cli):
    with session() as terminal:
        terminal.expect("arguments ['--model', 'claude-opus-4-7', '--effort', 'high'] terminal True")
        terminal.answer("ready> ", "\x03")  # Ctrl-C is the harness's to handle
        terminal.answer("cancelled", "claude-opus-4-7\n")
        terminal.answer("ready> ", "quit\nn")  # a key that is typed too early is no rating
        terminal.answer(QUESTION, "\x1b[D")
        time.sleep(0.1)
        terminal.type("p")
        assert terminal.finish() == 0
    assert record(cli) == (OPUS, "graded", 0.5, 0.1)
    report = cli("import", "--local", "--json").json
    assert (report["sessions"], report["launched"], report["new"], report["warnings"]) == (1, 1, 0, [])


def test_a_check_grades_it_and_the_model_that_the_user_switched_to_is_credited(cli, checkout):
    with session("--check", "test -e fixed", "--prompt", "-x $(fix) it") as terminal:
        terminal.expect("'--', '-x $(fix) it']")
        chat(terminal, "claude-sonnet-4-6", "edit", "quit")
        assert terminal.finish() == 0
    assert QUESTION not in terminal.screen
    assert record(cli) == (SONNET, "graded", 1.0, 0.06)


def test_opening_it_and_quitting_is_no_failure_of_the_arm(cli, checkout):
    with session("--check", "false") as terminal:
        chat(terminal, "quit")
        assert terminal.finish() == 1
    assert record(cli) == (OPUS, "cancelled", None, None)


def test_a_stopped_run_restores_the_terminal_keeps_the_cost_and_waits_for_a_rating(cli):
    with session() as terminal:
        chat(terminal, "claude-opus-4-7", "raw")
        terminal.expect("ready> ")
        terminal.process.terminate()
        assert terminal.finish() == 128 + signal.SIGTERM
        assert termios.tcgetattr(terminal.slave)[3] & termios.ICANON
    assert record(cli) == (OPUS, "pending", None, 0.1)
    assert [each["id"] for each in cli("rate", "--json").json["sessions"]] == ["s"]


def test_a_closed_window_loses_no_cost(cli):
    with session() as terminal:
        chat(terminal, "claude-opus-4-7")
        terminal.expect("ready> ")
        os.close(terminal.master)
        terminal.process.wait(30)
    assert record(cli) == (OPUS, "pending", None, 0.1)


def test_rate_goes_through_the_newest_first_and_keeps_each_answer_when_it_is_interrupted(cli, bandit):
    for name in "abcdef":
        bandit.select(id=name, only=[OPUS])
    with Terminal("rate") as terminal:
        for key in ("Y", "n", "s", "d", "\x03"):
            terminal.answer("[q]uit: ", key)
        assert terminal.finish() == 0
    assert "Rated 2 of 6 sessions" in terminal.screen
    assert [record(cli, name)[1:3] for name in "fec"] == [("graded", 1.0), ("graded", 0.0), ("cancelled", None)]
    assert [line[0] for line in cli("rate").out.splitlines()[:-1]] == ["d", "b", "a"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [((), "needs a terminal"), (("--ladder", "2"), "one session"), (("--prompt-file", "-"), "needs stdin")],
)
def test_what_cannot_be_interactive_is_refused_before_any_pick(cli, bandit, arguments, problem):
    assert problem in cli("run", "--interactive", *arguments, status=2).err
    assert bandit.status().pending == 0
