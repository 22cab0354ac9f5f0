"""One session's current status, computed from its events."""

from collections.abc import Iterable
from statistics import mean

from msgspec import Struct

from selector.base.names import Context
from selector.model.events import (
    Event,
    Expired,
    Finished,
    Graded,
    Logged,
    Outcome,
    Selected,
    SessionStatus,
    Signalled,
    Voided,
    VoidReason,
)
from selector.model.measures import COST
from selector.model.state import State


class Session(Struct):
    id: str
    status: SessionStatus = SessionStatus.UNKNOWN
    decision: Selected | None = None
    outcome: Outcome | None = None  # the latest outcome, even if it has since been retracted
    report: Finished | None = None
    filed: Graded | Voided | None = None  # the latest ending that an import wrote
    void_reason: VoidReason | None = None
    signals: Signalled | None = None
    logged: Logged | None = None

    @property
    def figures(self) -> Outcome | Finished | Logged | None:
        """The latest word on its cost and metrics."""
        return self.outcome or self.report or self.logged

    @property
    def is_imported(self) -> bool:
        """Whether it came from a file or a log, so that this bandit neither picked it nor paid for it."""
        return self.outcome.imported if self.outcome else self.logged is not None

    @property
    def began(self) -> float:
        known = self.outcome or self.logged
        return known.occurred if known else self.decision.at if self.decision else 0.0

    @property
    def context(self) -> Context:
        known = self.outcome or self.decision or self.logged
        return known.context if known else {}

    @property
    def stored_status(self) -> str:
        """The status as the ledger and the export spell it, where a voided session shows its void reason."""
        return self.void_reason or self.status.value

    @property
    def reported(self) -> dict[str, float]:
        """The metrics and cost that were reported before any grade."""
        if self.report is None:
            return {}
        return self.report.metrics | ({} if self.report.cost is None else {COST: self.report.cost})


def fold(session_id: str, events: Iterable[Event]) -> Session:
    """Build a session from its events, oldest first."""
    session = Session(session_id)
    for event in events:
        match event:
            case Selected():
                session = Session(session_id, SessionStatus.PENDING, event)
            case Finished():
                session.report = event
            case Logged():
                session.logged, session.status = event, session.status or SessionStatus.UNGRADED
            case Signalled():
                session.signals = event
            case Graded():
                session.signals = session.signals if event.outcome.signals else None
                session.status, session.outcome, session.void_reason = SessionStatus.GRADED, event.outcome, None
                session.filed = event if event.origin else session.filed
            case Voided():
                session.status, session.void_reason = SessionStatus.VOIDED, event.reason
                session.filed = event if event.origin else session.filed
            case Expired():
                session.status = SessionStatus.EXPIRED
    return session


def grades_of(state: State, outcome: Outcome) -> dict[str, float]:
    """Return a session's grades by current arm name. Arms that have since been merged get the mean of their grades."""
    if not state.merges and len(outcome.credits) == 1:
        return {outcome.credits[0].arm: outcome.credits[0].grade}
    grades: dict[str, list[float]] = {}
    for credit in outcome.credits:
        grades.setdefault(state.follow(credit.arm, credit.place.seq)[0], []).append(credit.grade)
    return {arm: mean(several) if len(several) > 1 else several[0] for arm, several in grades.items()}


def arms_of(state: State, session: Session) -> list[str]:
    """Return the arms that ran, according to the grade, or else the harness's report, or else the pick.

    A logged session has none if its model is not one of the bandit's.
    """
    if session.outcome:
        return list(grades_of(state, session.outcome))
    if session.report and session.report.ran:
        return [state.follow(session.report.ran, session.report.seq)[0]]
    if session.logged:
        arm = state.settings.aliases.get(session.logged.arm, session.logged.arm)
        return [arm] if arm in state.arms else []
    return picked_arms(state, session)


def names_of(state: State, session: Session) -> list[str]:
    """Return the arms that ran, or for a logged session that is of none, its name in the log."""
    return arms_of(state, session) or ([session.logged.arm] if session.logged else [])


def picked_arms(state: State, session: Session) -> list[str]:
    decision = session.decision
    return [state.follow(arm, decision.seq)[0] for arm in decision.arms] if decision else []
