"""The window of recent grades: with amendments applied, under current arm names, and without those that were reset."""

from collections.abc import Hashable, Iterable
from typing import TypeVar
from zlib import crc32

import numpy as np
from msgspec import Struct

from selector.base.names import Context
from selector.config.decay import WIPE
from selector.health.e_values import Indices
from selector.model.events import Credit, EndEvent, Event, Graded, Outcome, SessionStatus
from selector.model.state import State
from selector.policies.base import Floats

T = TypeVar("T", bound=Hashable)

SPAN = 2000  # sessions
_STRIDE = 500  # the window's start moves in steps, so that successive audits continue one test
_SESSIONS_PER_VALUE = 10


class Sample(Struct, gc=False):
    round: int
    id: str
    arm: str
    grade: float
    outcome: Outcome
    credit: Credit
    delay: float  # from the pick to the grade
    picked: bool = False  # by this bandit, as opposed to observed or imported
    lift: float = 0.0  # what its grade lost by being that of a retry


def recent_grades(state: State, endings: Iterable[Event]) -> list[Sample]:
    """Return the recent grades in the order their sessions began, given graded and voided events newest first.

    Ordering by the time of grading would mislead, since a grader that works in batches may post its failures together.
    """
    first = max((state.rounds - SPAN) // _STRIDE * _STRIDE, 0)
    samples, seen = [], set()
    for event in endings:
        assert isinstance(event, EndEvent)
        latest = event.id not in seen
        seen.add(event.id)
        if not isinstance(event, Graded):
            continue
        outcome = event.outcome
        rounds = outcome.credits[0].place.rounds
        if rounds <= first:
            # If this is the session's first grade, all the remaining events are older still.
            if event.earlier_status is SessionStatus.UNKNOWN or event.earlier_status.lacks_grade:
                break
            continue
        delay = event.at - outcome.occurred if event.earlier_status.awaits_grade else 0.0
        for credit in outcome.credits if latest else ():
            arm = state.follow(credit.arm, credit.place.seq)[0] if state.merges else credit.arm
            if state.arms[arm].by_hand - credit.place.by_hand < WIPE - 1:
                picked, lift = bool(event.picked), outcome.retry.lift(state.hardness) if outcome.retry else 0.0
                samples.append(Sample(rounds, event.id, arm, credit.grade, outcome, credit, delay, picked, lift))
    return sorted(samples, key=_chronological_key)


def _chronological_key(sample: Sample) -> tuple[float, int]:
    """Sort by start time. Imported ties are shuffled, since a file sorted by task or grade would look like a trend."""
    return sample.outcome.occurred, crc32(sample.id.encode()) if sample.outcome.imported else sample.round


def numbered(values: list[T]) -> tuple[list[T], Indices]:
    """Return the distinct values in order of appearance, and each value's index among them."""
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, values), np.intp, len(values))


def session_shares(samples: list[Sample]) -> Floats:
    """Weight samples so that each session counts once, since the grades of arms in one session are correlated."""
    return np.array([1 / len(sample.outcome.credits) for sample in samples])


def strata(samples: list[Sample]) -> Indices:
    return outcome_strata([sample.outcome for sample in samples])


def outcome_strata(outcomes: list[Outcome]) -> Indices:
    """Number each outcome by its kind of task.

    A retry is only like those that followed the same arms' failures, and a grade like those from the same signals.
    """
    kinds = kinds_of([outcome.context for outcome in outcomes])
    if not any(outcome.retry or outcome.signals for outcome in outcomes):
        return kinds
    details = [(tuple(sorted(each.retry.after)) if each.retry else (), *each.signals) for each in outcomes]
    return numbered(list(zip(kinds.tolist(), details, strict=True)))[1]


def kinds_of(contexts: list[Context]) -> Indices:
    """Number each context by its kind of task, ignoring keys with too many values to compare, such as a task id."""
    columns = [numbered([context.get(key) for context in contexts]) for key in sorted(set().union(*contexts))]
    kinds = np.zeros(len(contexts), dtype=np.intp)
    for values, column in sorted(columns, key=lambda each: len(each[0])):
        distinct, finer = np.unique(kinds * len(values) + column, return_inverse=True)
        if len(distinct) <= max(len(contexts) // _SESSIONS_PER_VALUE, 20):
            kinds = finer
    return kinds
