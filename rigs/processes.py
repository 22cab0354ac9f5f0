"""What the scripts that exercise selector share: a throw-away folder, and a real daemon on it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from selector.base.errors import SelectorError

REPO = Path(__file__).resolve().parent.parent
ARMS = ["claude-code:opus-4-7", "codex:gpt-5.4", "gptme:gpt-5.4"]
SELECTOR = (sys.executable, "-m", "selector")


def own_environment() -> dict[str, str]:
    """Without the variables that lead to the user's own bandit, service manager, modules or database."""
    theirs = ("SELECTOR_", "NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_", "PYTHONPATH", "PG")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)}


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="selector-") as folder:
        yield Path(folder)


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the script with selector's own message and exit code, in place of a traceback."""
    try:
        yield
    except SelectorError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)


def wait_until(condition: Callable[[], bool], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"error: gave up waiting until {what}")
        time.sleep(0.005)


def progress(what: str, done: int, total: int) -> None:
    """Rewrites one line on a terminal, and writes ten lines in all to anything else."""
    if sys.stderr.isatty():
        print(f"\r{what}: {done:,} of {total:,}", end="\n" if done == total else "", file=sys.stderr, flush=True)
    elif done * 10 // total > (done - 1) * 10 // total:
        print(f"{what}: {done:,} of {total:,}", file=sys.stderr)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


@contextmanager
def daemon(
    state: Path, command: Sequence[str] = SELECTOR, wait: bool = True, options: Sequence[str] = ()
) -> Iterator["subprocess.Popen[bytes]"]:
    """`selector serve`, logging beside its folder. It is a failure for it to end, unless the caller reaps it."""
    log = state.with_name("daemon.log")
    with log.open("wb") as stream:
        serve = [*command, "--state", str(state), "--json", "serve", *options]
        process = subprocess.Popen(serve, stderr=stream, cwd=state.parent, env=own_environment())
    try:
        if wait:
            wait_until(lambda: b'"ready"' in log.read_bytes() or process.poll() is not None, "the daemon is ready")
            if process.returncode is not None:
                sys.exit(f"error: the daemon did not start:\n{log.read_text()}")
        yield process
        if process.returncode is None:
            # Calls go on working without a daemon, so nothing else would show that it had gone.
            left_early = process.poll() is not None
            process.terminate()
            if process.wait(timeout=60) or left_early:
                sys.exit(f"error: the daemon ended with status {process.returncode}:\n{log.read_text()[-2000:]}")
    finally:
        process.kill()
        process.wait()
