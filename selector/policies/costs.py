"""What a session of each arm is expected to cost, and to score on each further metric."""

from typing import NamedTuple

import numpy as np

from selector.model.measures import CENT, COST
from selector.model.state import State
from selector.policies.base import Floats

_BORROWED = 0.3  # sessions' worth of the other arms' typical figure
_SKEWED_FOR = 200.0  # sessions over which an arm's plain mean takes over from its mean logarithm
_VARIATION = 0.2  # the squared relative error of one session's cost that is worth exploring for


class Expected(NamedTuple):
    """For every arm, in the order of `state.arms`."""

    means: Floats
    variances: Floats
    known: Floats  # sessions' worth of reports
    log_costs: Floats  # on a log scale, against the typical arm


def _sums(state: State, name: str) -> Floats | None:
    rows = [arm.measures and arm.measure(name) for arm in state.arms.values()]
    if not any(rows):
        return None
    return np.array([(m.weight, m.total, m.scatter, m.logs) if m else (0.0, 0.0, 0.0, 0.0) for m in rows]).T


def cost_beliefs(state: State) -> Expected | None:
    """None until some cost has been reported. A prepaid arm is expected to cost nothing, whatever it reports.

    Costs have a long tail, which makes the plain mean of a few of them wild. So at first an arm's mean logarithm is
    used, raised by the gap between the two that all the arms show.
    """
    if (sums := _sums(state, COST)) is None:
        return None
    weight, total, _, logs = sums
    known, divisor = weight > 0, np.maximum(weight, 1e-300)
    plain = np.maximum(total / divisor, 0) + CENT
    plain_log, freedom = np.log(plain), np.maximum(weight - 1, 0)
    typical = plain_log[known].mean()
    skew = freedom @ (plain_log - logs / divisor) / (freedom.sum() + 3)
    own = weight / (weight + _BORROWED)
    by_mean, by_log = (np.exp(typical + own * (level - typical)) for level in (plain_log, logs / divisor + skew))
    means = by_log + weight / (weight + _SKEWED_FOR) * (by_mean - by_log) - CENT
    variances = _VARIATION * means**2 / (weight + _BORROWED)
    # An arm that runs and never reports is not free, and running it more will not tell what it costs.
    silent = ~known & np.array([arm.evidence.grades > 0 for arm in state.arms.values()])
    means[silent], variances[silent] = plain[known].mean() - CENT, 0.0
    if state.settings.prepays:
        prepaid = np.array([state.settings.is_prepaid(arm) for arm in state.arms])
        means[prepaid] = variances[prepaid] = 0.0
    return Expected(np.maximum(means, 0), variances, weight, 0.5 * (plain_log - typical) * weight / (weight + 1))


def metric_beliefs(state: State, name: str) -> Expected | None:
    """An arm that has not reported the metric is taken for a typical one."""
    if (sums := _sums(state, name)) is None:
        return None
    weight, total, scatter, _ = sums
    levels = total[weight > 0] / weight[weight > 0]
    means = (total + _BORROWED * levels.mean()) / (weight + _BORROWED)
    noise = (scatter.sum() + levels.var()) / (np.maximum(weight - 1, 0).sum() + 1)
    return Expected(means, np.where(weight > 0, noise / (weight + _BORROWED), 0.0), weight, np.zeros(len(weight)))


def side_value(state: State, costs: Expected | None) -> tuple[Floats, Floats] | None:
    """What the weighted cost and metrics add to each arm's grade, and the variance of that."""
    settings = state.settings
    if not (settings.cost_weight or settings.metrics):
        return None
    terms = [(-settings.cost_weight, costs)]
    terms += [
        (metric.weight, metric_beliefs(state, name)) for name, metric in settings.metrics.items() if metric.weight
    ]
    counted = [(weight * found.means, weight**2 * found.variances) for weight, found in terms if weight and found]
    if not counted:
        return None
    means, variances = np.sum(counted, axis=0)
    return means, variances
