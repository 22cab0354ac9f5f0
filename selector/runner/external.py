"""The ending of a session that someone else launched, from what they give to `selector finish`."""

import os
from pathlib import Path
from typing import NamedTuple

from selector.base.times import iso
from selector.config.launch import launch_entry
from selector.harnesses import plain
from selector.runner.commands import Commands
from selector.runner.ending import Ending, Facts, classify
from selector.runner.output import read, reader_by_content
from selector.runner.usage import account

_CLOCK_SLACK = 120.0  # seconds by which this machine's clock may be behind the bandit's


class Told(NamedTuple):
    exit_code: int
    transcript: Path | None
    grade: float | None
    cost: float | None
    duration: float | None


def ending_of(told: Told, commands: Commands, arm: str, picked_at: float | None) -> Ending:
    """`arm` is empty and `picked_at` is None if the bandit could not be asked."""
    reader = commands.reader_of(arm) if arm or commands.reader else reader_by_content(told.transcript)
    env = os.environ | launch_entry(commands.settings.harnesses, arm).env
    reading = read(reader, told.transcript, told.exit_code != 0, env)
    ending = classify(
        reader, reading, Facts(told.exit_code, changed=bool(told.grade) or None, shows_work=bool(told.grade))
    )
    account(ending, reading, commands.settings, arm)
    ending.set_cost(told.cost)
    ending.grade = None if ending.reason else told.grade
    ending.metrics |= {} if told.duration is None else {"duration": told.duration}
    if told.transcript and reader is not plain.PRESET and not (reading.recognised or reading.unread or ending.reason):
        ending.notes.append("the transcript is empty, so no outage, denial or cost could be read from it")
    if picked_at and (last := min(reading.written, reading.dated or reading.written)) < picked_at - _CLOCK_SLACK:
        ending.notes.append(
            f"the transcript ends at {iso(last)}, before this session was picked, so it may be another session's."
            " It was read all the same; `reward --amend` or `void --amend` corrects the ending"
        )
    if ending.reason and told.grade is not None:
        ending.notes.append(f"the grade {told.grade:g} was not counted, since the session is void")
    return ending
