"""Grades, voids and expires sessions. Every operation that ends a session or corrects its ending uses this module."""

from typing import Any, NamedTuple

from selector.base.errors import Conflict, NotFound
from selector.base.names import Context, context_key, overlay
from selector.base.times import parse_deadline, parse_duration
from selector.base.validation import check_context_size, check_metrics, quoted
from selector.base.wording import command, listed
from selector.config.decay import Place
from selector.engine.transaction import Transaction
from selector.model.events import Credit, Expired, Graded, Outcome, SessionStatus, Voided, VoidReason
from selector.model.posteriors import Shift
from selector.model.retries import Retry
from selector.model.sessions import Session, arms_of, grades_of, picked_arms
from selector.model.state import State
from selector.operations.messages import Reply
from selector.operations.rests import (
    back_off,
    counts_as_failure,
    describe_rests,
    end_of_rests,
    rest,
    scopes_affected,
    trip_if_due,
)
from selector.policies.ladders.planner import FailedAttempt, Planner


class Receipt(Reply):
    """How a session ended. `result` is graded, amended, voided, retracted, pending, or unchanged for a repeat.

    `resting` describes the rests that now apply, and `until` is when the last of them ends. For a session with
    `signals`, `grade` is what they come to.
    """

    id: str
    result: str
    arms: dict[str, Shift]
    resting: list[str] = []
    until: str | None = None
    grade: float | None = None
    signals: dict[str, float] = {}


class Extras(NamedTuple):
    """The optional data that may come with a grade."""

    context: Context
    cost: float | None
    metrics: dict[str, float]
    origin: str = ""
    estimated: bool = False  # whether `cost` was estimated from token counts
    is_bulk: bool = False  # many sessions are corrected at once, which says nothing of the check that graded them
    signals: dict[str, float] | None = None  # that the grade was weighed from
    is_vetoed: bool = False  # it would pass but for a veto


NO_EXTRAS = Extras({}, None, {})


def deadline(tx: Transaction, until: str | None) -> float | None:
    return None if until is None else parse_deadline(until, tx.now)


def overdue(state: State, now: float) -> list[str]:
    if not state.pending:
        return []
    cutoff = now - parse_duration(state.settings.expire_after)
    late = []
    for session_id, pending in state.pending.items():
        if pending.at > cutoff:
            break
        late.append(session_id)
    return late


def expire(tx: Transaction) -> None:
    """Expire the sessions whose grades are overdue. No posterior changes, and a late grade still counts."""
    for session_id in overdue(tx.state, tx.now):
        tx.emit(Expired(id=session_id, picked=tx.state.pending[session_id].arms, was="pending"))


def as_of_now(tx: Transaction) -> Transaction:
    """Return a transaction for a read, in which the overdue sessions have expired without anything being written."""
    if not overdue(tx.state, tx.now):
        return tx
    expire(view := tx.dry_run())
    view.state.seq, view.events = tx.state.seq, []
    return view


def known_session(tx: Transaction, session_id: str) -> Session:
    session = tx.session(session_id)
    if session.status is SessionStatus.UNKNOWN:
        raise NotFound(
            f"no session has the id {quoted(session_id)}; check the id and the bandit with `selector log`,"
            " or record a session that was never selected with `selector observe ARM GRADE`"
        )
    return session


def arms_to_grade(state: State, session: Session) -> list[str]:
    """Return the arms that ran. Raises `NotFound` for a logged session whose model is not an arm."""
    if not (arms := arms_of(state, session)) and session.logged:
        name = session.logged.arm
        raise NotFound(f"session {session.id!r} ran {name}, which is no arm. To add it: {command('arms', 'add', name)}")
    return arms


def grade_session(
    tx: Transaction, session: Session, grades: dict[str, float], amend: bool, extras: Extras = NO_EXTRAS
) -> Receipt:
    """Record the grades. Whatever the caller omits keeps the value that the session already had."""
    state, old, decision = tx.state, session.outcome, session.decision
    context = overlay(session.context, extras.context)
    check_context_size(context)
    known, report = session.figures, old or session.report
    cost = known.cost if known and extras.cost is None else extras.cost
    metrics = known.metrics | extras.metrics if known else extras.metrics
    check_metrics(metrics)
    replaces = old if session.status is SessionStatus.GRADED else None
    if replaces and grades == grades_of(state, replaces):
        if extras.signals is None:  # at most its cost or its context is corrected, so it keeps its signals
            extras = extras._replace(signals=replaces.signals)
        recorded = replaces.context, replaces.cost, replaces.metrics, replaces.signals
        if (context, cost, metrics, extras.signals) == recorded:
            return Receipt(session.id, "unchanged", tx.shifts(tx.posteriors(grades)))
    if (replaces or session.status is SessionStatus.VOIDED) and not amend:
        raise _conflict(state, session, command("reward", session.id, "GRADE", "--amend"))
    occurred = session.began if old or decision or session.logged else tx.now
    before = tx.posteriors({**grades, **grades_of(state, replaces)} if replaces else grades)
    outcome = Outcome(
        _credits(state, grades, old, occurred),
        occurred,
        context,
        cost,
        metrics,
        imported=session.is_imported,
        estimated=known.estimated if known and extras.cost is None else extras.estimated,
        denied=bool(report and report.denied),
        served=report.served if report and list(grades) == arms_of(state, session) else "",
        signals=extras.signals or {},
        task=old.task if old else decision.task if decision else "",
        retry=_retry_of(tx, session, list(grades), context),
        taken_back=extras.is_vetoed or (not extras.is_bulk and _is_taken_back(state, old, grades)),
    )
    tx.emit(Graded(**_undo_fields(state, session), outcome=outcome, origin=extras.origin))
    receipt = Receipt(session.id, "amended" if replaces else "graded", tx.shifts(before))
    if session.signals and not extras.signals:
        receipt.warnings.append(f"this grade replaces the session's signals: {listed(session.signals.signals)}")
    return receipt


def void_session(
    tx: Transaction,
    session: Session,
    reason: VoidReason,
    amend: bool,
    until: float | None = None,
    origin: str = "",
    *,
    whole_account: bool = False,
    backoff: bool = False,
) -> Receipt:
    """Void a session, and rest what failed or count the failure toward its circuit breaker.

    With `until`, what failed rests until then. Without it, the outage's length is unknown, so the breaker counts it.
    With `backoff`, `until` is only a guess: the breaker counts the failure too, and each repeat rests longer.
    """
    state, repeat = tx.state, session.void_reason == reason
    before, pending = tx.posteriors(arms_of(state, session)), state.pending.get(session.id)
    replaces = session.outcome if session.status is SessionStatus.GRADED else None
    if (replaces or session.status is SessionStatus.VOIDED) and not (amend or repeat):
        raise _conflict(state, session, command("void", session.id, "--reason", reason, "--amend"))
    # Rest the picked arm even if another one answered, since picking it again would lead to the same substitute.
    failed = list(before) if session.outcome else picked_arms(state, session)
    scopes = scopes_affected(state, failed, reason, whole_account and reason == "rate-limit")
    blames = scopes if pending and (until is None or backoff) and counts_as_failure(state, reason) else []
    if not repeat:
        tx.emit(Voided(**_undo_fields(state, session), reason=reason, blames=blames, origin=origin))
    for scope in scopes:
        if until is not None and pending and blames:
            back_off(tx, scope, pending.number, until, reason)
        elif until is not None:
            rest(tx, scope, until, reason)
        elif pending and blames:
            trip_if_due(tx, scope, pending.number, reason)
    result = "unchanged" if repeat else "retracted" if replaces else "voided"
    return Receipt(session.id, result, tx.shifts(before), describe_rests(tx, scopes), end_of_rests(tx, scopes))


def _retry_of(tx: Transaction, session: Session, arms: list[str], context: Context) -> Retry | None:
    """Return what marks the session as a retry. If another arm ran than it was worked out for, work it out again."""
    state, known = tx.state, session.outcome or session.decision
    if known is None or known.retry is None:
        return None
    if arms == (arms_of(state, session) if session.outcome else picked_arms(state, session)):
        return known.retry
    failed = [state.follow(arm, session.decision.seq if session.decision else 0)[0] for arm in known.retry.after]
    failures = [FailedAttempt(arm, None) for arm in failed if arm in state.arms]
    if arms[0] not in state.arms or not failures:
        return known.retry
    return Planner(state, tx.policy.task_beliefs(state, context, tx.now), failures, 1, None).retry(arms[0])


def _is_taken_back(state: State, old: Outcome | None, grades: dict[str, float]) -> bool:
    """Whether the session once passed and now fails."""
    passing = state.settings.ladder.solved
    has_passed = old is not None and (old.taken_back or min(credit.grade for credit in old.credits) >= passing)
    return has_passed and max(grades.values()) < passing


def _undo_fields(state: State, session: Session) -> dict[str, Any]:
    """Return the event fields that let a new ending undo the session's previous one."""
    return {
        "id": session.id,
        "picked": picked_arms(state, session),
        "was": session.stored_status,
        "replaces": session.outcome if session.status is SessionStatus.GRADED else None,
        "began": session.decision.at if session.decision and session.status is SessionStatus.EXPIRED else 0.0,
        "reported": session.reported,
    }


def _credits(state: State, grades: dict[str, float], old: Outcome | None, occurred: float) -> list[Credit]:
    """Build the credits. An arm that the session already graded keeps its position, and any other gets a new one."""
    credits, placed = [], set()
    for credit in old.credits if old else ():
        if (name := state.follow(credit.arm, credit.place.seq)[0]) in grades:
            credits.append(Credit(credit.arm, grades[name], credit.place))
            placed.add(name)
    decay, rounds = state.settings.decay, old.credits[0].place.rounds if old else state.rounds + 1
    ahead = decay.clock_at(1, rounds - state.rounds, occurred - state.at)
    for name, grade in grades.items():
        if name not in placed:
            arm = state.arms[name]
            place = Place(state.seq + 1, arm.clock + ahead, arm.turns + 1, rounds, arm.by_hand)
            credits.append(Credit(name, grade, place))
    return credits


def _conflict(state: State, session: Session, fix: str) -> Conflict:
    if session.status is SessionStatus.GRADED and session.outcome:
        grades = ", ".join(f"{grade:g} for {arm}" for arm, grade in grades_of(state, session.outcome).items())
        cost, context = session.outcome.cost, context_key(session.outcome.context)
        record = (
            f"is already graded ({grades}; cost {'unknown' if cost is None else f'${cost:g}'};"
            f" context {context or 'none'}), and this call says otherwise"
        )
    else:
        record = f"is already voided ({session.void_reason})"
    return Conflict(f"session {session.id!r} {record}. To replace that: {fix}")
