"""Grading by `--check`: shell commands that exit with 0 once the task is done."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from selector.base.errors import Refused
from selector.base.validation import check_text, quoted
from selector.runner.commands import missing_program
from selector.runner.processes import Sink, supervise

_SHELL = "/bin/sh"
_CANNOT_START = (126, 127)  # the shell's exit codes for "not executable" and "not found"
_LEADING_PROGRAM = re.compile(r"\s*(?:\w+=[\w./:,-]*\s+)*([\w./+-]+)(?:\s|$)")
_KEPT_OUTPUT = 4000  # bytes of each stream


class FailedCheck(NamedTuple):
    what: str  # the check, and how it failed
    output: bytes  # the end of its stdout, and then of its stderr


@dataclass
class Checks:
    lines: Sequence[str]
    limit: float

    @classmethod
    def validated(cls, lines: Sequence[str], limit: float) -> "Checks":
        """Create the checks. Raise `Refused` if one clearly cannot start, so that no session is wasted on it."""
        for line in lines:
            check_text("a check", " ".join(line.split()), 10_000)
            if problem := _why_unrunnable(line):
                raise Refused(f"cannot use the check {quoted(line)}: {problem}")
        return cls(lines, limit)

    def first_failure(
        self, env: Mapping[str, str], show: Sink, signals: list[int], folder: Path | None = None
    ) -> FailedCheck | None:
        """Run the checks in order, and describe the first failure, or return None if all pass.

        Raises `Refused` if a check cannot start or is interrupted, since there is then no verdict.
        """
        for line in self.lines:
            if folder and not folder.is_dir():
                return FailedCheck(f"{quoted(line)} had no folder left to run in", b"")
            out, err = _Tail(show), _Tail(show)
            try:
                ended = supervise(
                    [_SHELL, "-c", line], env, subprocess.DEVNULL, (out, err), self.limit, signals, folder=folder
                )
            except OSError as error:
                raise Refused(f"{quoted(line)} could not start: {error.strerror}") from None
            if ended.interrupted or signals:
                raise Refused(f"{quoted(line)} was interrupted")
            if ended.timed_out:
                return FailedCheck(f"{quoted(line)} was ended after {self.limit:g} s", out.kept + err.kept)
            if ended.code in _CANNOT_START:
                raise Refused(f"{quoted(line)} could not start (exit {ended.code}); check its program and the PATH")
            if ended.code:
                return FailedCheck(f"{quoted(line)} exited with {ended.code}", out.kept + err.kept)
        return None


class _Tail:
    def __init__(self, show: Sink) -> None:
        self._show, self.kept = show, b""

    def __call__(self, chunk: bytes) -> None:
        self.kept = (self.kept + chunk)[-_KEPT_OUTPUT:]
        self._show(chunk)


def _why_unrunnable(line: str) -> str | None:
    def shell(*words: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run([_SHELL, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True)

    if (syntax := shell("-n", "-c", line)).returncode:
        return f"sh cannot read it ({syntax.stderr.strip()[-200:]})"
    if not (start := _LEADING_PROGRAM.match(line)) or "PATH=" in start[0]:
        return None
    is_builtin = "/" not in start[1] and not shell("-c", 'command -v "$0"', start[1]).returncode
    return None if is_builtin else missing_program(start[1])
