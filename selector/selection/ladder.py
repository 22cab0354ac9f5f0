"""The stage that fits a pick to its task: it keeps the arms that the ladder allows, or finds that the task is over."""

import math
from collections.abc import Callable

from selector.base.errors import TaskSettled
from selector.base.names import Context
from selector.base.wording import counted, dollars
from selector.engine.transaction import Transaction
from selector.model.eligibility import eligible
from selector.model.plans import LadderPlan
from selector.model.sessions import Session, arms_of
from selector.model.tasks import Task, cost_of
from selector.policies.ladders.planner import FailedAttempt, Planner
from selector.selection.eligibility import no_arm_error, requested_arms
from selector.selection.pick import Pick

# Why an arm is left out of one attempt, though it is on offer.
TASK_REASONS = _NOT_PINNED, _TRIED, _TOO_EXPENSIVE, _NOT_WORTH_IT = (
    "not on the rest of the pinned ladder",
    "already tried on this task",
    "expected to cost more than the task has left",
    "not worth a try on this task",
)
_GRADES_TO_TRUST_COST = 3


def climb_ladder(pick: Pick) -> None:
    if (task := pick.task) is None:
        return
    state = pick.tx.state
    pick.planner, left = _planner(pick.tx, task, pick.context)
    # An arm that is only resting will be back, so it can keep a task open that the others could not.
    requested, available = requested_arms(pick), set(pick.arms)
    arms = [arm for arm in eligible(state, pick.context)[0] if arm in requested]
    if state.settings.ladder.pin:
        arms = _keep(pick, arms, _pinned(pick, task).__contains__, _NOT_PINNED)
        _check_any(arms, task, "out-of-rungs", "no arm of the pinned ladder is left that may run it")
    elif not pick.tx.policy.plans_ladders:
        tried = _tried(pick.tx, task)
        arms = _keep(pick, arms, lambda arm: arm not in tried, _TRIED)
        _check_any(arms, task, "out-of-rungs", "every arm that may run it has been tried")
    if left is not None:
        arms = _within_max_cost(pick, pick.planner, task, arms, left)
    if task.failures and pick.is_planned and state.settings.cost_weight:
        arms = _worth_a_try(pick, pick.planner, task, arms)
    pick.arms = pick.later_arms = [arm for arm in arms if arm in available]
    if not pick.arms:
        raise no_arm_error(pick, set(arms))
    if state.settings.ladder.pin:
        pick.arms = [next(arm for arm in _pinned(pick, task) if arm in pick.later_arms)]


def plan_of(pick: Pick, first: str) -> LadderPlan:
    """Return the plan for the pick's task, given the arm for this attempt."""
    tx, task, planner = pick.tx, pick.task, pick.planner
    assert task
    assert planner
    if pick.is_planned:
        return planner.plan(planner.best_order(first, pick.later_arms))
    if tx.state.settings.ladder.pin:
        pinned = _pinned(pick, task)
        rest = [arm for arm in pinned[pinned.index(first) + 1 :] if arm in pick.later_arms]
    else:
        rest = sorted((arm for arm in pick.later_arms if arm != first), key=lambda arm: -pick.probabilities[arm])
    return planner.plan(planner.affordable([first, *rest][: task.rungs - len(task.failures)]))


def _planner(tx: Transaction, task: Task, context: Context) -> tuple[Planner, float | None]:
    """Return the task's planner, and the dollars that it has left under `max_cost`."""
    state, beliefs = tx.state, tx.policy.task_beliefs(tx.state, context, tx.now)
    failures = [FailedAttempt(_arm_of(tx, each), cost_of(each)) for each in task.failures]
    left = state.settings.ladder.max_cost
    if left is not None:
        usual = dict(zip(state.arms, beliefs.costs.tolist(), strict=True)) if beliefs.costs is not None else {}
        paid = [each for each in task.attempts if not state.settings.is_prepaid(_arm_of(tx, each))]
        left -= sum(cost_of(each) or 0.0 for each in paid)
        left -= sum(usual.get(failure.arm, 0.0) for failure in failures if failure.cost is None)
    return Planner(state, beliefs, failures, task.rungs - len(failures), left), left


def _arm_of(tx: Transaction, attempt: Session) -> str:
    return arms_of(tx.state, attempt)[0]


def _tried(tx: Transaction, task: Task) -> set[str]:
    return {_arm_of(tx, each) for each in task.failures}


def _pinned(pick: Pick, task: Task) -> list[str]:
    """Return the pinned arms that have not had their turn. One that was skipped while it rested keeps its turn."""
    state = pick.tx.state
    pinned = [state.settings.aliases.get(arm, arm) for arm in state.settings.ladder.pin]
    for decision in filter(None, (each.decision for each in task.failures)):
        if (arm := state.follow(decision.arms[0], decision.seq)[0]) in pinned:
            pinned.remove(arm)
    return pinned


def _within_max_cost(pick: Pick, planner: Planner, task: Task, arms: list[str], left: float) -> list[str]:
    costs, state = dict(zip(arms, planner.dollars(arms).tolist(), strict=True)), pick.tx.state
    fitting = {arm for arm, cost in costs.items() if cost <= left and (left > 0 or state.settings.is_prepaid(arm))}
    if not (fitting or task.attempts):  # a guess or one expensive session must not lock every arm out for good
        fitting = {arm for arm in arms if state.arms[arm].evidence.grades < _GRADES_TO_TRUST_COST}
    cheapest, limit = min(costs.values()), state.settings.ladder.max_cost or math.inf
    why = (
        f"it has {dollars(max(left, 0.0))} left of its {dollars(limit)} (ladder.max_cost),"
        f" and the cheapest attempt is expected to cost {dollars(cheapest)}"
    )
    arms = _keep(pick, arms, fitting.__contains__, _TOO_EXPENSIVE)
    _check_any(arms, task, "max-cost", why)
    return arms


def _worth_a_try(pick: Pick, planner: Planner, task: Task, arms: list[str]) -> list[str]:
    gains = dict(zip(arms, planner.gains(arms).tolist(), strict=True))
    if max(gains.values()) <= 0:
        [step], worth = planner.plan([max(arms, key=gains.__getitem__)]).steps, 1 / pick.tx.state.settings.cost_weight
        price = "" if step.cost is None else f" for about {dollars(step.cost)}"
        why = (
            f"the best, {step.arm}, has a chance of {step.chance:.0%}{price},"
            f" and a solved task is worth {dollars(worth)} (cost_weight)"
        )
        raise _settled(task, "not-worth-it", f"another is not worth it: {why}")
    return _keep(pick, arms, lambda arm: gains[arm] > 0, _NOT_WORTH_IT)


def _keep(pick: Pick, arms: list[str], is_kept: Callable[[str], bool], why: str) -> list[str]:
    pick.left_out = {arm: why for arm in arms if not is_kept(arm)} | pick.left_out
    return list(filter(is_kept, arms))


def _check_any(arms: list[str], task: Task, reason: str, why: str) -> None:
    if not arms:
        raise _settled(task, reason, why)


def _settled(task: Task, reason: str, why: str) -> TaskSettled:
    return TaskSettled(
        f"task {task.id!r} is unsolved after {counted(len(task.failures), 'attempt')}, and {why}", reason
    )
