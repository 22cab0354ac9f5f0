"""The ledger as a table: a row for each arm of each session, as it stands today."""

from collections.abc import Iterator
from itertools import islice, takewhile

from selector.core.events import Ending, Graded, Selected
from selector.core.names import split_arm
from selector.core.sessions import fold
from selector.core.times import iso
from selector.engine.grading import arms_of, grades_of
from selector.engine.history_calls import ExportSessions, SessionRow, SessionRows
from selector.engine.turn import Turn


def export_sessions(turn: Turn, request: ExportSessions) -> SessionRows:
    last = turn.state.seq
    after = min(request.after + request.limit, last)
    events = turn.counted(islice(turn.history.events(request.after), max(after - request.after, 0)))
    starts = (e for e in events if isinstance(e, Selected) or (isinstance(e, Graded) and not e.was))
    return SessionRows([row for start in starts for row in _rows(turn, start)], after, last)


def _rows(turn: Turn, start: Selected | Graded) -> Iterator[SessionRow]:
    """An id that selected again after a void has a row for each of its decisions."""
    state, later = turn.state, (event for event in turn.events_of(start.id) if event.seq > start.seq)
    events = [start, *takewhile(lambda event: not isinstance(event, Selected), later)]
    session = fold(start.id, events)
    decision, outcome, known = session.decision, session.outcome, session.outcome or session.report
    grades = grades_of(state, outcome) if outcome and session.standing == "graded" else {}
    chances: dict[str, float] = {}
    for name, chance in decision.probabilities.items() if decision else ():
        arm = state.follow(name, start.seq)[0]
        chances[arm] = chances.get(arm, 0.0) + chance
    picks = [state.follow(name, start.seq)[0] for name in decision.arms] if decision else []
    ends = [event.at for event in events if isinstance(event, Ending) and event.was in ("pending", "expired")]
    for arm in arms_of(state, session):
        yield SessionRow(
            start.id,
            iso(outcome.occurred if outcome else start.at),
            arm,
            *split_arm(arm),
            standing=session.standing,
            grade=grades.get(arm),
            cost=known.cost if known else None,
            source="selected" if decision else "imported" if outcome and outcome.imported else "observed",
            probability=chances[arm] if arm in picks else None,
            picked=arm if arm in picks else next(iter(picks), None),
            policy=decision.policy if decision else None,
            forced=decision.forced is not None if decision else None,
            ended=iso(ends[-1]) if ends else None,
            context=dict(outcome.context if outcome else decision.context if decision else {}),
            metrics=dict(known.metrics) if known else {},
            probabilities=chances or None,
            cost_estimated=known.estimated if known and known.cost is not None else None,
        )
