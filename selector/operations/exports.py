"""Exports the ledger as a table, with a row for each arm of each session and all corrections applied."""

from datetime import UTC, datetime
from itertools import islice

import msgspec

from selector.base.errors import Refused
from selector.base.names import Context, split_arm
from selector.base.records import Record
from selector.engine.transaction import Transaction
from selector.model.events import EndEvent, Event, Selected, SessionStatus, begins_session, session_of
from selector.model.sessions import grades_of, names_of, picked_arms
from selector.model.state import State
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
    page = tx.counted(islice(tx.history.events(request.after), max(after - request.after, 0)))
    sessions: list[tuple[str, list[Event]]] = []
    unfinished: dict[str, list[list[Event]]] = {}  # by id, the sessions that its next event belongs to
    for event in page:
        if session_id := session_of(event):
            _continue(unfinished, session_id, event)
            if begins_session(event):
                sessions.append((session_id, events := [event]))
                unfinished.setdefault(session_id, []).append(events)
    for event in tx.counted(tx.history.sessions(list(unfinished), after)):
        _continue(unfinished, session_of(event) or "", event)
    return SessionRows([row for session in sessions for row in _rows(tx, *session)], after, last)


def _continue(unfinished: dict[str, list[list[Event]]], session_id: str, event: Event) -> None:
    """Add an event to its session. An id that is selected again after a void has rows for each pick."""
    if type(event) is Selected:
        unfinished.pop(session_id, None)
    else:
        for events in unfinished.get(session_id, ()):
            events.append(event)


def _rows(tx: Transaction, session_id: str, events: list[Event]) -> list[SessionRow]:
    state, session = tx.state, tx.folded(session_id, events)
    decision, outcome, known = session.decision, session.outcome, session.figures
    grades = grades_of(state, outcome) if outcome and session.status is SessionStatus.GRADED else {}
    probabilities, picks = _probabilities(state, decision) if decision else {}, picked_arms(state, session)
    rows, ended = [], None
    for event in events[1:]:
        if isinstance(event, EndEvent) and event.earlier_status.awaits_grade:
            ended = event.at
    for arm in grades or names_of(state, session):
        harness, model = split_arm(arm)
        row = SessionRow(
            session_id,
            _iso(session.began),
            arm,
            harness,
            model,
            standing=session.stored_status,
            grade=grades.get(arm),
            cost=known.cost if known else None,
            source="selected" if decision else "imported" if session.is_imported else "observed",
            probability=probabilities[arm] if arm in picks else None,
            picked=arm if arm in picks else next(iter(picks), None),
            policy=decision.policy if decision else None,
            forced=decision.forced is not None if decision else None,
            ended=None if ended is None else _iso(ended),
            context=dict(session.context),
            metrics=dict(known.metrics) if known else {},
            probabilities=probabilities or None,
            cost_estimated=known.estimated if known and known.cost is not None else None,
            task=(decision.task if decision else outcome.task if outcome else "") or None,
            rung=(decision.rung if decision else outcome.rung if outcome else 0) or None,
            signals=dict(session.signals.signals) if session.signals else {},
        )
        rows.append(row)
    return rows


def _iso(seconds: float) -> str:
    """Give what `times.iso` does in a third of the time. That module cannot use msgspec, which is slow to import."""
    return msgspec.json.encode(datetime.fromtimestamp(seconds, UTC))[1:20].decode() + "Z"


def _probabilities(state: State, decision: Selected) -> dict[str, float]:
    """Return a pick's probabilities by current arm name. Those of arms that have since been merged add up."""
    if not state.merges or state.merges[-1].seq < decision.seq:
        return dict(decision.probabilities)
    probabilities: dict[str, float] = {}
    for name, probability in decision.probabilities.items():
        arm = state.follow(name, decision.seq)[0]
        probabilities[arm] = probabilities.get(arm, 0.0) + probability
    return probabilities
