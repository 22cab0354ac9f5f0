"""Reads the sessions of a period and of the one before it from the ledger, groups them into tasks, and adds them up."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from selector.base.names import Context
from selector.base.times import iso
from selector.engine.transaction import Transaction
from selector.model.events import (
    Event,
    Expired,
    Finished,
    Graded,
    Logged,
    Outcome,
    Selected,
    SessionStatus,
    Staged,
    Voided,
    begins_session,
    session_of,
)
from selector.model.sessions import Session, names_of
from selector.model.state import State
from selector.model.tasks import cost_of, grade_of
from selector.operations.summary.records import Dollars, Totals

_KINDS = (Selected, Finished, Graded, Voided, Expired, Staged, Logged)


class PastAttempt(NamedTuple):
    """One session, as it stands today."""

    time: float
    arms: list[str]
    status: SessionStatus
    grade: float | None
    cost: float | None
    is_estimated: bool
    context: Context
    task: str
    decision: Selected | None
    outcome: Outcome | None
    lacks_cost: bool  # it ran to its end and reported no cost; a void with none most likely never ran
    is_unrated: bool = False  # it is from a harness's own log, and has no grade


class Work(NamedTuple):
    """The attempts at one task, oldest first, or a session that has no task."""

    attempts: list[PastAttempt]
    is_solved: bool

    @property
    def is_counted(self) -> bool:
        """Whether it has a result: it is solved, or has failed and has no attempt under way."""
        statuses = [each.status for each in self.attempts]
        return self.is_solved or (SessionStatus.GRADED in statuses and SessionStatus.PENDING not in statuses)

    @property
    def is_abandoned(self) -> bool:
        """Whether every attempt should have had a grade, and ended with none."""
        ended = SessionStatus.VOIDED, SessionStatus.EXPIRED
        return all(each.status in ended and not each.is_unrated for each in self.attempts)

    @property
    def is_priced(self) -> bool:
        return not any(each.lacks_cost for each in self.attempts)


class Span(NamedTuple):
    since: float
    until: float
    attempts: list[PastAttempt]
    work: list[Work]  # that had its latest attempt in this period


def read_periods(tx: Transaction, since: float, most_events: int | None) -> tuple[Span, Span, Span]:
    """Return the period from `since` to now, the one before it, and what could be read of the one before that."""
    start = max(3 * since - 2 * tx.now, 0.0)
    recent, reader = _events_since(tx, start), _Reader(tx, start)
    attempts = [_attempt(tx.state, each) for each in reader.sessions(islice(recent, most_events))]
    if next(recent, None):
        since = max(since, (reader.oldest + tx.now) / 2)
    attempts.reverse()  # so that those of one moment stay in their order
    attempts.sort(key=lambda each: each.time)
    work, before = _by_task(attempts, tx.state.settings.ladder.solved), max(2 * since - tx.now, 0.0)

    def span(begin: float, end: float) -> Span:
        ended = [each for each in work if begin <= each.attempts[-1].time < end]
        return Span(begin, min(end, tx.now), [each for each in attempts if begin <= each.time < end], ended)

    return span(since, math.inf), span(before, since), span(start, before)


def sessions_since(tx: Transaction, start: float) -> Iterator[Session]:
    """Yield the sessions that began at or after `start`, as they stand today."""
    return _Reader(tx, start).sessions(_events_since(tx, start))


def _events_since(tx: Transaction, start: float) -> Iterator[Event]:
    return takewhile(lambda event: event.at >= start, tx.history.latest(tx.state.seq + 1, _KINDS))


class _Reader:
    """Goes through events newest first, and keeps a session's events only until it meets the first of them."""

    def __init__(self, tx: Transaction, start: float) -> None:
        self._tx, self._start, self.oldest = tx, start, tx.now

    def sessions(self, events: Iterable[Event]) -> Iterator[Session]:
        later: dict[str, list[Event]] = {}
        for event in self._tx.counted(events):
            self.oldest, session_id = event.at, session_of(event) or ""
            later.setdefault(session_id, []).append(event)
            if begins_session(event):
                session = self._tx.folded(session_id, reversed(later.pop(session_id)))
                if session.began >= self._start:
                    yield session


def _attempt(state: State, session: Session) -> PastAttempt:
    outcome, decision = session.outcome, session.decision
    known, origin, report = session.figures, outcome or decision, session.report
    has_run = outcome or session.logged or session.status is SessionStatus.EXPIRED or (report and report.sound)
    return PastAttempt(
        time=session.began,
        arms=names_of(state, session),
        status=session.status,
        grade=grade_of(session),
        cost=cost_of(session),
        is_estimated=bool(known and known.estimated),
        context=session.context,
        task=origin.task if origin else "",
        decision=decision,
        outcome=outcome,
        lacks_cost=cost_of(session) is None and bool(has_run),
        is_unrated=bool(session.logged) and session.status is not SessionStatus.GRADED,
    )


def _by_task(attempts: list[PastAttempt], passing_grade: float) -> list[Work]:
    groups: dict[object, list[PastAttempt]] = {}
    for number, attempt in enumerate(attempts):
        groups.setdefault((attempt.task, attempt.decision is None) if attempt.task else number, []).append(attempt)
    return [Work(each, any((one.grade or 0.0) >= passing_grade for one in each)) for each in groups.values()]


def prepaid_cost(state: State, attempt: PastAttempt) -> float:
    if not (attempt.cost and state.settings.has_prepaid_pools):
        return 0.0
    return attempt.cost * sum(map(state.settings.is_prepaid, attempt.arms)) / len(attempt.arms)


def totals_of(state: State, span: Span) -> Totals:
    attempts, counted = span.attempts, [each for each in span.work if each.is_counted]
    dollars = Dollars(
        total=round(sum(each.cost or 0.0 for each in attempts), 6),
        estimated=round(sum(each.cost or 0.0 for each in attempts if each.is_estimated), 6),
        prepaid=round(sum(prepaid_cost(state, each) for each in attempts), 6),
        unknown=sum(each.lacks_cost for each in attempts),
    )
    # A task with no result yet will be paid for once it has one, but a void that cost money never has any.
    paid_for = [each for each in span.work if each.is_priced and (each.is_counted or each.is_abandoned)]
    spent, solved = (
        sum(one.cost or 0.0 for each in paid_for for one in each.attempts),
        sum(each.is_solved for each in paid_for),
    )
    return Totals(
        since=iso(span.since),
        until=iso(span.until),
        sessions=len(attempts),
        imported=sum(bool(each.outcome and each.outcome.imported) for each in attempts),
        tasks=len(counted),
        solved=sum(each.is_solved for each in counted),
        dollars=dollars,
        per_solved=round(spent / solved, 6) if solved else None,
        priced=sum(each.is_priced for each in counted),
        unrated=sum(each.is_unrated for each in attempts),
        unrated_dollars=round(sum(each.cost or 0.0 for each in attempts if each.is_unrated), 6),
    )
