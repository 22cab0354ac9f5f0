"""Computes and caches the pooled model's posterior over all arms. It depends only on the state, up to rounding."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selector.base.names import Context, context_key, facets_of, key_of
from selector.model.arms import Arm
from selector.model.calibration import Calibration
from selector.model.state import State
from selector.policies.adjustment import Adjustment, cost_and_metric_adjustment
from selector.policies.arm_table import ArmTable, Row
from selector.policies.base import Floats
from selector.policies.costs.by_arm import CostEstimates, CostsByArm, without_retry_excess
from selector.policies.costs.by_context import CostsByContext
from selector.policies.pooled import effects, priors
from selector.policies.pooled.design import design_of
from selector.policies.pooled.hints import Hint
from selector.policies.pooled.own_grades import OwnGrades, OwnGradesReader, cell_of

_DEVIATION_AFTER_DROP = 0.5  # the prior standard deviation around the old level, in units of `priors.scale`
_FACETS_KEPT = _CONTEXTS_KEPT = 64


class JointPosterior(NamedTuple):
    """The posterior of every arm in one context, in the order of `state.arms`."""

    row: dict[str, int]
    grades: Floats  # the expected grade, without `effect`
    variances: Floats
    noise: Floats
    levels: Floats  # the arm's own mean grade, net of context effects
    effect: float  # what the context adds to every arm's grade
    adjustment: Adjustment | None
    has_hint: bool

    def rows_of(self, arms: list[str]) -> NDArray[np.intp]:
        return np.array([self.row[arm] for arm in arms], dtype=np.intp)


class PooledModel:
    """The model under one calibration. It is valid while the state has the same settings and arrivals."""

    def __init__(self, state: State, calibration: Calibration, hint: Hint | None) -> None:
        self.calibration, self._row = calibration, {name: number for number, name in enumerate(state.arms)}
        design = design_of(state, calibration, hint)
        self._columns, self._prior = design.columns, priors.prior_of(design, calibration)
        self._table = ArmTable(len(self._row), len(OwnGrades._fields), OwnGradesReader(calibration))
        self._own = dict(zip(OwnGrades._fields, self._table.columns, strict=True))
        self._main_key = calibration.main_key
        self._facets: dict[str, ArmTable] = {}
        self._costs = CostsByArm(state, calibration.costs.guesses)
        self._context_costs = CostsByContext(state, calibration.costs) if calibration.costs.factors else None
        self._fit: effects.Fit | None = None
        self._posteriors: dict[str, JointPosterior] = {}  # by context
        self._version: object = None

    def joint_posterior(self, state: State, context: Context, now: float) -> JointPosterior:
        """Return the posterior in this context. A key that it lacks is taken at the usual mix of its values."""
        fade, key = state.idle_fade(now), context_key(context)
        # A pick changes no evidence unless time decays it, so a burst of picks shares its posteriors.
        version = state.seq if state.settings.decay.scope == "time" else state.seq - state.picks, fade
        if version != self._version or len(self._posteriors) > _CONTEXTS_KEPT:
            self._version, self._posteriors = version, {}
        if key not in self._posteriors:
            self._posteriors[key] = self._compute(state, key, fade)
        return self._posteriors[key]

    def task_costs(self, state: State, context: Context) -> tuple[CostEstimates | None, float]:
        """Return what a first attempt costs in this context, and the variance of the logarithm of one such cost."""
        return self._cost_estimates(state, context_key(context), True), self.calibration.costs.noise

    def _compute(self, state: State, context: str, fade: float) -> JointPosterior:
        fit, own, calibration = self._fitted(state, fade), self._own, self.calibration
        grades, variances = fit.means, fit.variances
        if self._main_key:
            share = own["pooled_share"]
            grades, variances = share * grades + own["mix_shift"], share * share * variances + own["mix_variance"]
        usual = grades
        facets = [facet for facet in facets_of(context) if key_of(facet) in calibration.interactions]
        # The main key's value replaces the usual mix, and each other key then shifts the result.
        for facet in sorted(facets, key=lambda facet: key_of(facet) != self._main_key):
            interaction = calibration.interactions[key := key_of(facet)]
            sizes, means = self._facet_columns(state, facet, fade)
            shrinkage = own["noise"] / (own["noise"] + interaction * sizes)
            if key == self._main_key:
                means = means - own["other_effects"]
                grades = means + shrinkage * (fit.means - means)
                variances = shrinkage * (shrinkage * fit.variances + interaction)
            else:
                grades = grades + (1 - shrinkage) * (means - own["main_effects"] - own["plain_level"])
                variances = variances + shrinkage * interaction
        grades, variances = self._after_drops(state, fade, usual, grades, variances)
        effect, adjustment = calibration.context_effect(context), self._adjustment(state, context)
        noise, levels = own["noise"], own["plain_level"]
        return JointPosterior(self._row, grades, variances, noise, levels, effect, adjustment, calibration.trust > 0)

    def _fitted(self, state: State, fade: float) -> effects.Fit:
        """Return the current fit. It is updated incrementally if only one arm changed, as is usual after a grade."""
        changed, precisions, levels = self._table.refresh(state, fade), self._own["precision"], self._own["level"]
        if self._fit is None or len(changed) > 1:
            self._fit = effects.fit(self._columns, self._prior, precisions, levels)
        elif changed:
            [(row, was)] = changed.items()
            self._fit = effects.refit(self._fit, self._columns, row, (was[0], was[1]), precisions.item(row), levels)
        return self._fit

    def _facet_columns(self, state: State, facet: str, fade: float) -> tuple[Floats, ...]:
        if (table := self._facets.get(facet)) is None:
            if len(self._facets) >= _FACETS_KEPT:
                self._facets.clear()
            table = self._facets[facet] = ArmTable(len(self._row), 2, partial(_facet_row, self.calibration, facet))
        table.refresh(state, fade)
        return table.columns

    def _after_drops(
        self, state: State, fade: float, usual: Floats, grades: Floats, variances: Floats
    ) -> tuple[Floats, Floats]:
        """Judge each arm that has dropped by its grades since. Its strong and weak contexts stay as they were."""
        for number, arm in enumerate(state.arms.values()):
            if arm.regime:
                weight, total = arm.regime.evidence(state.rounds, arm.clock)
                prior = 1 / (_DEVIATION_AFTER_DROP * priors.scale(self.calibration.noise)) ** 2
                # The arm's own noise would count the drop itself as scatter.
                precision = fade / self.calibration.noise_of(arm.evidence.weight, arm.evidence.successes)
                grades, variances = grades.copy(), variances.copy()
                variances[number] = 1 / (prior + precision * weight)
                grades[number] += variances[number] * (prior * arm.regime.before + precision * total) - usual[number]
        return grades, variances

    def _adjustment(self, state: State, context: str) -> Adjustment | None:
        if not (state.settings.cost_weight or state.settings.metrics):
            return None
        by_context = not self.calibration.costs.are_factors_weak
        costs = self._cost_estimates(state, context, by_context) if state.settings.cost_weight else None
        return cost_and_metric_adjustment(state, costs)

    def _cost_estimates(self, state: State, context: str, by_context: bool) -> CostEstimates | None:
        costs = self._costs.estimates(state)
        if costs and by_context and self._context_costs:
            costs = self._context_costs.estimates(state, costs, context)
        if costs and state.tasks:
            costs = without_retry_excess(state, costs, self.calibration.tasks.cost_slope)
        return costs


def _facet_row(calibration: Calibration, facet: str, arm: Arm, fade: float) -> Row:
    """Return the sample size of the arm's grades for one key=value pair, and their mean net of its effect."""
    if facet in arm.facets:
        weight, total, size = cell_of(calibration, arm, facet, fade)
        if weight > 1e-15:
            return size, total / weight - calibration.effects.get(facet, 0.0)
    return 0.0, 0.0
