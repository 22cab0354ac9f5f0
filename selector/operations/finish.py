"""`finish`: a launcher's report that a session has ended, with its cost and either a grade, a failure or neither."""

from selector.base import validation
from selector.base.errors import Conflict, Refused
from selector.base.wording import command
from selector.config.signals import check_signals
from selector.engine.transaction import Transaction
from selector.model.events import Finished, SessionStatus, VoidReason
from selector.model.guards import call_warnings
from selector.model.quotas import QuotaReport
from selector.model.sessions import Session, arms_of, grades_of
from selector.operations.endings import (
    Extras,
    Receipt,
    arms_to_grade,
    deadline,
    grade_session,
    known_session,
    void_session,
)
from selector.operations.messages import Change, check_grades, check_id, check_rest
from selector.operations.parts import MAX_LOGS, Part, add_part
from selector.operations.signals import check_agreement, signal_session, unknown_signal
from selector.operations.substitutes import arm_that_ran

MAX_QUOTAS = 8


def _check_quotas(quotas: list[QuotaReport]) -> None:
    if len(quotas) > MAX_QUOTAS:
        raise Refused(f"{len(quotas):,} quotas were given, and the limit is {MAX_QUOTAS}; send fewer")
    for quota in quotas:
        validation.check_text("a quota's window", quota.window)
        if not (0 <= quota.used <= 1 and 0 <= quota.resets <= 2e11):
            raise Refused("a quota is out of range; give `used` from 0 to 1, and `resets` in epoch seconds")


class Finish(Change):
    """End a session with a grade, or with a reason to void it. With neither, record its cost and await the grade.

    `picked` is the arm that the decision named. If it is given, the call is refused when the id has since gone to
    another arm. `served` is the model that answered. `estimated` marks the cost as an estimate, and `denied` says that
    a tool was refused. `quotas` are the shares of a subscription that the harness reports as used. With
    `whole_account`, a rate limit rests the whole harness. With `backoff`, each repeat lengthens the rest.
    `signals` are as for `reward`, except that one that [grade] does not list is kept, with a warning.
    `logs` are the harness's own ids for the session, so that an import of its logs does not count it again.

    With `add`, this is one part of a session, such as one model request, and it ends nothing. Its cost and metrics
    are added to the session's, even after the grade. One part with no cost makes the total unknown. `served` may then
    name an arm, and whatever served the most tokens gets the credit. Give each part a `key`, so that it counts once.
    """

    id: str
    picked: str | None = None
    grade: float | None = None
    reason: VoidReason | None = None
    until: str | None = None
    cost: float | None = None
    metrics: dict[str, float] = {}
    estimated: bool = False
    denied: bool = False
    served: str | None = None
    quotas: list[QuotaReport] = []
    whole_account: bool = False
    backoff: bool = False
    signals: dict[str, float] = {}
    logs: list[str] = []
    add: bool = False

    def verify(self) -> None:
        if len(self.logs) > MAX_LOGS:
            raise Refused(f"{len(self.logs):,} logs were named, and the limit is {MAX_LOGS}; send fewer")
        for log in self.logs:
            validation.check_text("the id of a log", log)
        check_signals(self.signals)
        check_id(self.id)
        check_grades(self.grade)
        check_rest(self.reason, self.until)
        _check_quotas(self.quotas)
        if self.served is not None:
            validation.check_text("the model that answered", self.served)
        validation.check_cost(self.cost)
        validation.check_metrics(self.metrics)
        if (self.grade is not None or self.signals) and self.reason is not None:
            raise Refused("a session is graded or voided, and not both; give a grade or a reason")
        if self.add and (self.grade is not None or self.signals or self.reason or self.denied or self.quotas):
            raise Refused("a part takes no grade, signal, reason, denial or quota; send those without `add`")


def finish(tx: Transaction, request: Finish) -> Receipt:
    session, until = known_session(tx, request.id), deadline(tx, request.until)
    if session.decision and request.picked not in (None, *session.decision.arms):
        raise Conflict(
            f"session {session.id!r} was selected again, and went to {session.decision.arms[0]}, so this ending is not"
            f" its own. To record it separately: {command('observe', request.picked or '', 'GRADE')}"
        )
    if request.add:
        return add_part(
            tx, session, Part(request.cost, request.metrics, request.estimated, request.served, request.logs)
        )
    if _goes_by_signals(session, request):
        check_agreement(tx.state, session, request.signals, request.grade, request.cost)  # before anything is recorded
    report = _record_report(tx, session, request)
    receipt = _end_session(tx, session, request, until, report is not None)
    receipt.warnings += call_warnings(tx.state, {}, request.metrics)
    if report and report.ran:
        receipt.warnings.append(
            f"{request.served} answered in place of {report.picked[0]}, so the session is credited to {report.ran}"
        )
    elif report and report.served:
        receipt.warnings.append(
            f"{report.served} answered in place of {report.picked[0]}, which is still credited, since that"
            " model is not an arm with this harness and effort"
        )
    return receipt


def _goes_by_signals(session: Session, request: Finish) -> bool:
    """A signal may grade a session before its launcher reports, and that report must not be lost."""
    is_late_report = session.status is SessionStatus.GRADED and request.reason is None
    return bool(request.signals or (session.signals and (request.grade is not None or is_late_report)))


def _end_session(tx: Transaction, session: Session, request: Finish, until: float | None, reported: bool) -> Receipt:
    arms = [] if request.reason else arms_to_grade(tx.state, session)
    extras = Extras({}, request.cost, dict(request.metrics), estimated=request.estimated)
    if _goes_by_signals(session, request):
        if request.served and not session.report and len(arms) == 1:
            arms = [arm_that_ran(tx.state, arms[0], request.served) or arms[0]]
        receipt = signal_session(tx, session, arms, request.signals, request.grade, False, extras)
        receipt.warnings += filter(None, [unknown_signal(tx.state, request.signals)])
        return receipt
    if request.grade is not None:
        return grade_session(tx, session, dict.fromkeys(arms, request.grade), False, extras)
    if request.reason:
        return void_session(
            tx, session, request.reason, False, until, whole_account=request.whole_account, backoff=request.backoff
        )
    if session.status is SessionStatus.VOIDED:
        fix = command("reward", session.id, "GRADE", "--amend")
        raise Conflict(
            f"session {session.id!r} is already voided ({session.void_reason}). To grade it after all: {fix}"
        )
    receipt = Receipt(session.id, "pending" if reported else "unchanged", tx.shifts(tx.posteriors(arms)))
    if (outcome := session.outcome) and outcome.cost is None and request.cost is not None:
        grades = grades_of(tx.state, outcome)
        words = [f"{arm}={grade}" if len(grades) > 1 else str(grade) for arm, grade in grades.items()]
        fix = command("reward", session.id, *words, "--cost", str(request.cost), "--amend")
        receipt.warnings.append(f"the session was already graded, so its cost was not recorded. To add it: {fix}")
    return receipt


def _record_report(tx: Transaction, session: Session, request: Finish) -> Finished | None:
    """Record the harness's report, unless the grade or void covers all of it. Only a session's first report counts."""
    if session.report or not session.decision or not session.status.awaits_grade:
        return None
    picked, ran, served = arms_of(tx.state, session), "", ""
    if request.served and len(picked) == 1:
        arm = arm_that_ran(tx.state, picked[0], request.served)
        ran, served = ("", request.served) if arm is None else ("" if arm == picked[0] else arm, "")
    spent = request.reason is None or request.cost is not None or request.metrics
    if not (ran or served or request.denied or request.quotas or request.logs or (spent and request.grade is None)):
        return None
    session.report = Finished(
        id=session.id,
        picked=picked,
        began=session.decision.at,
        sound=request.reason is None,
        cost=request.cost,
        metrics=dict(request.metrics),
        estimated=request.estimated and request.cost is not None,
        denied=request.denied,
        served=served,
        ran=ran,
        quotas=list(request.quotas),
        logs=list(request.logs),
    )
    tx.emit(session.report)
    return session.report
