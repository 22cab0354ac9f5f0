"""Grades that arrive in parts: records a session's named signals, and amends its grade to follow them."""

from collections.abc import Mapping

from selector.base import validation
from selector.base.errors import Conflict, Refused
from selector.base.wording import command, listed
from selector.config.signals import Weights, check_signals, weighed_grade
from selector.engine.transaction import Transaction
from selector.model.events import SessionStatus, Signalled
from selector.model.sessions import Session, grades_of
from selector.model.state import State
from selector.operations.endings import Extras, Receipt, grade_session


def unknown_signal(state: State, signals: Mapping[str, float]) -> str | None:
    """Describe the first signal that [grade] does not list, if there is one."""
    weights = state.settings.grade
    for name in signals:
        if name not in weights:
            known = validation.suggest(name, weights) if weights else "."
            return (
                f"[grade] in selector.toml has no signal {name!r}{known} To weigh it, add a line such as {name} = 0.5."
            )
    return None


def signal_session(
    tx: Transaction,
    session: Session,
    arms: list[str],
    signals: dict[str, float],
    plain: float | None,
    amend: bool,
    extras: Extras,
) -> Receipt:
    """Add signals, a plain grade or both to a session. The result does not depend on the order in which they come."""
    old = _on_record(tx.state, session)
    if not amend:
        check_agreement(tx.state, session, signals, plain, extras.cost)
    new = Signalled(id=session.id, signals=dict(sorted((old.signals | signals).items())), plain=old.plain)
    new.plain = old.plain if plain is None else plain
    check_signals(new.signals)
    is_repeat = (new.signals, new.plain) == (old.signals, old.plain)
    grade = weighed_grade(tx.state.settings.grade, new.signals, new.plain)
    if is_repeat and session.status is SessionStatus.GRADED and session.outcome:
        grade = session.outcome.credits[0].grade  # even if the weights have changed since
    if grade is None:
        receipt = _without_grade(tx, session, arms, extras)
    else:
        extras = extras._replace(signals=new.signals, is_vetoed=_is_vetoed(tx.state, new, grade))
        receipt = grade_session(tx, session, dict.fromkeys(arms, grade), True, extras)
    if not is_repeat:
        tx.emit(new)
    receipt.grade, receipt.signals = grade, dict(new.signals)
    if is_repeat and grade is None:
        receipt.result = "unchanged"
    return receipt


def _is_vetoed(state: State, given: Signalled, grade: float) -> bool:
    weights: Weights = {name: weight for name, weight in state.settings.grade.items() if weight != "veto"}
    return grade < state.settings.ladder.solved <= (weighed_grade(weights, given.signals, given.plain) or 0.0)


def _on_record(state: State, session: Session) -> Signalled:
    if session.signals:
        return session.signals
    grades = grades_of(state, session.outcome) if session.status is SessionStatus.GRADED and session.outcome else {}
    if len(set(grades.values())) > 1:
        raise Refused(f"session {session.id!r} has a grade for each arm, and signals give it one; use --amend instead")
    return Signalled(id=session.id, signals={}, plain=next(iter(grades.values()), None))


def check_agreement(
    state: State, session: Session, signals: dict[str, float], plain: float | None, cost: float | None
) -> None:
    """Refuse to replace anything that is on the record."""
    outcome, old = session.outcome, _on_record(state, session)
    check_signals(old.signals | signals)
    pairs: dict[str, tuple[float | None, float | None]]
    pairs = {f"{name}=": (old.signals.get(name), value) for name, value in signals.items()}
    pairs["the grade "] = old.plain, plain
    pairs["the cost "] = outcome.cost if outcome else None, cost
    differing = [f"{what}{was:g}" for what, (was, now) in pairs.items() if None not in (was, now) and was != now]
    if session.status is SessionStatus.VOIDED or differing:
        record = f"has {listed(differing)}" if differing else f"is already voided ({session.void_reason})"
        words = [word for name, value in signals.items() for word in ("--signal", f"{name}={value:g}")]
        words = ([] if plain is None else [f"{plain:g}"]) + words + ["--cost", f"{cost}"] * (cost is not None)
        fix = command("reward", session.id, *words, "--amend")
        what = "that and all its signals" if old.signals and not signals else "that"
        raise Conflict(f"session {session.id!r} {record}, and this call says otherwise. To replace {what}: {fix}")


def _without_grade(tx: Transaction, session: Session, arms: list[str], extras: Extras) -> Receipt:
    if session.status is SessionStatus.GRADED:
        fix = command("void", session.id, "--reason", "bad-grade", "--amend")
        raise Refused(f"that would leave session {session.id!r} with no grade. Send another signal with it, or: {fix}")
    is_recorded = session.report and (session.report.cost, session.report.metrics) == (extras.cost, extras.metrics)
    if (extras.cost is not None or extras.metrics or extras.context) and not is_recorded:
        raise Refused(
            "these signals give no grade yet, and a cost, a metric or a context goes with a grade; send it later"
        )
    return Receipt(session.id, "pending", tx.shifts(tx.posteriors(arms)))
