"""Stand-ins for the harnesses: shell scripts, most of which replay what the real programs printed."""

import json
import shlex
from pathlib import Path

from tests.support import wait_until

FIXTURES = Path(__file__).parent.parent / "harnesses/fixtures"
PROGRAMS = ("claude", "codex", "gptme", "gemini", "opencode", "aider")


def facts(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


def printing(name, lines=1000):
    return f"head -n {lines} {shlex.quote(str(FIXTURES / f'{name}.out'))}"


def replay(name, exit_code=None):
    errors = FIXTURES / f"{name}.err"
    on_stderr = f"cat {shlex.quote(str(errors))} >&2; " if errors.exists() else ""
    return f"{printing(name)}; {on_stderr}exit {facts(name)['exit_code'] if exit_code is None else exit_code}"


def claude_limited_until(moment):
    return rf"""{printing("claude-code-quota")} | sed 's/"resetsAt":[0-9]*/"resetsAt":{int(moment)}/'; exit 1"""


def hanging(pid_file):
    """With a child, whose process id is written once the hang has begun."""
    return f"sleep 300 & echo $! > {pid_file}; wait"


def pid_in(path):
    return int(wait_until(lambda: Path(path).exists() and Path(path).read_text().strip(), f"{path} is written"))


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def ends(pid_file):
    pid = pid_in(pid_file)
    return wait_until(lambda: is_gone(pid), "the child has ended", seconds=3)
