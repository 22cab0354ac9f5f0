"""Plans one task, from a policy's beliefs about first attempts and from the attempts that have failed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selector.model.calibration import TaskCalibration
from selector.model.measures import CENT
from selector.model.plans import Plan, Step, describe_plan
from selector.model.retries import Retry
from selector.model.state import State
from selector.policies.base import Floats, TaskBeliefs
from selector.policies.ladders import difficulty
from selector.policies.ladders.search import Options, Rows, Rules, best_ladders
from selector.policies.soft_top import soft_top, with_floor

_RATE_RANGE = 0.01, 0.99
_MAX_COST_SIGNAL = 3.0  # a runaway session says no more than one that cost twenty times the usual
# Where costs have no weight or are unknown, these still put the arms in a sensible order.
_TOKEN_WEIGHT, _TOKEN_PENALTY = 0.002, 0.002
_MIN_HANDICAP_SPREAD = 1.0  # a handicap is recorded even while failures seem unrelated, so that this can be revised


class Failure(NamedTuple):
    arm: str
    cost: float | None


class Planner:
    """Each array has a row for every arm, in the order of `state.arms`."""

    def __init__(
        self, state: State, beliefs: TaskBeliefs, failures: Sequence[Failure], rungs: int, dollars: float | None
    ) -> None:
        """`rungs` and `dollars` are what the task has left."""
        self._settings, self._beliefs, self._failures = state.settings, beliefs, failures
        self._names, self._row = list(state.arms), {name: number for number, name in enumerate(state.arms)}
        self._fitted = fitted = state.calibration.tasks if state.calibration else TaskCalibration()
        self._spread = difficulty.spread_of(fitted.hardness)
        self._failed = [self._row[failure.arm] for failure in failures]
        self._discounts = fitted.repeat ** np.bincount(self._failed, minlength=len(self._names))
        self._signal = self._cost_signal()
        self._cost_factor = 1.0 if self._signal is None else fitted.cost_factor(self._signal, beliefs.cost_noise)
        self._expected = self._options(beliefs.grades, beliefs.costs)
        self._weights = self._difficulty_weights(self._rates(beliefs.grades[self._failed]), self._spread)
        growth = 1.0 if failures else fitted.cost_growth
        self._rules = Rules(rungs, fitted.repeat, 1 - fitted.leak, growth, math.inf if dollars is None else dollars)

    def rows_of(self, arms: Sequence[str]) -> Rows:
        return np.array([self._row[arm] for arm in arms], dtype=np.intp)

    def dollars(self, arms: Sequence[str]) -> Floats:
        """Return what the next attempt is expected to cost with each arm, or 0 if that is unknown."""
        return self._expected.dollars[self.rows_of(arms)]

    def indices(self, arms: Sequence[str]) -> Floats:
        """Return the worth of the best ladder that starts with each arm, if that arm is as good as may be hoped."""
        rows, beliefs = self.rows_of(arms), self._beliefs
        hoped = self._options(beliefs.hoped_grades, beliefs.hoped_costs)._replace(dollars=self._expected.dollars)
        return best_ladders(self._weights, hoped.take(rows), self._expected.take(rows), self._rules).worths

    def probabilities(self, arms: Sequence[str], sessions: int) -> Floats:
        """Return each arm's probability of getting the next attempt."""
        widths = np.broadcast_to(self._beliefs.widths, len(self._names))[self.rows_of(arms)]
        return with_floor(soft_top(self.indices(arms), widths, 1), 1, sessions)

    def best_order(self, first: str, arms: Sequence[str]) -> list[str]:
        """Return the ladder that is expected to do best among these arms, given its first."""
        rows, order = self.rows_of(arms), [list(arms).index(first)]
        options, weights, rules = self._expected.take(rows), self._weights, self._rules
        while (following := int(best_ladders(weights, options, options, rules).seconds[order[-1]])) >= 0:
            weights = weights * (1 - options.curves[order[-1]])
            options.curves[order[-1]] *= rules.repeat
            dollars, growth = rules.dollars - options.dollars[order[-1]], rules.cost_growth
            options = Options(options.curves, growth * options.penalties, growth * options.dollars)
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

    def plan(self, order: Sequence[str]) -> Plan:
        """Work out what trying these arms in turn is expected to solve and to cost."""
        steps, reach, chance, total = list[Step](), self._weights, 0.0, 0.0
        has_costs = self._beliefs.costs is not None
        for number, arm in enumerate(order):
            row, reached = self._row[arm], float(reach.sum())
            curve = self._expected.curves[row] * self._rules.repeat ** order[:number].count(arm)
            solves = float(reach.dot(curve))
            cost = self._expected.dollars.item(row) * (self._rules.cost_growth if number else 1.0)
            steps.append(Step(arm, round(solves / reached, 4), round(cost, 4) if has_costs else None))
            chance, total, reach = chance + solves, total + reached * cost, self._rules.caught * reach * (1 - curve)
        dollars = round(total, 4) if has_costs else None
        return Plan(steps, round(chance, 4), dollars, describe_plan(steps, chance, dollars, not self._failures))

    def retry(self, arm: str) -> Retry | None:
        """Return what the failures so far are expected to do to this arm's grade and cost, if there were any."""
        if not self._failures:
            return None
        row, beliefs, fitted = self._row[arm], self._beliefs, self._fitted
        spread, grade = max(self._spread, _MIN_HANDICAP_SPREAD), np.clip(beliefs.grades[[row]], *_RATE_RANGE)
        weights = self._difficulty_weights(self._rates(beliefs.grades[self._failed]), spread)
        # Under a steady judge, a hard task moves the grade far less than it moves the chance of passing.
        fall = (1 - fitted.softness) * float(difficulty.curves(grade, spread)[0].dot(difficulty.PRIOR - weights))
        handicap = fall / difficulty.hardness_of(spread)
        fresh, tries = max(grade.item() - fitted.hardness * handicap, 0.0), self._failed.count(row)
        usual_cost = 0.0 if beliefs.costs is None else math.log(beliefs.costs[row] + CENT) - beliefs.cost_noise / 2
        has_signal = self._signal is not None and not self._settings.is_prepaid(arm)
        return Retry(
            after=[failure.arm for failure in self._failures],
            handicap=round(handicap, 4),
            repeat_loss=round((1 - fitted.softness) * fresh * (1 - fitted.repeat**tries), 4),
            repeat_base=round(fresh * fitted.repeat ** (tries - 1), 4) if tries else 0.0,
            cost_signal=self._signal if has_signal else None,
            log_cost=round(usual_cost, 4) if has_signal else 0.0,
        )

    def _rates(self, grades: Floats) -> Floats:
        rates = difficulty.solve_rates(grades.clip(*_RATE_RANGE), self._settings.ladder.solved, self._fitted.softness)
        return rates.clip(*_RATE_RANGE)

    def _options(self, grades: Floats, costs: Floats | None) -> Options:
        curves = difficulty.curves(self._rates(grades), self._spread) * self._discounts[:, None]
        dollars = np.zeros(len(grades)) if costs is None else costs * self._cost_factor
        penalties = (self._settings.cost_weight or _TOKEN_WEIGHT) * dollars + _TOKEN_PENALTY - self._beliefs.extras
        return Options(curves, penalties, dollars)

    def _difficulty_weights(self, failed_rates: Floats, spread: float) -> Floats:
        weights = difficulty.PRIOR
        for number, curve in enumerate(difficulty.curves(failed_rates, spread) if self._failed else ()):
            weights = weights * (1 - curve * self._fitted.repeat ** self._failed[:number].count(self._failed[number]))
        result: Floats = weights / weights.sum()
        return result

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
