"""Computes and caches the pooled model's posterior over all arms. It depends only on the state, up to rounding."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from selector.base.names import Context, context_key, facets_of
from selector.model.arms import Arm
from selector.model.calibration import Calibration
from selector.model.evidence import Evidence
from selector.model.measures import COST
from selector.model.state import State
from selector.policies.base import Floats
from selector.policies.costs import MetricEstimates, cost_and_metric_adjustment, cost_beliefs
from selector.policies.pooled import effects

_DEVIATION_AFTER_DROP = 0.5  # the prior standard deviation around the old level, in the units of `effects.ARM`
_CONTEXT_UNCERTAINTY = 0.7  # the share of the uncertainty about an arm in one context that is worth exploring
_FACETS_KEPT = 64

_UNCALIBRATED = effects.uncalibrated()


class JointPosterior(NamedTuple):
    """The posterior of every arm, in the order of `state.arms`."""

    row: dict[str, int]
    grades: Floats  # the expected grade
    variances: Floats
    noise: Floats
    levels: Floats  # the arm's own mean grade, net of context effects
    adjustment: tuple[Floats, Floats] | None  # the mean and variance of what cost and metrics add


class _ArmStatistics:
    """Caches per-arm statistics in arrays, and recomputes only the arms whose evidence has changed."""

    def __init__(self, arms: int, columns: int, of_arm: Callable[[Arm], tuple[float, ...]]) -> None:
        self._table, self._of_arm = np.zeros((arms, columns), order="F"), of_arm
        self._seen: list[Evidence | None] = [None] * arms
        self._rows = [(0.0,) * columns] * arms
        self.arrays: tuple[Floats, ...] = tuple(self._table.T)

    def refresh(self, state: State) -> dict[int, tuple[float, ...]]:
        """Recompute the rows that have changed, and return their previous values by row number."""
        seen, changed = self._seen, {}
        for number, arm in enumerate(state.arms.values()):
            if arm.evidence is not seen[number]:
                seen[number], changed[number] = arm.evidence, self._rows[number]
                self._table[number] = self._rows[number] = self._of_arm(arm)
        return changed


def _own_statistics(calibration: Calibration, arm: Arm) -> tuple[float, float, float]:
    """Return the precision of the arm's mean grade, that mean net of context effects, and the arm's noise."""
    weight, total, _ = arm.sums()
    noise = calibration.noise_of(weight, total)
    return weight / noise, (total - arm.context_effect_sum(calibration)) / weight if weight > 1e-12 else 0.0, noise


class _Fitted(NamedTuple):
    cache_key: tuple[float, int]
    design: effects.DesignMatrix
    fit: effects.Fit
    costs: MetricEstimates | None


class _FitCache:
    """The statistics that are reused between picks, as long as the arms and the calibration stay the same."""

    def __init__(self, state: State, calibration: Calibration) -> None:
        self.names, self.calibration = list(state.arms), calibration
        self.row = {name: number for number, name in enumerate(self.names)}
        self._own = _ArmStatistics(len(self.names), 3, partial(_own_statistics, calibration))
        self.precisions, self.levels, self.noise = self._own.arrays
        self._facets: dict[str, _ArmStatistics] = {}
        self._fitted: _Fitted | None = None

    def fitted(self, state: State, fade: float) -> _Fitted:
        """Return the current fit. It is updated incrementally if only one arm changed and there are no costs.

        That is the usual case after a grade. Costs need a full fit because they change the design matrix.
        """
        cache_key, changed, last = (fade, len(state.arrivals)), self._own.refresh(state), self._fitted
        if last and last.cache_key == cache_key:
            if not changed:
                return last
            if len(changed) == 1 and fade == 1 and last.costs is None:
                [(row, was)] = changed.items()
                if COST not in state.arms[self.names[row]].measures:
                    precision = self.precisions.item(row)
                    fit = effects.refit(last.fit, last.design, row, (was[0], was[1]), precision, self.levels)
                    self._fitted = _Fitted(cache_key, last.design, fit, None)
                    return self._fitted
        costs = cost_beliefs(state)
        design = effects.design_of(state, costs.log_costs if costs else None)
        fit = effects.fit(design, self.calibration, fade * self.precisions, self.levels)
        self._fitted = _Fitted(cache_key, design, fit, costs)
        return self._fitted

    def facet_sums(self, state: State, facet: str, fade: float) -> tuple[Floats, ...]:
        """Return the weight and the sum of each arm's grades for one key=value pair."""
        if (sums := self._facets.get(facet)) is None:
            if len(self._facets) >= _FACETS_KEPT:
                self._facets.clear()
            sums = self._facets[facet] = _ArmStatistics(len(self.names), 2, methodcaller("facet_sums", facet))
        sums.refresh(state)
        return sums.arrays if fade == 1 else tuple(fade * each for each in sums.arrays)


class PooledModel:
    def __init__(self) -> None:
        self._own: _FitCache | None = None
        self._cached: tuple[object, JointPosterior] | None = None

    def joint_posterior(self, state: State, context: Context, now: float) -> JointPosterior:
        """Return the posterior for a task of average difficulty, as a context's main effect is shared by all arms."""
        fade = state.idle_fade(now)
        cache_key = state.seq, fade, context
        if self._cached is None or self._cached[0] != cache_key:
            calibration = state.calibration or _UNCALIBRATED
            if self._own is None or self._own.calibration is not calibration or self._own.names != list(state.arms):
                self._own = _FitCache(state, calibration)
            self._cached = cache_key, _compute_posterior(state, self._own, context, fade)
        return self._cached[1]


def _compute_posterior(state: State, own: _FitCache, context: Context, fade: float) -> JointPosterior:
    calibration, noise, (_, _, fit, costs) = own.calibration, own.noise, own.fitted(state, fade)
    grades, variances, usual = fit.means, fit.variances, fit.means
    for number, arm in enumerate(state.arms.values()):
        if arm.regime:
            weight, total = arm.regime.evidence(state.rounds, arm.clock)
            prior = 1 / (_DEVIATION_AFTER_DROP**2 * effects.scale(calibration.noise))
            # Interactions are still measured against its whole record.
            grades, variances = grades.copy(), variances.copy()
            variances[number] = 1 / (prior + fade * weight / noise[number])
            grades[number] = variances[number] * (prior * arm.regime.before + fade * total / noise[number])
    # Move each arm toward its own record for each key=value pair, as far as that key's interaction variance allows.
    for facet in facets_of(context_key(context)):
        if interaction := calibration.interactions.get(facet.partition("=")[0]):
            weights, totals = own.facet_sums(state, facet, fade)
            prior_weight = noise / interaction  # the weight of the arm's overall mean, in pseudo-observations
            known = weights + prior_weight
            shift = (totals - weights * (usual + calibration.effects.get(facet, 0.0))) / known
            grades, usual, shrinkage = grades + shift, usual + shift, prior_weight / known
            variances = shrinkage * (shrinkage * variances + _CONTEXT_UNCERTAINTY * interaction)
    return JointPosterior(own.row, grades, variances, noise, own.levels, cost_and_metric_adjustment(state, costs))
