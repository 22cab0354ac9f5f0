"""Records the sessions that a person ran by hand, as found in the harnesses' own logs. They have no grade."""

from msgspec import Struct

from selector.base import validation
from selector.base.errors import Refused
from selector.base.names import Context
from selector.engine.transaction import Transaction
from selector.model.events import Logged, SessionStatus
from selector.model.sessions import Session, grades_of
from selector.operations.endings import Extras, grade_session
from selector.operations.imports import MAX_CHUNK
from selector.operations.messages import Change, Reply
from selector.operations.substitutes import arm_for_logged


class UngradedSession(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """`arm` is HARNESS:MODEL or HARNESS:MODEL@EFFORT as the log has it, and `began` is in epoch seconds."""

    id: str
    arm: str
    began: float
    context: Context = {}
    cost: float | None = None
    estimated: bool = False
    metrics: dict[str, float] = {}

    def verify(self) -> None:
        validation.check_text("the session id", self.id)
        validation.check_arm(self.arm)
        validation.check_cost(self.cost)
        validation.check_metrics(self.metrics)
        self.context = {key: value for key, value in validation.clean_context(dict(self.context)).items() if value}
        if self.began < 0:
            raise Refused(f"session {self.id!r} began before 1970; give its time in epoch seconds")


class ImportUngraded(Change):
    """Record sessions that have no grade. One that is known is updated if it has grown, and keeps any grade."""

    sessions: list[UngradedSession]
    preview: bool = False

    def verify(self) -> None:
        if len(self.sessions) > MAX_CHUNK:
            raise Refused(f"{len(self.sessions):,} sessions are over the limit of {MAX_CHUNK:,}; send fewer at once")
        if len({each.id for each in self.sessions}) < len(self.sessions):
            raise Refused("two of the sessions have one id; send each once")
        for each in self.sessions:
            each.verify()


class ImportedUngraded(Reply):
    """`names` maps each name in the request to its arm, or to null if the bandit has none for it."""

    new: int = 0
    changed: int = 0
    known: int = 0
    names: dict[str, str | None] = {}


def logged_id(harness: str, log: str) -> str:
    """Return the ledger's id for a session, given its harness's own."""
    return f"{harness}:{log}"


def import_ungraded(tx: Transaction, request: ImportUngraded) -> ImportedUngraded:
    names = {name: arm_for_logged(tx.state, name) for name in dict.fromkeys(each.arm for each in request.sessions)}
    if len({*tx.state.logged, *names}) > validation.MAX_ARMS:
        raise Refused(f"the logs name over {validation.MAX_ARMS:,} models, which is the limit; import fewer")
    reply = ImportedUngraded(names=names)
    for given in request.sessions:
        session = tx.session(given.id)
        event = _event(session, given, names[given.arm] or given.arm, tx.now)
        if session.status is SessionStatus.UNKNOWN:
            reply.new += 1
        elif _is_news(session.logged, event):
            reply.changed += 1
        else:
            reply.known += 1
            continue
        if not request.preview:
            tx.emit(event)
            _update_graded(tx, session, event)
    return reply


def _event(session: Session, given: UngradedSession, arm: str, now: float) -> Logged:
    old = session.logged
    return Logged(
        id=given.id,
        arm=arm,
        occurred=old.occurred if old else min(given.began, now),
        context=given.context or (old.context if old else {}),
        cost=given.cost,
        estimated=given.estimated and given.cost is not None,
        metrics=given.metrics,
        replaces=(old.arm, old.cost) if old else None,
    )


def _is_news(old: Logged | None, new: Logged) -> bool:
    """A harness deletes old logs, such as a subagent's, so a session that has shrunk keeps its earlier figures."""
    if old is None or new.metrics.get("tokens", 0.0) < old.metrics.get("tokens", 0.0):
        return False
    return (old.arm, old.cost, old.metrics) != (new.arm, new.cost, new.metrics)


def _update_graded(tx: Transaction, session: Session, event: Logged) -> None:
    """Bring a rated session's figures up to date, unless the user gave a cost of their own."""
    outcome = session.outcome if session.status is SessionStatus.GRADED else None
    if outcome and session.logged and outcome.cost == session.logged.cost:
        extras = Extras({}, event.cost, event.metrics, estimated=event.estimated, is_bulk=True)
        grade_session(tx, session, grades_of(tx.state, outcome), True, extras)
