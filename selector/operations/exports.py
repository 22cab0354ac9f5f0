"""Exports the ledger as a table, with a row for each arm of each session and all corrections applied."""

from collections.abc import Iterator
from itertools import islice, takewhile

from selector.base.errors import Refused
from selector.base.names import Context, split_arm
from selector.base.records import Record
from selector.base.times import iso
from selector.engine.transaction import Transaction
from selector.model.events import EndEvent, Event, Selected, SessionStatus, begins_session, session_of
from selector.model.sessions import grades_of, names_of
from selector.operations.imports import MAX_CHUNK
from selector.operations.messages import Reply, Request


class ExportSessions(Request):
    """Export one page of sessions: those that began in the `limit` events after event number `after`."""

    after: int = 0
    limit: int = 5000

    def __post_init__(self) -> None:
        if not (1 <= self.limit <= MAX_CHUNK and 0 <= self.after < 2**62):
            raise Refused(f"ask for 1 to {MAX_CHUNK:,} events, after one numbered from 0 up")


class SessionRow(Record):
    """One arm's part in one session. `source` is selected, observed or imported; only the first has a probability."""

    id: str
    time: str
    arm: str
    harness: str | None
    model: str | None
    standing: str  # the session's status, or the reason if it was voided
    grade: float | None
    cost: float | None
    source: str
    probability: float | None
    picked: str | None
    policy: str | None
    forced: bool | None
    ended: str | None
    context: Context
    metrics: dict[str, float]
    probabilities: dict[str, float] | None
    cost_estimated: bool | None = None
    task: str | None = None
    rung: int | None = None
    signals: dict[str, float] = {}


class SessionRows(Reply):
    sessions: list[SessionRow]
    after: int  # for the next page
    last: int  # the ledger's latest event


def export_sessions(tx: Transaction, request: ExportSessions) -> SessionRows:
    last = tx.state.seq
    after = min(request.after + request.limit, last)
    events = tx.counted(islice(tx.history.events(request.after), max(after - request.after, 0)))
    return SessionRows([row for start in events if begins_session(start) for row in _rows(tx, start)], after, last)


def _rows(tx: Transaction, start: Event) -> Iterator[SessionRow]:
    """Yield the rows of the session that `start` began. An id selected again after a void has rows for each pick."""
    session_id = session_of(start) or ""
    state, later = tx.state, (event for event in tx.events_of(session_id) if event.seq > start.seq)
    events = [start, *takewhile(lambda event: not isinstance(event, Selected), later)]
    session = tx.folded(session_id, events)
    decision, outcome, known = session.decision, session.outcome, session.figures
    grades = grades_of(state, outcome) if outcome and session.status is SessionStatus.GRADED else {}
    probabilities: dict[str, float] = {}
    for name, probability in decision.probabilities.items() if decision else ():
        arm = state.follow(name, start.seq)[0]
        probabilities[arm] = probabilities.get(arm, 0.0) + probability
    picks = [state.follow(name, start.seq)[0] for name in decision.arms] if decision else []
    ends = [event.at for event in events if isinstance(event, EndEvent) and event.earlier_status.awaits_grade]
    for arm in names_of(state, session):
        yield SessionRow(
            session_id,
            iso(session.began),
            arm,
            *split_arm(arm),
            standing=session.stored_status,
            grade=grades.get(arm),
            cost=known.cost if known else None,
            source="selected" if decision else "imported" if session.is_imported else "observed",
            probability=probabilities[arm] if arm in picks else None,
            picked=arm if arm in picks else next(iter(picks), None),
            policy=decision.policy if decision else None,
            forced=decision.forced is not None if decision else None,
            ended=iso(ends[-1]) if ends else None,
            context=dict(session.context),
            metrics=dict(known.metrics) if known else {},
            probabilities=probabilities or None,
            cost_estimated=known.estimated if known and known.cost is not None else None,
            task=(decision.task if decision else outcome.task if outcome else "") or None,
            rung=(decision.rung if decision else outcome.rung if outcome else 0) or None,
            signals=dict(session.signals.signals) if session.signals else {},
        )
