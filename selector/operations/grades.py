"""`reward`, `observe` and `void`: give a session its grade, or end it without one."""

from selector.base import validation
from selector.base.errors import Conflict, Refused
from selector.base.times import iso
from selector.base.validation import clean_context
from selector.config.signals import check_signals
from selector.engine.transaction import Transaction
from selector.model.events import VoidReason
from selector.model.guards import call_warnings
from selector.model.sessions import Session, arms_of
from selector.model.state import State
from selector.operations.endings import (
    Extras,
    Receipt,
    arms_to_grade,
    deadline,
    grade_session,
    known_session,
    void_session,
)
from selector.operations.messages import Change, Grade, RawContext, check_grades, check_id, check_rest
from selector.operations.signals import signal_session, unknown_signal
from selector.operations.tasks import check_veto_is_new, session_or_winner


class Reward(Change):
    """Grade a session that was selected, with one grade, with one for each arm, or by named `signals`.

    With signals or with `amend`, a task's id stands for its winning attempt.
    """

    id: str
    grade: Grade | None = None
    cost: float | None = None
    ran: str | list[str] | None = None
    context: RawContext = {}
    amend: bool = False
    metrics: dict[str, float] = {}
    signals: dict[str, float] = {}

    def verify(self) -> None:
        if self.grade is None and not self.signals:
            raise Refused("no grade was given; send a `grade` from 0 to 1, or a signal")
        check_signals(self.signals)
        check_id(self.id)
        check_grades(self.grade)
        validation.check_cost(self.cost)
        validation.check_metrics(self.metrics)


class Observe(Change):
    """Grade a session that the selector did not pick."""

    grade: Grade
    arms: list[str] = []
    id: str | None = None
    cost: float | None = None
    context: RawContext = {}
    metrics: dict[str, float] = {}

    def verify(self) -> None:
        check_id(self.id)
        check_grades(self.grade)
        validation.check_cost(self.cost)
        validation.check_metrics(self.metrics)
        if not self.arms and not isinstance(self.grade, dict):
            raise Refused("no arm was named; say which arms ran")


class Void(Change):
    """End a session without a grade. `amend` retracts an existing grade, and `until` pauses what failed until then."""

    id: str
    reason: VoidReason
    amend: bool = False
    until: str | None = None

    def verify(self) -> None:
        check_id(self.id)
        check_rest(self.reason, self.until)


def reward(tx: Transaction, request: Reward) -> Receipt:
    return _with_near_misses(tx.state, request, _reward(tx, request))


def observe(tx: Transaction, request: Observe) -> Receipt:
    return _with_near_misses(tx.state, request, _observe(tx, request))


def _with_near_misses(state: State, request: Reward | Observe, receipt: Receipt) -> Receipt:
    if state.settings.limits or state.settings.metrics or state.settings.pools:
        receipt.warnings += call_warnings(state, clean_context(request.context), request.metrics)
    return receipt


def _reward(tx: Transaction, request: Reward) -> Receipt:
    session = session_or_winner(tx, request.id, may_be_task=bool(request.signals or request.amend))
    if session.id != request.id:
        check_veto_is_new(tx, request.id, session, request.signals)
    ran = [request.ran] if isinstance(request.ran, str) else request.ran
    grades = _grades_by_arm(tx.state, request.grade or 0.0, ran, session)
    if not (request.signals or (session.signals and not request.amend)):
        return grade_session(tx, session, grades, request.amend, _extras(request))
    if problem := unknown_signal(tx.state, request.signals):
        raise Refused(problem)
    if isinstance(request.grade, dict):
        raise Refused("signals give a session one grade, and this call has one for each arm; give a single number")
    if session.outcome and set(grades) != set(arms_of(tx.state, session)) and not request.amend:
        raise Conflict(f"session {session.id!r} is already graded for another arm. To change that, add --amend")
    return signal_session(tx, session, list(grades), request.signals, request.grade, request.amend, _extras(request))


def _observe(tx: Transaction, request: Observe) -> Receipt:
    session = tx.session(request.id or tx.new_id(request.key))
    grades = _grades_by_arm(tx.state, request.grade, request.arms, session)
    if session.signals and not isinstance(request.grade, dict) and list(grades) == arms_of(tx.state, session):
        return signal_session(tx, session, list(grades), {}, request.grade, False, _extras(request))
    return grade_session(tx, session, grades, False, _extras(request))


def void(tx: Transaction, request: Void) -> Receipt:
    session, until = known_session(tx, request.id), deadline(tx, request.until)
    receipt = void_session(tx, session, request.reason, request.amend, until)
    if until is not None and until <= tx.now:
        receipt.warnings.append(f"{iso(until)} has passed, so no rest begins; a time with no zone is taken as UTC")
    return receipt


def _extras(request: Reward | Observe) -> Extras:
    return Extras(clean_context(request.context), request.cost, dict(request.metrics))


def _grades_by_arm(state: State, grade: Grade, ran: list[str] | None, session: Session) -> dict[str, float]:
    arms = [state.known_arm(arm) for arm in ran] if ran else arms_to_grade(state, session)
    if isinstance(grade, dict):
        grades = {state.known_arm(arm): value for arm, value in grade.items()}
        if len(grades) < len(grade):
            raise Refused("one arm is graded twice, under two of its names; keep one")
        if arms and set(arms) != set(grades):
            raise Refused(
                f"the grades are for {', '.join(grades)}, but the session ran {', '.join(arms)};"
                " grade each of those, or say which really ran with --ran"
            )
    else:
        grades = dict.fromkeys(arms, grade)
    if len(grades) > 1 and state.settings.kind == "one-of":
        raise Refused(f"a one-of bandit runs one arm a session, and {len(grades)} were named; name the one that ran")
    return grades
