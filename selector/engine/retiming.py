"""Dates back the events that were written while a clock was ahead.

Their true times are unknown, so they all take the last time that is known to be right. Their order, their grades and
their costs stay as they are.
"""

from msgspec.structs import replace

from selector.model.arms import Arm
from selector.model.events import (
    Blocked,
    EndEvent,
    Event,
    Finished,
    Graded,
    Logged,
    Outcome,
    Restored,
    Silenced,
    Staged,
)


def dated_back(event: Event, moment: float, decay_per_second: float) -> Event:
    """Return the event as if it had been written at `moment`. A rest or a silence keeps its length."""
    ahead, event = event.at - moment, replace(event, at=moment)
    match event:
        case Blocked():
            event.until -= ahead
        case Silenced():
            event.silence = replace(event.silence, until=event.silence.until - ahead)
        case Staged() | Logged():
            event.occurred = min(event.occurred, moment)
        case Restored():
            event.arms = {name: _arm(arm, moment) for name, arm in event.arms.items()}
        case Graded():
            event.outcome = _outcome(event.outcome, moment, decay_per_second)
    if isinstance(event, Finished | EndEvent):
        event.began = min(event.began, moment)
    if isinstance(event, EndEvent) and event.replaces:
        event.replaces = _outcome(event.replaces, moment, decay_per_second)
    return event


def _outcome(outcome: Outcome, moment: float, decay_per_second: float) -> Outcome:
    """Under time decay, a grade's place on its arm's decay clock moves back with its time."""
    step = decay_per_second * max(outcome.occurred - moment, 0.0)
    credits = [replace(each, place=replace(each.place, clock=each.place.clock - step)) for each in outcome.credits]
    return replace(outcome, credits=credits, occurred=min(outcome.occurred, moment))


def _arm(arm: Arm, moment: float) -> Arm:
    evidence = replace(arm.evidence, last=arm.evidence.last and min(arm.evidence.last, moment))
    return replace(arm, evidence=evidence, added=moment, inherited_until=min(arm.inherited_until, moment))
