"""The end of a session as a launcher sees it: what it cost, and a grade, an outage or neither."""

from selector.core.errors import Conflict
from selector.core.events import Finished
from selector.core.sessions import Session
from selector.core.wording import command
from selector.engine.crediting import arm_that_ran
from selector.engine.grading import Extras, arms_of, deadline, grade_session, grades_of, known_session, void_session
from selector.engine.replies import Receipt
from selector.engine.requests import Finish
from selector.engine.turn import Turn


def finish(turn: Turn, request: Finish) -> Receipt:
    session, until = known_session(turn, request.id), deadline(turn, request.until)
    if session.decision and request.picked not in (None, *session.decision.arms):
        raise Conflict(
            f"session {session.id!r} was selected again, and went to {session.decision.arms[0]}, so this ending is not"
            f" its own. To count it apart: {command('observe', request.picked or '', 'GRADE')}"
        )
    report = _report(turn, session, request)
    receipt = _end(turn, session, request, until, report is not None)
    if report and report.ran:
        receipt.warnings.append(
            f"{request.served} answered in place of {report.picked[0]}, so the session is credited to {report.ran}"
        )
    elif report and report.served:
        receipt.warnings.append(
            f"{report.served} answered in place of {report.picked[0]}, which is credited all the same, since that"
            " model is no arm with this harness and effort"
        )
    return receipt


def _end(turn: Turn, session: Session, request: Finish, until: float | None, reported: bool) -> Receipt:
    arms = arms_of(turn.state, session)
    if request.grade is not None:
        extras = Extras({}, request.cost, dict(request.metrics), estimated=request.estimated)
        return grade_session(turn, session, dict.fromkeys(arms, request.grade), False, extras)
    if request.reason:
        return void_session(
            turn, session, request.reason, False, until, whole_account=request.whole_account, backoff=request.backoff
        )
    if session.voided:
        mend = command("reward", session.id, "GRADE", "--amend")
        raise Conflict(f"session {session.id!r} is already voided ({session.standing}). To grade it after all: {mend}")
    receipt = Receipt(session.id, "pending" if reported else "unchanged", turn.shifts(turn.posteriors(arms)))
    if (outcome := session.outcome) and outcome.cost is None and request.cost is not None:
        grades = grades_of(turn.state, outcome)
        words = [f"{arm}={grade}" if len(grades) > 1 else str(grade) for arm, grade in grades.items()]
        mend = command("reward", session.id, *words, "--cost", str(request.cost), "--amend")
        receipt.warnings.append(f"the session was already graded, so its cost was not recorded. To add it: {mend}")
    return receipt


def _report(turn: Turn, session: Session, request: Finish) -> Finished | None:
    """Record what the harness said, unless the ending holds it all. The first report stands: a repeat counts once."""
    if session.report or not session.decision or session.standing not in ("pending", "expired"):
        return None
    picked, ran, served = arms_of(turn.state, session), "", ""
    if request.served and len(picked) == 1:
        arm = arm_that_ran(turn.state, picked[0], request.served)
        ran, served = ("", request.served) if arm is None else ("" if arm == picked[0] else arm, "")
    spent = request.reason is None or request.cost is not None or request.metrics
    if not (ran or served or request.denied or request.quotas or (spent and request.grade is None)):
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
    )
    turn.emit(session.report)
    return session.report
