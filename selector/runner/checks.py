"""Grading by `--check`: shell commands that exit with 0 once the task is done."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from selector.base.errors import Refused
from selector.base.validation import check_text, quoted
from selector.config.signals import SIGNAL_NAME, Weights
from selector.runner.commands import missing_program
from selector.runner.processes import Sink, supervise

_SHELL = "/bin/sh"
_CANNOT_START = (126, 127)  # the shell's exit codes for "not executable" and "not found"
_LEADING_PROGRAM = re.compile(r"\s*(?:\w+=[\w./:,-]*\s+)*([\w./+-]+)(?:\s|$)")
_NAMED = re.compile(rf"({SIGNAL_NAME.pattern}): +(\S.*)", re.DOTALL)
_KEPT_OUTPUT = 4000  # bytes of each stream


class FailedCheck(NamedTuple):
    what: str  # the check, and how it failed
    output: bytes  # the end of its stdout, and then of its stderr


class CheckResults(NamedTuple):
    failure: FailedCheck | None  # the first
    is_final: bool  # a check with no name failed, so the grade is 0
    signals: dict[str, float]


@dataclass
class Checks:
    """Each of `lines` must pass. Each of `named`, written NAME: COMMAND, gives that signal as 1 or 0."""

    lines: Sequence[str]
    named: Mapping[str, str]
    limit: float

    @classmethod
    def validated(cls, given: Sequence[str], limit: float) -> "Checks":
        """Create the checks. Raise `Refused` if one clearly cannot start, so that no session is wasted on it."""
        lines, named = list[str](), dict[str, str]()
        for text in given:
            check_text("a check", " ".join(text.split()), 10_000)
            if not (match := _NAMED.fullmatch(text)):
                lines.append(text)
            elif named.setdefault(match[1], match[2]) != match[2]:
                raise Refused(f"two checks give the signal {match[1]}; join them with &&, or name them apart")
            if problem := _why_unrunnable(match[2] if match else text):
                raise Refused(f"cannot use the check {quoted(text)}: {problem}")
        return cls(lines, named, limit)

    def check_names(self, weights: Weights) -> None:
        """Refuse a named check that the bandit would not weigh."""
        for name in self.named:
            if weights.get(name) in (None, "veto"):
                raise Refused(
                    f"the check {name} has no weight; add a line such as {name} = 0.5 under [grade] in selector.toml"
                )

    def run(self, env: Mapping[str, str], show: Sink, signals: list[int], folder: Path | None = None) -> CheckResults:
        """Run those with no name until one fails, and if none does, all the named ones.

        Raises `Refused` if a check cannot start or is interrupted, since there is then no verdict.
        """
        for line in self.lines:
            if failure := self._failure(line, env, show, signals, folder):
                return CheckResults(failure, True, {})
        failures = {name: self._failure(line, env, show, signals, folder) for name, line in self.named.items()}
        results = {name: float(failure is None) for name, failure in failures.items()}
        return CheckResults(next(filter(None, failures.values()), None), False, results)

    def _failure(
        self, line: str, env: Mapping[str, str], show: Sink, signals: list[int], folder: Path | None
    ) -> FailedCheck | None:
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
        return FailedCheck(f"{quoted(line)} exited with {ended.code}", out.kept + err.kept) if ended.code else None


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
