"""Estimates each arm's cost per session, and its mean on each other metric."""

from typing import NamedTuple

import numpy as np

from selector.model.measures import CENT, COST
from selector.model.state import State
from selector.policies.base import Floats

_PRIOR_WEIGHT = 0.3  # pseudo-observations of the typical arm's value
_PLAIN_MEAN_SESSIONS = 200.0  # the sample size at which the plain mean and the log-based estimate weigh the same
_RELATIVE_VARIANCE = 0.2  # the squared relative error of one session's cost that is worth exploring for


class MetricEstimates(NamedTuple):
    """Estimates of one quantity for every arm, in the order of `state.arms`."""

    means: Floats
    variances: Floats
    known: Floats  # the effective number of reports
    log_costs: Floats  # on a log scale, relative to the typical arm


def _measure_sums(state: State, name: str) -> Floats | None:
    rows = [arm.measures and arm.measure(name) for arm in state.arms.values()]
    if not any(rows):
        return None
    return np.array([(m.weight, m.total, m.scatter, m.logs) if m else (0.0, 0.0, 0.0, 0.0) for m in rows]).T


def cost_beliefs(state: State) -> MetricEstimates | None:
    """Estimate each arm's cost, or return None if none was reported. A prepaid arm's expected cost is always zero.

    Costs have a long tail, so the plain mean of a few is unreliable. The estimate therefore starts from the arm's mean
    log cost, corrected by the gap between the log of the mean and the mean log across all arms.
    """
    if (sums := _measure_sums(state, COST)) is None:
        return None
    weight, total, _, logs = sums
    known, divisor = weight > 0, np.maximum(weight, 1e-300)
    plain = np.maximum(total / divisor, 0) + CENT
    plain_log, freedom = np.log(plain), np.maximum(weight - 1, 0)
    typical = plain_log[known].mean()
    skew = freedom @ (plain_log - logs / divisor) / (freedom.sum() + 3)
    own = weight / (weight + _PRIOR_WEIGHT)
    by_mean, by_log = (np.exp(typical + own * (level - typical)) for level in (plain_log, logs / divisor + skew))
    means = by_log + weight / (weight + _PLAIN_MEAN_SESSIONS) * (by_mean - by_log) - CENT
    variances = _RELATIVE_VARIANCE * means**2 / (weight + _PRIOR_WEIGHT)
    # An arm that runs but never reports a cost is not free, and exploring it will not reveal its cost.
    never_reports = ~known & np.array([arm.evidence.grades > 0 for arm in state.arms.values()])
    means[never_reports], variances[never_reports] = plain[known].mean() - CENT, 0.0
    if state.settings.has_prepaid_pools:
        prepaid = np.array([state.settings.is_prepaid(arm) for arm in state.arms])
        means[prepaid] = variances[prepaid] = 0.0
    return MetricEstimates(np.maximum(means, 0), variances, weight, 0.5 * (plain_log - typical) * weight / (weight + 1))


def metric_beliefs(state: State, name: str) -> MetricEstimates | None:
    """Estimate each arm's mean on a metric. An arm that has not reported it is assumed to be typical."""
    if (sums := _measure_sums(state, name)) is None:
        return None
    weight, total, scatter, _ = sums
    levels = total[weight > 0] / weight[weight > 0]
    means = (total + _PRIOR_WEIGHT * levels.mean()) / (weight + _PRIOR_WEIGHT)
    noise = (scatter.sum() + levels.var()) / (np.maximum(weight - 1, 0).sum() + 1)
    return MetricEstimates(
        means, np.where(weight > 0, noise / (weight + _PRIOR_WEIGHT), 0.0), weight, np.zeros(len(weight))
    )


def cost_and_metric_adjustment(state: State, costs: MetricEstimates | None) -> tuple[Floats, Floats] | None:
    """Return what the weighted cost and metrics add to each arm's grade, and the variance of that adjustment."""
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
