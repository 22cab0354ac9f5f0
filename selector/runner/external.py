"""Builds the ending of a session that was launched elsewhere, from the arguments of `selector finish`."""

import os
from pathlib import Path
from typing import NamedTuple

from selector.base.times import iso
from selector.config.launch import launch_entry
from selector.harnesses import plain
from selector.runner.commands import Commands
from selector.runner.ending import Ending, SessionFacts, classify
from selector.runner.output import read, reader_by_content
from selector.runner.usage import add_usage

_CLOCK_SLACK = 120.0  # how many seconds this machine's clock may be behind the bandit's


class ExternalResult(NamedTuple):
    """What the caller of `selector finish` reported about the session."""

    exit_code: int
    transcript: Path | None
    grade: float | None
    cost: float | None
    duration: float | None


def ending_of(result: ExternalResult, commands: Commands, arm: str, picked_at: float | None) -> Ending:
    """Return the session's ending. `arm` is empty and `picked_at` is None if the bandit could not be reached."""
    reader = commands.reader_of(arm) if arm or commands.reader else reader_by_content(result.transcript)
    env = os.environ | launch_entry(commands.settings.harnesses, arm).env
    reading = read(reader, result.transcript, result.exit_code != 0, env)
    ending = classify(
        reader,
        reading,
        SessionFacts(result.exit_code, changed=bool(result.grade) or None, shows_work=bool(result.grade)),
    )
    add_usage(ending, reading, commands.settings, arm)
    ending.set_cost(result.cost)
    ending.grade = None if ending.reason else result.grade
    ending.metrics |= {} if result.duration is None else {"duration": result.duration}
    if (
        result.transcript
        and reader is not plain.PRESET
        and not (reading.recognised or reading.wrong_format or ending.reason)
    ):
        ending.notes.append("the transcript is empty, so no outage, denial or cost could be read from it")
    if (
        picked_at
        and (last := min(reading.written_at, reading.last_event_at or reading.written_at)) < picked_at - _CLOCK_SLACK
    ):
        ending.notes.append(
            f"the transcript ends at {iso(last)}, before this session was picked, so it may be another session's."
            " It was read all the same; `reward --amend` or `void --amend` corrects the ending"
        )
    if ending.reason and result.grade is not None:
        ending.notes.append(f"the grade {result.grade:g} was not counted, since the session is void")
    return ending
