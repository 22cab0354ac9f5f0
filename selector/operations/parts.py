"""Adds up a session that is reported in parts, such as the requests that a proxy sees.

It makes no difference whether a part comes before the grade or after. What the grade took from the parts follows them,
and a cost, a metric or an arm that the grader gave stands.
"""

from collections import Counter
from typing import NamedTuple

from msgspec import structs

from selector.base import validation
from selector.base.errors import Conflict
from selector.base.names import most_common, split_arm
from selector.base.wording import command
from selector.config.pools import TOKENS
from selector.engine.transaction import Transaction
from selector.model.events import Finished, Graded, Outcome, SessionStatus
from selector.model.sessions import Session, arms_of, picked_arms
from selector.model.state import State
from selector.operations.endings import NO_EXTRAS, Receipt, grade_session
from selector.operations.substitutes import arm_that_ran

MAX_LOGS = 100
_ANSWERS_KEPT = 16


class Part(NamedTuple):
    cost: float | None
    metrics: dict[str, float]
    estimated: bool
    served: str | None
    logs: list[str]


def add_part(tx: Transaction, session: Session, part: Part) -> Receipt:
    if not session.decision:
        raise Conflict(f"session {session.id!r} was not selected, so it takes no parts; give this session another id")
    if session.outcome and session.status is not SessionStatus.GRADED:
        raise Conflict(f"the grade of session {session.id!r} was retracted, so it takes no parts; select it again")
    before, totals = tx.posteriors(arms_of(tx.state, session)), _totals(tx.state, session, part)
    validation.check_cost(totals.cost)
    validation.check_metrics((session.outcome.metrics if session.outcome else {}) | totals.metrics)
    tx.emit(totals)
    if not session.outcome:
        return Receipt(session.id, "pending" if session.status.awaits_grade else "voided", tx.shifts(before))
    warnings = _update_grade(tx, session, session.outcome, totals)
    return Receipt(session.id, "amended", tx.shifts(before), warnings=warnings)


def _totals(state: State, session: Session, part: Part) -> Finished:
    picked = picked_arms(state, session)
    old = session.report or Finished(id=session.id, picked=picked, began=session.began, sound=True, cost=0.0)
    cost = None if old.cost is None or part.cost is None else old.cost + part.cost
    answers, ran, served = old.answers, old.ran and state.follow(old.ran, old.seq)[0], old.served
    if part.served and len(picked) == 1:
        weights = Counter[str]()
        for name, weight in (*answers.items(), (part.served, max(part.metrics.get(TOKENS, 0.0), 1.0))):
            weights.update({_arm_named(state, picked[0], name) or name: weight})
        answers = {name: float(weights[name]) for name in most_common(weights, _ANSWERS_KEPT)}
        most = max(answers, key=lambda name: (answers[name], name == picked[0]))
        ran, served = ("", "") if most == picked[0] else (most, "") if most in state.arms else ("", most)
    return structs.replace(
        old,
        picked=picked,
        cost=cost,
        metrics=old.metrics | {name: old.metrics.get(name, 0.0) + value for name, value in part.metrics.items()},
        estimated=cost is not None and (old.estimated or part.estimated),
        served=served,
        ran=ran,
        quotas=[],
        logs=list(dict.fromkeys(old.logs + part.logs))[:MAX_LOGS],
        earlier=session.reported,
        answers=answers,
        was=session.stored_status,
    )


def _arm_named(state: State, picked: str, served: str) -> str | None:
    if served in state.arms or served in state.settings.aliases:
        return state.known_arm(served)
    # A plain name says nothing of its model, so `arm_that_ran` would take any model for it.
    return arm_that_ran(state, picked, served) if split_arm(picked)[1] else None


def _update_grade(tx: Transaction, session: Session, outcome: Outcome, totals: Finished) -> list[str]:
    """Amend the grade to follow the new totals, and return any warnings. `session` is as it was before the part."""
    reported, graded = session.report, arms_of(tx.state, session)
    expected, ran = (
        arms_of(tx.state, structs.replace(session, outcome=None, report=each)) for each in (reported, totals)
    )
    if graded == expected != ran:
        extras = NO_EXTRAS._replace(signals=outcome.signals)
        grade_session(tx, session, dict.fromkeys(ran, outcome.credits[0].grade), True, extras)
        moved = tx.events[-1]
        assert isinstance(moved, Graded)
        outcome, graded = moved.outcome, ran
    stated = {name: value for name, value in outcome.metrics.items() if value != totals.earlier.get(name)}
    new = structs.replace(outcome, metrics=totals.metrics | stated, served=totals.served if graded == ran else "")
    has_own_cost = outcome.cost != (reported.cost if reported else None)
    if not has_own_cost:
        new = structs.replace(new, cost=totals.cost, estimated=totals.estimated)
    if new != outcome:
        tx.emit(
            Graded(id=session.id, picked=totals.picked, was=totals.was, replaces=outcome, outcome=new, late_part=True)
        )
    if not has_own_cost:
        return []
    return [
        f"session {session.id!r} was graded with a cost of its own, which stands."
        f" To see what its parts come to: {command('explain', session.id)}"
    ]
