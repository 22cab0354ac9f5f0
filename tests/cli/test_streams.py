import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import ARMS, SELECTOR, wait_until


@pytest.fixture
def full():
    if not Path("/dev/full").exists():
        pytest.skip("there is no /dev/full")
    with Path("/dev/full").open("wb") as device:
        yield device


def into(stdout, words):
    return subprocess.run([*SELECTOR, *words.split()], stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_a_full_stdout_says_whether_the_change_was_made(served, cli, full):
    ran = into(full, f"observe {ARMS[0]} 1 --id one --json")
    assert (ran.returncode, ran.stderr.count("\n")) == (74, 1)
    assert "Session one was recorded" in ran.stderr
    assert cli("status", "--json").json["sessions"] == 1
    ran = into(full, "rebuild")
    assert (ran.returncode, "before that" in ran.stderr) == (74, False)


def test_a_full_stderr_costs_no_output(served, full):
    ran = subprocess.run([*SELECTOR, "reward", "unknown", "1", "--json"], stdout=subprocess.PIPE, stderr=full)
    assert (ran.returncode, b"not-found" in ran.stdout) == (74, True)


@pytest.mark.long
@pytest.mark.parametrize(
    "words",
    [
        *("--help", "--version", "status", "status --watch", "log", "audit", "summary", "plateau", "completion zsh"),
        *("export", "export --format csv", "export --format jsonl --json", "report -o -", "select --shell"),
        *("dashboard --port 0", "run --grader true -- echo hello", "arms add new", "rebuild", "reward no 1 --json"),
    ],
)
def test_a_full_stdout_is_74_and_a_closed_pipe_is_quiet(served, cli, full, words):
    cli("observe", ARMS[0], 1)
    ran = into(full, words)
    assert (ran.returncode, "Traceback" in ran.stderr) == (74, False), ran.stderr
    assert ran.stderr.splitlines()[-1].startswith("error: cannot write to stdout: No space left")
    reader, writer = os.pipe()
    os.close(reader)
    said = into(writer, words).stderr
    os.close(writer)
    assert ("Traceback" in said, "pipe" in said) == (False, False), said


def test_sigterm_removes_what_a_command_was_writing(state, tmp_path):
    command, env = [*SELECTOR, "import", "/dev/stdin"], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env) as process:
        wait_until(lambda: list(tmp_path.glob("*.selector-tmp")), "it copies the pipe")
        process.terminate()
        assert (process.wait(), list(tmp_path.iterdir())) == (-signal.SIGTERM, [])


@pytest.mark.long
def test_the_mcp_server_names_a_full_stdout_too(state, full):
    pytest.importorskip("mcp")
    ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
    ran = subprocess.run([*SELECTOR, "mcp"], input=ping, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ran.returncode, "Traceback" in ran.stderr) == (74, False), ran.stderr
