"""`ungraded`: the recent sessions that a person could still rate."""

from selector.base import validation
from selector.base.names import Context
from selector.base.records import Record
from selector.base.times import iso, parse_moment
from selector.engine.transaction import Transaction
from selector.model.events import SessionStatus
from selector.model.sessions import Session, arms_of
from selector.operations.messages import Reply, Request, check_limit
from selector.operations.summary.periods import sessions_since


class GetUngraded(Request):
    """List the sessions that began `since` a moment or a duration and have no grade, newest first."""

    since: str = "7d"
    limit: int = 100

    def __post_init__(self) -> None:
        validation.check_text("--since", self.since)
        check_limit(self.limit)


class UngradedView(Record):
    """`standing` is pending or expired for a pick, and ungraded for a session from a harness's log."""

    id: str
    time: str
    arms: list[str]
    standing: str
    has_ended: bool  # as far as the bandit has been told
    context: Context
    cost: float | None
    estimated: bool
    metrics: dict[str, float]
    logs: list[str]  # the harness's own ids for it


class Ungraded(Reply):
    """`total` counts those beyond the limit too. `without_arm` counts, by name, those that cannot be graded."""

    sessions: list[UngradedView]
    total: int
    without_arm: dict[str, int]


def ungraded(tx: Transaction, request: GetUngraded) -> Ungraded:
    waiting, without_arm = [], dict[str, int]()
    for session in sessions_since(tx, parse_moment(request.since, tx.now)):
        if not session.status.lacks_grade:
            continue
        if arms := arms_of(tx.state, session):
            waiting.append((session, arms))
        elif session.logged:
            without_arm[session.logged.arm] = without_arm.get(session.logged.arm, 0) + 1
    waiting.sort(key=lambda each: -each[0].began)
    return Ungraded([_view(*each) for each in waiting[: request.limit]], len(waiting), without_arm)


def _view(session: Session, arms: list[str]) -> UngradedView:
    known, logged = session.figures, session.logged
    return UngradedView(
        id=session.id,
        time=iso(session.began),
        arms=arms,
        standing=session.status.value,
        has_ended=known is not None or session.status is SessionStatus.EXPIRED,
        context=dict(session.context),
        cost=known.cost if known else None,
        estimated=bool(known and known.estimated),
        metrics=dict(known.metrics) if known else {},
        logs=list(session.report.logs) if session.report else [session.id.partition(":")[2]] if logged else [],
    )
