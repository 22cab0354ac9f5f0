"""Calling the user's grader. Whatever goes wrong with it, there is no grade: never a default one."""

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
from selector.model.events import VoidReason
from selector.runner.commands import missing_program
from selector.runner.processes import Sink, supervise

_KEPT_OUTPUT = 2**16
_FORMS = 'print a number from 0 to 1, or JSON such as {"grade": 0.7}, as the last line'


class GraderReply(msgspec.Struct):
    """What a grader may print. Other keys, such as its reasoning, are passed over."""

    grade: float | None = None
    void: VoidReason | None = None
    cost: float | None = None
    metrics: dict[str, float] = {}


@dataclass
class Grader:
    command: list[str]
    limit: float

    @classmethod
    def named(cls, line: str, limit: float) -> "Grader":
        """A program's path, or a command line. One that is missing is refused before it costs a session."""
        words = [line] if Path(validation.check_text("the grader", line, 4000)[:255]).is_file() else split_command(line)
        if problem := missing_program(words[0]):
            raise Refused(f"cannot use the grader: {problem}")
        return cls(words, limit)

    def grade(self, facts: Mapping[str, Any], env: Mapping[str, str], stderr: Sink, signals: list[int]) -> GraderReply:
        """Raises Refused, with the cause, if there is no verdict."""
        output = bytearray()

        def keep_the_end(chunk: bytes) -> None:
            output[:] = (output + chunk)[-_KEPT_OUTPUT:]

        try:
            with tempfile.TemporaryFile() as stdin:
                stdin.write(json.dumps(facts).encode() + b"\n")
                stdin.seek(0)
                ended = supervise(self.command, env, stdin, (keep_the_end, stderr), self.limit, signals)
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
    """The whole output if that is JSON, and else its last line.

    >>> parse("12 tests passed\\n.75\\n").grade
    0.75
    """
    if not output.strip():
        raise Refused(f"it printed nothing; {_FORMS}")
    last = output.strip().splitlines()[-1].strip()
    said = next((value for value in (_json(output), _json(last), _number(last)) if value is not None), None)
    try:
        verdict = msgspec.convert(said if isinstance(said, dict) else {"grade": said}, GraderReply)
    except msgspec.ValidationError as error:
        raise Refused(f"it printed {validation.quoted(last)} ({error}); {_FORMS}") from None
    if (verdict.grade is None) == (verdict.void is None):
        problem = "both a grade and a void" if verdict.void else f"{validation.quoted(last)}, which holds no grade"
        raise Refused(f"it printed {problem}; {_FORMS}")
    if verdict.grade is not None:
        validation.check_grade(verdict.grade)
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
