"""Dates back the events that were written while a clock was ahead.

Their true times are unknown, so they all take the last time that is known to be right. Their order, their grades and
their costs stay as they are.
"""

from copy import deepcopy
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from selector.engine.apply.dispatch import apply, pass_time
from selector.model.arms import Arm
from selector.model.events import (
    Blocked,
    Credit,
    EndEvent,
    Event,
    Finished,
    Graded,
    Imported,
    Logged,
    Outcome,
    Restored,
    Resumed,
    Silenced,
    Staged,
)
from selector.model.standing import DaySpend, Standing
from selector.model.state import State


class _Slip(NamedTuple):
    """How things stood when an event gave grades their places."""

    clocks: dict[str, float]  # how far each arm's decay clock had run ahead
    seconds: float  # how far the time had
    per_second: float


class Retimer:
    """Dates back the events that follow `state`, in order.

    Under time decay, a grade's place must move back with its arm's decay clock. How far that ran ahead depends on when
    the bandit, the arm and the rule began, so it is read from two replays: as written, and as dated back.
    """

    def __init__(self, state: State, moment: float) -> None:
        self._written, self._dated, self._moment = state, deepcopy(state), moment
        self._slips: dict[int, _Slip] = {}

    def dated_back(self, event: Event) -> Event:
        """Return the event as if it had been written at the moment. A rest or a silence keeps its length."""
        if isinstance(event, Graded):
            self._note_slip(event, [credit.arm for credit in event.outcome.credits])
        at, moment = event.at, self._moment
        ahead, event = at - moment, replace(event, at=moment)
        match event:
            case Blocked():
                event.until -= ahead
            case Silenced():
                event.silence = replace(event.silence, until=event.silence.until - ahead)
            case Staged() | Logged():
                event.occurred = min(event.occurred, moment)
            case Restored():
                event.arms = {name: _arm(arm, moment) for name, arm in event.arms.items()}
            case Resumed():
                event.standing = _standing(event.standing, at, moment)
            case Graded():
                event.outcome = self._outcome(event.outcome)
        if isinstance(event, Finished | EndEvent):
            event.began = min(event.began, moment)
        if isinstance(event, EndEvent) and event.replaces:
            event.replaces = self._outcome(event.replaces)
        return event

    def advance(self, written: Event, dated: Event) -> None:
        """Move past an event, given in both its forms."""
        if isinstance(written, Imported):
            self._note_slip(written, list(self._written.arms))
        apply(self._written, written)
        apply(self._dated, dated)

    def _note_slip(self, event: Event, arms: list[str]) -> None:
        written, dated = self._written, self._dated
        pass_time(written, event.at)
        pass_time(dated, self._moment)
        clocks = {name: written.arms[name].clock - dated.arms[name].clock for name in arms if name in written.arms}
        self._slips[event.seq] = _Slip(clocks, event.at - self._moment, written.settings.decay.per_second)

    def _outcome(self, outcome: Outcome) -> Outcome:
        occurred = min(outcome.occurred, self._moment)
        credits = [self._credit(credit, outcome.occurred - occurred) for credit in outcome.credits]
        return replace(outcome, credits=credits, occurred=occurred)

    def _credit(self, credit: Credit, moved: float) -> Credit:
        """A place is its arm's clock, less the decay since the session began, which is now `moved` seconds earlier."""
        if (slip := self._slips.get(credit.place.seq)) is None:
            return credit
        step = slip.clocks.get(credit.arm, 0.0) - slip.per_second * (slip.seconds - moved)
        return replace(credit, place=replace(credit.place, clock=credit.place.clock - step))


def _arm(arm: Arm, moment: float) -> Arm:
    evidence = replace(arm.evidence, last=arm.evidence.last and min(arm.evidence.last, moment))
    return replace(arm, evidence=evidence, added=moment, inherited_until=min(arm.inherited_until, moment))


def _standing(standing: Standing, at: float, moment: float) -> Standing:
    """What had ended by `at` was dated by a right clock, and stays as it is."""

    def end(until: float) -> float:
        return until - (at - moment) if until > at else until

    today = datetime.fromtimestamp(moment, UTC).date()
    spending = [each for each in standing.spending if each.day < today]
    if later := [each for each in standing.spending if each.day >= today]:
        spent_by, unpriced = _summed([each.spent_by for each in later]), _summed([each.unpriced for each in later])
        spending.append(DaySpend(today, sum(each.spent for each in later), spent_by, unpriced))
    return replace(
        standing,
        spending=spending,
        rests={scope: replace(rest, until=end(rest.until)) for scope, rest in standing.rests.items()},
        silences=[replace(silence, until=end(silence.until)) for silence in standing.silences],
    )


def _summed(tables: list[dict[str, float]]) -> dict[str, float]:
    return {arm: sum(each.get(arm, 0.0) for each in tables) for table in tables for arm in table}
