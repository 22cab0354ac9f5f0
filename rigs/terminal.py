"""Driving a harness's interactive interface on a pseudo-terminal, as a person would."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_].*?(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78M])", re.DOTALL)
# What programs ask of a terminal as they start: where the cursor is, and what kind of terminal it is.
_ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62;c"}
_QUIT = {"claude-code": "/exit", "codex": "/quit", "gemini": "/quit"}


class Terminal:
    def __init__(self, process: "subprocess.Popen[bytes]", keyboard: int) -> None:
        self.process, self._keyboard, self._output = process, keyboard, b""

    @property
    def text(self) -> str:
        """All that was printed, without escape sequences. Some programs move the cursor in place of a space."""
        return _ESCAPE.sub("", self._output.decode(errors="replace"))

    def press(self, keys: str) -> None:
        os.write(self._keyboard, keys.encode())

    def pause(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self._keyboard], [], [], left)[0]:
                try:
                    self._output += (piece := os.read(self._keyboard, 65536))
                except OSError:  # the program has closed the terminal
                    time.sleep(left)
                    return
                for question, answer in _ANSWERS.items():
                    os.write(self._keyboard, answer * piece.count(question))

    def wait_until(self, condition: Callable[[], object], what: str, seconds: float = 90) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"gave up waiting until {what}; the terminal ends with:\n{self.text[-1500:]}")
            self.pause(0.1)

    def wait_for(self, words: str, seconds: float = 90) -> None:
        self.wait_until(lambda: "".join(words.split()) in "".join(self.text.split()), f"it prints {words!r}", seconds)

    def wait_for_exit(self, seconds: float = 30) -> int:
        self.wait_until(lambda: self.process.poll() is not None, "it exits", seconds)
        self.pause(0.1)
        return self.process.returncode

    def enter(self, line: str) -> None:
        """Type a line. A return that comes at once would be taken for part of a paste."""
        self.press(line)
        self.pause(1)
        self.press("\r")

    def quit(self, harness: str) -> None:
        """Leave a harness that has just answered."""
        self.pause(2)
        self.enter(_QUIT.get(harness, "/exit"))


@contextmanager
def on_terminal(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Iterator[Terminal]:
    """Run a command in a session of its own, with a new pseudo-terminal as its controlling terminal."""
    keyboard, screen = pty.openpty()
    fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 160, 0, 0))
    env = {**env, "TERM": "xterm-256color"}
    process = subprocess.Popen(
        ["setsid", "--ctty", *command], cwd=folder, env=env, stdin=screen, stdout=screen, stderr=screen
    )
    os.close(screen)
    try:
        yield Terminal(process, keyboard)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(keyboard)


def skip_first_questions(env: Mapping[str, str], work: Path) -> dict[str, str]:
    """Answer what each harness asks at its first start, in the home of `check_presets.environment`.

    Returns the environment to run them in.
    """
    home = Path(env["HOME"])
    claude = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
        "projects": {str(work): {"hasTrustDialogAccepted": True}},
    }
    (home / ".claude.json").write_text(json.dumps(claude))
    (home / ".gemini/trustedFolders.json").write_text(json.dumps({str(work): "TRUST_FOLDER"}))
    codex = home / ".codex/config.toml"
    trust = f'[projects."{work}"]\ntrust_level = "trusted"\n'
    codex.write_text(f"check_for_update_on_startup = false\n{codex.read_text()}{trust}")
    return {**env, "AIDER_GITIGNORE": "false", "AIDER_ANALYTICS": "false", "AIDER_SHOW_MODEL_WARNINGS": "false"}
