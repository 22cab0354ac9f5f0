"""Runs the user's grader. If anything goes wrong with it, the session gets no grade, and never a default grade."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from selector.base import validation
from selector.base.errors import Refused
from selector.config.launch import split_command
from selector.config.signals import check_signals
from selector.model.events import VoidReason
from selector.runner.commands import missing_program
from selector.runner.processes import Sink, supervise

_KEPT_OUTPUT = 2**16
_FORMAT_HINT = 'print a number from 0 to 1, or JSON such as {"grade": 0.7}, as the last line'


class GraderReply(msgspec.Struct):
    """The JSON that a grader may print. Other keys, such as its reasoning, are ignored."""

    grade: float | None = None
    void: VoidReason | None = None
    cost: float | None = None
    metrics: dict[str, float] = {}
    signals: dict[str, float] = {}


@dataclass
class Grader:
    command: list[str]
    limit: float

    @classmethod
    def validated(cls, line: str, limit: float) -> "Grader":
        """Create a grader from a program's path or a command line.

        Raises `Refused` if the program is missing, so that no session is wasted on it.
        """
        words = [line] if Path(validation.check_text("the grader", line, 4000)[:255]).is_file() else split_command(line)
        if problem := missing_program(words[0]):
            raise Refused(f"cannot use the grader: {problem}")
        return cls(words, limit)

    def grade(
        self,
        facts: Mapping[str, Any],
        env: Mapping[str, str],
        stderr: Sink,
        signals: list[int],
        folder: Path | None = None,
    ) -> GraderReply:
        """Run the grader with `facts` as JSON on stdin. Raise `Refused`, with the cause, if it gives no verdict."""
        output = bytearray()

        def keep_tail(chunk: bytes) -> None:
            output[:] = (output + chunk)[-_KEPT_OUTPUT:]

        try:
            with tempfile.TemporaryFile() as stdin:
                stdin.write(json.dumps(facts).encode() + b"\n")
                stdin.seek(0)
                ended = supervise(self.command, env, stdin, (keep_tail, stderr), self.limit, signals, folder=folder)
        except OSError as error:
            raise Refused(f"it could not start ({error.strerror}); check its first line, such as #!/bin/sh") from None
        if ended.interrupted:
            raise Refused("it was interrupted")
        if ended.timed_out:
            raise Refused(f"it was ended after {self.limit:g} s; --grader-timeout gives it longer")
        if ended.code:
            raise Refused(f"it exited with {ended.code}")
        return parse(output.decode("utf-8-sig", "replace"))


def parse(output: str) -> GraderReply:
    """Parse a grader's reply from its whole output if that is JSON, and otherwise from its last line.

    >>> parse("12 tests passed\\n.75\\n").grade
    0.75
    """
    if not output.strip():
        raise Refused(f"it printed nothing; {_FORMAT_HINT}")
    last = output.strip().splitlines()[-1].strip()
    parsed = next((value for value in (_json(output), _json(last), _number(last)) if value is not None), None)
    try:
        verdict = msgspec.convert(parsed if isinstance(parsed, dict) else {"grade": parsed}, GraderReply)
    except msgspec.ValidationError as error:
        raise Refused(f"it printed {validation.quoted(last)} ({error}); {_FORMAT_HINT}") from None
    if (verdict.grade is None and not verdict.signals) == (verdict.void is None):
        problem = "both a grade and a void" if verdict.void else f"{validation.quoted(last)}, which holds no grade"
        raise Refused(f"it printed {problem}; {_FORMAT_HINT}")
    if verdict.grade is not None:
        validation.check_grade(verdict.grade)
    check_signals(verdict.signals)
    validation.check_cost(verdict.cost)
    validation.check_metrics({"duration": 0.0, "tokens": 0.0} | verdict.metrics)
    return verdict


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _number(text: str) -> float | None:
    try:
        return float(text.replace("_", "?"))
    except ValueError:
        return None
