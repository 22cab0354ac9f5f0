"""The latest grades as they stand today: amended, under today's names, and without those that a reset wiped."""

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
_STRIDE = 500  # the window's start moves in strides, so that successive looks see one test going on, not many
_SESSIONS_PER_VALUE = 10


class Sample(Struct, gc=False):
    round: int
    id: str
    arm: str
    grade: float
    outcome: Outcome
    credit: Credit
    delay: float  # from the pick to the grade


def recent_grades(state: State, endings: Iterable[Event]) -> list[Sample]:
    """In the order in which the sessions began, given the graded and voided events newest first.

    The order of the grades themselves would not do: a grader that works in batches may post its failures together.
    """
    first = max((state.rounds - SPAN) // _STRIDE * _STRIDE, 0)
    samples, settled = [], set()
    for event in endings:
        assert isinstance(event, EndEvent)
        latest = event.id not in settled
        settled.add(event.id)
        if not isinstance(event, Graded):
            continue
        outcome = event.outcome
        rounds = outcome.credits[0].place.rounds
        if rounds <= first:
            if (
                event.earlier_status is SessionStatus.UNKNOWN or event.earlier_status.awaits_grade
            ):  # a first grade, so all that is left is older still
                break
            continue
        delay = event.at - outcome.occurred if event.earlier_status.awaits_grade else 0.0
        for credit in outcome.credits if latest else ():
            arm = state.follow(credit.arm, credit.place.seq)[0] if state.merges else credit.arm
            if state.arms[arm].by_hand - credit.place.by_hand < WIPE - 1:
                samples.append(Sample(rounds, event.id, arm, credit.grade, outcome, credit, delay))
    return sorted(samples, key=_in_time)


def _in_time(sample: Sample) -> tuple[float, int]:
    """A file's rows of one date are often sorted by task or by grade, which would pass for a trend."""
    return sample.outcome.occurred, crc32(sample.id.encode()) if sample.outcome.imported else sample.round


def numbered(values: list[T]) -> tuple[list[T], Indices]:
    """The distinct values in order of appearance, and each value's place among them."""
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, values), np.intp, len(values))


def session_shares(samples: list[Sample]) -> Floats:
    """Arms that ran in one session share its luck, so a test across arms must count that session once."""
    return np.array([1 / len(sample.outcome.credits) for sample in samples])


def strata(samples: list[Sample]) -> Indices:
    return kinds_of([sample.outcome.context for sample in samples])


def kinds_of(contexts: list[Context]) -> Indices:
    """Each session's kind of task. Keys too fine to compare like with like, such as a task's id, are left out."""
    columns = [numbered([context.get(key) for context in contexts]) for key in sorted(set().union(*contexts))]
    kinds = np.zeros(len(contexts), dtype=np.intp)
    for values, column in sorted(columns, key=lambda each: len(each[0])):
        distinct, finer = np.unique(kinds * len(values) + column, return_inverse=True)
        if len(distinct) <= max(len(contexts) // _SESSIONS_PER_VALUE, 20):
            kinds = finer
    return kinds
