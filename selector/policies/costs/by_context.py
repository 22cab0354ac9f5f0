"""Learns how costs depend on the context, such as a category in which one arm takes ten times as long."""

from collections import defaultdict
from functools import partial

import numpy as np

from selector.base.names import facets_of, key_of, most_common
from selector.model.arms import Arm
from selector.model.calibration import CostCalibration
from selector.model.measures import CENT, COST
from selector.model.state import State
from selector.policies.arm_table import ArmTable, Row
from selector.policies.base import Floats
from selector.policies.costs.by_arm import PRIOR_NOISE, PRIOR_NOISE_WEIGHT, CostEstimates

_MAX_VALUES = 32  # of one key; rarer values are taken to cost the usual
_CELL_VARIANCE = 0.5  # of the logarithm of an arm's cost in one context, about what the arm and the context suggest
_MIN_EXPLAINED = 0.5  # the share of the variance of log cost that a key must explain before it sways a pick
_MIN_EXPLAINED_IF_WEAK = 0.05
_RELIABLE_WEIGHT = 3.0  # the costs at which an arm's mean in one context counts half


def fit_cost_factors(
    state: State, estimates: CostEstimates, even_if_weak: bool
) -> tuple[dict[str, float], float, bool]:
    """Return the factors and the noise of the key that best explains costs, and whether the factors are weak.

    A ladder has a use for weak factors and for the noise, since whether a retry pays depends on its very price.
    """
    best, result = _MIN_EXPLAINED, (dict[str, float](), 0.0, False)
    if even_if_weak:
        best, result = _MIN_EXPLAINED_IF_WEAK, ({}, _overall_noise(state), False)
    for facets in _common_facets(state):
        table = ArmTable(len(state.arms), 4 * len(facets), partial(_row_of, facets))
        table.refresh(state)
        weights, totals, logs = _sums(table, estimates)
        between, within = _variances(weights, totals, logs)
        if (explained := between / (between + within)) > best:
            factors = _factors(weights, totals, within).tolist()
            best, result = explained, (dict(zip(facets, factors, strict=True)), within, explained <= _MIN_EXPLAINED)
    return result


def _overall_noise(state: State) -> float:
    measures = [each for arm in state.arms.values() if (each := arm.measure(COST))]
    sums = np.array([(each.weight, each.total + CENT * each.weight, each.logs) for each in measures]).reshape(-1, 3)
    return _variances(*sums.T[:, :, None])[1]


class CostsByContext:
    """Moves each arm's expected cost toward its own record in a context, for the one key that has factors."""

    def __init__(self, state: State, calibration: CostCalibration) -> None:
        self._facets = list(calibration.factors)
        self._factors = np.array(list(calibration.factors.values()))
        self._prior_weight = calibration.noise / _CELL_VARIANCE
        self._table = ArmTable(len(state.arms), 4 * len(self._facets), partial(_row_of, self._facets))

    def estimates(self, state: State, overall: CostEstimates, context: str) -> CostEstimates:
        """Estimate the costs in this context, or over the usual mix of contexts if it has no value with a factor."""
        self._table.refresh(state)
        weights, totals, _ = _sums(self._table, overall)
        # An arm that ran mostly in expensive contexts is cheaper than its mean suggests.
        mix = (weights.dot(self._factors - 1) + overall.weights + 1e-9) / (overall.weights + 1e-9)
        prior = np.outer((overall.means + CENT) / np.maximum(mix, self._factors.min()), self._factors)
        own = np.maximum(totals / np.maximum(weights, 1e-300), CENT)
        shrinkage = self._prior_weight / (self._prior_weight + weights)
        means = np.maximum(own * (prior / own) ** shrinkage - CENT, 0.0)
        variances = shrinkage * (shrinkage * overall.log_variances[:, None] + _CELL_VARIANCE)
        given = facets_of(context)
        shares = np.array([float(facet in given) for facet in self._facets])
        if not shares.any():
            shares = (weights.sum(axis=0) + 1e-9) / (weights.sum() + 1e-9 * len(shares))
        return overall._replace(
            means=means.dot(shares) * (overall.means > 0),
            log_variances=variances.dot(shares**2) * (overall.log_variances > 0),
        )


def _common_facets(state: State) -> list[list[str]]:
    """Return the key=value pairs with the most costs, for each key that has several."""
    counts: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for arm in state.arms.values():
        for facet, measure in arm.costs.facets.items():
            counts[key_of(facet)][facet] += measure.count
    return [most_common(seen, _MAX_VALUES) for _, seen in sorted(counts.items()) if len(seen) > 1]


def _row_of(facets: list[str], arm: Arm, fade: float) -> Row:
    """For each pair, return the weight, sum and sum of logs of its costs, and 1 if it has the costliest."""
    row: list[float] = []
    costliest = facets_of(arm.costs.costliest[0].context) if arm.costs.costliest else []
    for facet in facets:
        cell = arm.costs.of_facet(facet, arm.clock)
        sums = (cell.weight, cell.total + CENT * cell.weight, cell.logs) if cell else (0.0, 0.0, 0.0)
        row += *sums, float(facet in costliest)
    return tuple(row)


def _sums(table: ArmTable, overall: CostEstimates) -> tuple[Floats, Floats, Floats]:
    """Return the weights, the capped sums and the sums of logs, each by arm and value."""
    weights, totals, logs, has_costliest = (table.matrix[:, first::4] for first in range(4))
    return weights, np.maximum(totals - has_costliest * overall.excess[:, None], CENT * weights), logs


def _variances(weights: Floats, totals: Floats, logs: Floats) -> tuple[float, float]:
    """Return the variance of one arm's log cost between the values of a key, and within one value.

    Values weigh by their share of all the traffic. By the arm's own, the spread would vanish once picks follow it.
    """
    divisor, freedom = np.maximum(weights, 1e-300), np.maximum(weights - 1, 0.0)
    mean_logs = logs / divisor
    skews = np.maximum(np.log(np.maximum(totals / divisor, CENT)) - mean_logs, 0.0) * (weights > 0)
    within = (2 * float((freedom * skews).sum()) + PRIOR_NOISE * PRIOR_NOISE_WEIGHT) / (
        float(freedom.sum()) + PRIOR_NOISE_WEIGHT
    )
    importance = weights.sum(axis=0) / max(weights.sum(), 1e-300) * weights / (weights + _RELIABLE_WEIGHT)
    shares = importance / np.maximum(importance.sum(axis=1, keepdims=True), 1e-300)
    deviations = mean_logs - (shares * mean_logs).sum(axis=1, keepdims=True)
    by_chance = within * (1 - shares) / np.maximum(weights, 1.0)
    between = float((importance * (deviations**2 - by_chance)).sum() / max(importance.sum(), 1e-300))
    return max(between, 0.0), within


def _factors(weights: Floats, totals: Floats, noise: float) -> Floats:
    """Fit cost = arm × value by alternating means, and return the values' factors, which average 1."""
    traffic, prior_weight = weights.sum(axis=0), noise / _CELL_VARIANCE
    factors = np.ones(weights.shape[1])
    for _ in range(4):
        levels = (totals.sum(axis=1) + CENT * 1e-9) / (weights.dot(factors) + 1e-9)
        factors = ((totals / levels[:, None]).sum(axis=0) + prior_weight) / (traffic + prior_weight)
        factors /= factors.dot(traffic) / traffic.sum()
    return factors
