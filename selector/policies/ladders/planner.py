"""Plans one task, from a policy's beliefs about first attempts and from the attempts that have failed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from selector.model.calibration import TaskCalibration
from selector.model.measures import CENT
from selector.model.plans import LadderPlan, LadderStep, describe_plan
from selector.model.retries import Retry
from selector.model.state import State
from selector.policies.base import Floats, TaskBeliefs
from selector.policies.ladders import difficulty
from selector.policies.ladders.difficulty import RATE_RANGE
from selector.policies.ladders.handicaps import difficulty_weights, retry_of
from selector.policies.ladders.search import Prospects, Rows, Rules, best_ladders
from selector.policies.soft_top import soft_top, with_floor

_GRADE_BONUS = 0.8  # of that of a single pick, since later rungs make up for part of a poor choice
_TIE_BREAK = 0.03  # at the start, every order of the arms may be hoped to solve nearly everything for nearly nothing
_MAX_COST_SIGNAL = 3.0  # a runaway session says no more than one that cost twenty times the usual
# Where costs have no weight or are unknown, these still put the arms in a sensible order.
_TOKEN_WEIGHT, _TOKEN_PENALTY = 0.002, 0.002


class FailedAttempt(NamedTuple):
    arm: str
    cost: float | None


class Planner:
    """Each array has a row for every arm, in the order of `state.arms`."""

    def __init__(
        self, state: State, beliefs: TaskBeliefs, failures: Sequence[FailedAttempt], rungs: int, dollars: float | None
    ) -> None:
        """`rungs` and `dollars` are what the task has left."""
        self._settings, self._beliefs, self._failures = state.settings, beliefs, failures
        self._row = {name: number for number, name in enumerate(state.arms)}
        self._fitted = fitted = state.calibration.tasks if state.calibration else TaskCalibration()
        self._spread = difficulty.spread_of(fitted.hardness)
        self._failed = [self._row[failure.arm] for failure in failures]
        self._discounts = fitted.repeat ** np.bincount(self._failed, minlength=len(self._row))
        self._signal = self._cost_signal()
        self._cost_factor = 1.0 if self._signal is None else fitted.cost_factor(self._signal, beliefs.cost_noise)
        self._expected = self._prospects(0.0, 0.0)
        self._hoped = self._prospects(_GRADE_BONUS * beliefs.bonuses, beliefs.cost_bonuses)
        self._after, self._failed_rates = [each.arm for each in failures], self._rates(beliefs.grades[self._failed])
        self._weights = difficulty_weights(self._after, self._failed_rates, self._spread, fitted.repeat)
        growth = 1.0 if failures else fitted.cost_growth
        self._rules = Rules(rungs, fitted.repeat, 1 - fitted.leak, growth, math.inf if dollars is None else dollars)

    def rows_of(self, arms: Sequence[str]) -> Rows:
        return np.array([self._row[arm] for arm in arms], dtype=np.intp)

    def dollars(self, arms: Sequence[str]) -> Floats:
        """Return what the next attempt is expected to cost with each arm, or 0 if that is unknown."""
        return self._expected.dollars[self.rows_of(arms)]

    def indices(self, arms: Sequence[str]) -> Floats:
        """Return the worth of the best ladder that starts with each arm, if the arms are as good as may be hoped."""
        rows = self.rows_of(arms)
        worths = best_ladders(self._weights, self._hoped.take(rows), self._rules).worths
        indices: Floats = worths + _TIE_BREAK * self._expected.gains(self._weights)[rows]
        return indices

    def gains(self, arms: Sequence[str]) -> Floats:
        """Return the worth of one more attempt by each arm, less its price, if the arm is as good as may be hoped."""
        return self._hoped.gains(self._weights)[self.rows_of(arms)]

    def probabilities(self, arms: Sequence[str], sessions: int) -> Floats:
        """Return each arm's probability of getting the next attempt."""
        widths = np.broadcast_to(self._beliefs.widths, len(self._row))[self.rows_of(arms)]
        return with_floor(soft_top(self.indices(arms), widths, 1), 1, sessions)

    def best_order(self, first: str, arms: Sequence[str]) -> list[str]:
        """Return the ladder that is expected to do best among these arms, given its first."""
        rows, order = self.rows_of(arms), [list(arms).index(first)]
        options, weights, rules = self._expected.take(rows), self._weights, self._rules
        while (following := int(best_ladders(weights, options, rules).seconds[order[-1]])) >= 0:
            weights = weights * (1 - options.curves[order[-1]])
            options.curves[order[-1]] *= rules.repeat
            dollars, growth = rules.dollars - options.dollars[order[-1]], rules.cost_growth
            options = Prospects(options.curves, growth * options.penalties, growth * options.dollars)
            rules = rules._replace(rungs=rules.rungs - 1, cost_growth=1.0, dollars=dollars)
            order.append(following)
        return [arms[number] for number in order]

    def affordable(self, order: Sequence[str]) -> list[str]:
        """Return the ladder without the later rungs that the task's dollars are not expected to cover."""
        kept, left = list[str](), self._rules.dollars
        for arm, cost in zip(order, self.dollars(order).tolist(), strict=True):
            if cost <= left or not kept:
                kept, left = [*kept, arm], left - cost
        return kept

    def plan(self, order: Sequence[str]) -> LadderPlan:
        """Work out what trying these arms in turn is expected to solve and to cost."""
        steps, reach, chance, total = list[LadderStep](), self._weights, 0.0, 0.0
        has_costs = self._beliefs.costs is not None
        for number, arm in enumerate(order):
            row, reached = self._row[arm], float(reach.sum())
            curve = self._expected.curves[row] * self._rules.repeat ** order[:number].count(arm)
            solves = float(reach.dot(curve))
            cost = self._expected.dollars.item(row) * (self._rules.cost_growth if number else 1.0)
            steps.append(LadderStep(arm, round(solves / reached, 4), round(cost, 4) if has_costs else None))
            chance, total, reach = chance + solves, total + reached * cost, self._rules.caught * reach * (1 - curve)
        dollars = round(total, 4) if has_costs else None
        return LadderPlan(steps, round(chance, 4), dollars, describe_plan(steps, chance, dollars, not self._failures))

    def retry(self, arm: str) -> Retry | None:
        """Return what the failures so far are expected to do to this arm's grade and cost, if there were any."""
        if not self._failures:
            return None
        row, beliefs = self._row[arm], self._beliefs
        retry = retry_of(arm, beliefs.grades.item(row), self._after, self._failed_rates, self._fitted)
        if self._signal is None or beliefs.costs is None or self._settings.is_prepaid(arm):
            return retry
        usual = math.log(beliefs.costs[row] + CENT) - beliefs.cost_noise / 2
        return structs.replace(retry, cost_signal=self._signal, log_cost=round(usual, 4))

    def _rates(self, grades: Floats) -> Floats:
        rates = difficulty.solve_rates(grades.clip(*RATE_RANGE), self._settings.ladder.solved, self._fitted.softness)
        return rates.clip(*RATE_RANGE)

    def _prospects(self, bonuses: Floats | float, cost_bonuses: Floats | float) -> Prospects:
        """Return what the next attempt would bring, if each arm were this much better and cheaper than believed."""
        beliefs = self._beliefs
        room = np.maximum(1 - beliefs.grades, 1e-3)  # no grade can exceed 1, so the bonus levels off toward it
        rates = self._rates(beliefs.grades + room * np.tanh(bonuses / room))
        curves = difficulty.curves(rates, self._spread) * self._discounts[:, None]
        dollars = np.zeros(len(rates)) if beliefs.costs is None else beliefs.costs * self._cost_factor
        prices = (self._settings.cost_weight or _TOKEN_WEIGHT) * dollars * np.exp(-cost_bonuses)
        return Prospects(curves, prices + _TOKEN_PENALTY - beliefs.extras, dollars)

    def _cost_signal(self) -> float | None:
        """Return how far the logarithms of the failures' costs were above the usual, on average."""
        costs = self._beliefs.costs
        excesses = [
            math.log((failure.cost + CENT) / (costs[row] + CENT)) + self._beliefs.cost_noise / 2
            for row, failure in zip(self._failed, self._failures, strict=True)
            if costs is not None and costs[row] and failure.cost
        ]
        if not excesses:
            return None
        return round(min(max(sum(excesses) / len(excesses), -_MAX_COST_SIGNAL), _MAX_COST_SIGNAL), 4)
