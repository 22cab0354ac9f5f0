"""Estimates what the picks saved, against one attempt at each task by one arm.

What was really solved and spent is known. So is what that arm would have done, wherever it had the first attempt. For
the other tasks, its results come from the policy's beliefs about it in each task's context.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from selector.base.names import context_key, parse_context_key
from selector.engine.transaction import Transaction
from selector.model.calibration import CostCalibration
from selector.model.state import State
from selector.operations.summary.periods import PastAttempt, Span, Work, prepaid_cost
from selector.operations.summary.records import Amount, Saving
from selector.policies.costs.by_arm import CostsByArm, without_retry_excess
from selector.policies.costs.by_context import CostsByContext, fit_cost_factors
from selector.policies.ladders.difficulty import RATE_RANGE, solve_rates
from selector.policies.ladders.fitting import softness_of

MIN_TASKS = 20
MIN_GRADES = 5  # that the arm must have kept, and likewise costs
# Standard errors for a 90% interval. The normal 1.645 is widened, since the model is rough and chose the arm itself.
_Z = 1.645 * 1.3
_MAX_CONTEXTS = 100  # tasks in rarer contexts count as usual ones


class _Guess(NamedTuple):
    """What one attempt is expected to bring, the standard error of that, and the variance of one attempt about it."""

    mean: float
    error: float
    variance: float


def strongest_arm(tx: Transaction) -> str:
    """Return the active arm with the highest believed grade, whatever it costs, among those with enough grades."""
    state = tx.state
    grades = dict(zip(state.arms, tx.policy.task_beliefs(state, {}, tx.now).grades.tolist(), strict=True))
    return max(state.settings.arms, key=lambda arm: (grades_lacking(state, arm) <= 0, grades[arm]))


def grades_lacking(state: State, arm: str) -> int:
    return math.ceil(MIN_GRADES - state.arms[arm].evidence.weight - 0.5)


def saving_against(tx: Transaction, span: Span, arm: str) -> Saving:
    state = tx.state
    tasks = [each for each in span.work if each.is_counted and each.attempts[0].decision]
    priced = [each for each in tasks if each.is_priced]
    if len(tasks) < MIN_TASKS or state.settings.kind != "one-of" or grades_lacking(state, arm) > 0:
        return Saving(arm, len(tasks), None, None, len(priced))
    abandoned = (one for each in span.work if each.is_abandoned for one in each.attempts if one.decision)
    wasted = [each for each in abandoned if each.arms != [arm]]  # its own outages would have cost the same
    has_costs = len(priced) >= MIN_TASKS and state.arms[arm].costed >= MIN_GRADES
    dollars = _dollars_saved(state, priced, wasted, arm) if has_costs else None
    return Saving(arm, len(tasks), _more_solved(tx, tasks, arm), dollars, len(priced))


def _own_attempt(task: Work, arm: str) -> PastAttempt | None:
    """Return the task's first graded attempt, if this arm made it."""
    first = next(each for each in task.attempts if each.grade is not None)
    return first if first.arms == [arm] else None


def _more_solved(tx: Transaction, tasks: list[Work], arm: str) -> Amount:
    state, row = tx.state, list(tx.state.arms).index(arm)
    passing, softness = state.settings.ladder.solved, softness_of(list(state.arms.values()))
    regime = state.arms[arm].regime

    def guess(context: str, shift: float = 0.0) -> _Guess:
        beliefs = tx.policy.task_beliefs(state, parse_context_key(context), tx.now)
        grades = beliefs.grades[row] + shift + beliefs.deviations[row] * np.array([-1.0, 0.0, 1.0])
        low, rate, high = solve_rates(grades.clip(*RATE_RANGE), passing, softness).tolist()
        return _Guess(rate, max(high - rate, rate - low), rate * (1 - rate))

    own = [first for each in tasks if (first := _own_attempt(each, arm))]
    others = [each for each in tasks if not _own_attempt(each, arm)]
    # Beliefs are of today, and an arm that has dropped since would have done better at the time.
    earlier = [each for each in others if regime and not regime.recovered and each.attempts[0].time < regime.at]
    drop = regime.before - regime.after if regime else 0.0
    parts = _total(earlier, lambda context: guess(context, drop)), _total(others[len(earlier) :], guess)
    expected, error, variance = map(sum, zip(*parts, strict=True))
    more = sum(each.is_solved for each in tasks) - sum((each.grade or 0.0) >= passing for each in own) - expected
    margin = _Z * math.sqrt(error**2 + variance)
    return _amount(more, more - margin, more + margin, 1)


def _dollars_saved(state: State, tasks: list[Work], wasted: list[PastAttempt], arm: str) -> Amount | None:
    if (overall := CostsByArm(state, {}).estimates(state)) is None:
        return None
    row, fitted = list(state.arms).index(arm), CostCalibration({}, {}, *fit_cost_factors(state, overall, True))
    by_context = CostsByContext(state, fitted) if fitted.factors else None
    slope = state.calibration.tasks.cost_slope if state.calibration else 0.0

    def guess(context: str) -> _Guess:
        costs = by_context.estimates(state, overall, context) if by_context else overall
        mean, spread = without_retry_excess(state, costs, slope).means.item(row), math.expm1(min(fitted.noise, 3.0))
        # The mean of a long tail is less sure than the mean of its logarithm.
        error = math.sqrt(costs.log_variances.item(row) * spread / fitted.noise)
        return _Guess(mean, mean * error, mean**2 * spread)

    def paid(attempt: PastAttempt) -> float:
        return (attempt.cost or 0.0) - prepaid_cost(state, attempt)

    spent = sum(paid(one) for each in tasks for one in each.attempts) + sum(map(paid, wasted))
    own = sum(paid(first) for each in tasks if (first := _own_attempt(each, arm)))
    expected, error, variance = _total([each for each in tasks if not _own_attempt(each, arm)], guess)
    factor = math.exp(_Z * math.sqrt(math.log1p((error**2 + variance) / expected**2))) if expected else 1.0
    return _amount(own + expected - spent, own + expected / factor - spent, own + expected * factor - spent, 2)


def _total(tasks: list[Work], guess: Callable[[str], _Guess]) -> _Guess:
    """Add up the guesses for these tasks. Errors add in full, since the beliefs in all contexts share most of them."""
    counts = Counter(context_key(each.attempts[0].context) for each in tasks)
    common = Counter(dict(counts.most_common(_MAX_CONTEXTS)))
    common[""] += counts.total() - common.total()
    return _Guess(*sum((count * np.array(guess(key)) for key, count in common.items() if count), np.zeros(3)).tolist())


def _amount(value: float, low: float, high: float, digits: int) -> Amount:
    return Amount(round(value, digits) + 0.0, (round(low, digits) + 0.0, round(high, digits) + 0.0))
