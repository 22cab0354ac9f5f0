"""What the weighted cost and metrics add to each arm's grade, which makes its worth."""

from typing import NamedTuple

import numpy as np

from selector.model.state import State
from selector.policies.base import Floats
from selector.policies.costs.by_arm import CostEstimates

_PRIOR_WEIGHT = 0.3  # pseudo-observations of the typical arm's value


class Adjustment(NamedTuple):
    """Figures for every arm, in the order of `state.arms`. `means` has the cost's penalty and the metrics together."""

    means: Floats
    penalties: Floats
    log_variances: Floats  # of the penalties
    metric_variances: Floats | None

    @property
    def variances(self) -> Floats:
        of_costs = self.penalties**2 * self.log_variances
        return of_costs if self.metric_variances is None else of_costs + self.metric_variances

    def optimism(self, deviations: Floats | float) -> Floats:
        """Return how much higher it would be at this many standard deviations, where a cost is still above zero."""
        saving: Floats = -self.penalties * np.expm1(-deviations * np.sqrt(self.log_variances))
        if self.metric_variances is None:
            return saving
        return np.hypot(saving, deviations * np.sqrt(self.metric_variances))


def cost_and_metric_adjustment(state: State, costs: CostEstimates | None) -> Adjustment | None:
    """Return None if nothing that has a weight is known."""
    settings, adjustment = state.settings, None
    if settings.cost_weight and costs:
        penalties = settings.cost_weight * costs.means
        adjustment = Adjustment(-penalties, penalties, costs.log_variances, None)
    for name, metric in settings.metrics.items():
        if metric.weight and (found := _metric_estimates(state, name)):
            zeros = np.zeros(len(state.arms))
            means, penalties, log_variances, variances = adjustment or (zeros, zeros, zeros, None)
            variances = metric.weight**2 * found[1] + (zeros if variances is None else variances)
            adjustment = Adjustment(means + metric.weight * found[0], penalties, log_variances, variances)
    return adjustment


def _metric_estimates(state: State, name: str) -> tuple[Floats, Floats] | None:
    """Return each arm's mean on a metric, and its variance. An arm that has not reported it is taken as typical."""
    rows = [arm.measure(name) for arm in state.arms.values()]
    if not any(rows):
        return None
    weight, total, scatter = np.array([(m.weight, m.total, m.scatter) if m else (0.0, 0.0, 0.0) for m in rows]).T
    levels = total[weight > 0] / weight[weight > 0]
    means = (total + _PRIOR_WEIGHT * levels.mean()) / (weight + _PRIOR_WEIGHT)
    noise = (scatter.sum() + levels.var()) / (np.maximum(weight - 1, 0).sum() + 1)
    return means, np.where(weight > 0, noise / (weight + _PRIOR_WEIGHT), 0.0)
