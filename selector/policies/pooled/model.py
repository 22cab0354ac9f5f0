"""What the pooled model believes of every arm. It follows from the state alone, to within rounding."""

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
from selector.policies.costs import Expected, cost_beliefs, side_value
from selector.policies.pooled import effects

_AFTER_A_DROP = 0.5  # the prior spread about the old level, in the units of the other spreads
_CONTEXT_DOUBT = 0.7  # how much of the doubt about one context's own effect is worth exploring for
_FACETS_KEPT = 64

_UNCALIBRATED = effects.uncalibrated()


class JointPosterior(NamedTuple):
    """Every arm, in the order of `state.arms`."""

    row: dict[str, int]
    grades: Floats  # the expected grade
    variances: Floats
    noise: Floats
    levels: Floats  # the arm's own mean grade, net of its contexts' ease
    side: tuple[Floats, Floats] | None  # what cost and metrics add


class _Figures:
    """Some figures of each arm in arrays. Only the arms whose evidence has changed are worked out again."""

    def __init__(self, arms: int, figures: int, of_arm: Callable[[Arm], tuple[float, ...]]) -> None:
        self._table, self._of_arm = np.zeros((arms, figures), order="F"), of_arm
        self._seen: list[Evidence | None] = [None] * arms
        self._rows = [(0.0,) * figures] * arms
        self.arrays: tuple[Floats, ...] = tuple(self._table.T)

    def catch_up(self, state: State) -> dict[int, tuple[float, ...]]:
        """Gives the rows that have changed, with what they held."""
        seen, changed = self._seen, {}
        for number, arm in enumerate(state.arms.values()):
            if arm.evidence is not seen[number]:
                seen[number], changed[number] = arm.evidence, self._rows[number]
                self._table[number] = self._rows[number] = self._of_arm(arm)
        return changed


def _own_figures(calibration: Calibration, arm: Arm) -> tuple[float, float, float]:
    """The precision of its level, that level, and its noise."""
    weight, total, _ = arm.sums()
    noise = calibration.noise_of(weight, total)
    return weight / noise, (total - arm.ease(calibration)) / weight if weight > 1e-12 else 0.0, noise


class _Fitted(NamedTuple):
    moment: tuple[float, int]
    design: effects.DesignMatrix
    fit: effects.Fit
    costs: Expected | None


class _Summaries:
    """What outlasts a pick, for as long as the arms and the calibration stay the same."""

    def __init__(self, state: State, calibration: Calibration) -> None:
        self.names, self.calibration = list(state.arms), calibration
        self.row = {name: number for number, name in enumerate(self.names)}
        self._own = _Figures(len(self.names), 3, partial(_own_figures, calibration))
        self.precisions, self.levels, self.noise = self._own.arrays
        self._facets: dict[str, _Figures] = {}
        self._fitted: _Fitted | None = None

    def fitted(self, state: State, fade: float) -> _Fitted:
        """A grade mostly changes one arm, and no column of the design unless there are costs."""
        moment, changed, last = (fade, len(state.arrivals)), self._own.catch_up(state), self._fitted
        if last and last.moment == moment:
            if not changed:
                return last
            if len(changed) == 1 and fade == 1 and last.costs is None:
                [(row, was)] = changed.items()
                if COST not in state.arms[self.names[row]].measures:
                    precision = self.precisions.item(row)
                    fit = effects.refit(last.fit, last.design, row, (was[0], was[1]), precision, self.levels)
                    self._fitted = _Fitted(moment, last.design, fit, None)
                    return self._fitted
        costs = cost_beliefs(state)
        design = effects.design_of(state, costs.log_costs if costs else None)
        fit = effects.fit(design, self.calibration, fade * self.precisions, self.levels)
        self._fitted = _Fitted(moment, design, fit, costs)
        return self._fitted

    def under(self, state: State, facet: str, fade: float) -> tuple[Floats, ...]:
        """The weight and the sum of each arm's grades under one key=value."""
        if (sums := self._facets.get(facet)) is None:
            if len(self._facets) >= _FACETS_KEPT:
                self._facets.clear()
            sums = self._facets[facet] = _Figures(len(self.names), 2, methodcaller("facet_sums", facet))
        sums.catch_up(state)
        return sums.arrays if fade == 1 else tuple(fade * each for each in sums.arrays)


class PooledModel:
    def __init__(self) -> None:
        self._own: _Summaries | None = None
        self._drawn: tuple[object, JointPosterior] | None = None

    def joint_posterior(self, state: State, context: Context, now: float) -> JointPosterior:
        """Grades are those on a task of usual difficulty: a context's ease is the same for every arm."""
        fade = state.idle_fade(now)
        moment = state.seq, fade, context
        if self._drawn is None or self._drawn[0] != moment:
            calibration = state.calibration or _UNCALIBRATED
            if self._own is None or self._own.calibration is not calibration or self._own.names != list(state.arms):
                self._own = _Summaries(state, calibration)
            self._drawn = moment, _draw(state, self._own, context, fade)
        return self._drawn[1]


def _draw(state: State, own: _Summaries, context: Context, fade: float) -> JointPosterior:
    calibration, noise, (_, _, fit, costs) = own.calibration, own.noise, own.fitted(state, fade)
    grades, variances, usual = fit.means, fit.variances, fit.means
    for number, arm in enumerate(state.arms.values()):
        if arm.regime:
            weight, total = arm.regime.evidence(state.rounds, arm.clock)
            prior = 1 / (_AFTER_A_DROP**2 * effects.scale(calibration.noise))
            grades, variances = grades.copy(), variances.copy()  # its contexts are still held against its whole record
            variances[number] = 1 / (prior + fade * weight / noise[number])
            grades[number] = variances[number] * (prior * arm.regime.before + fade * total / noise[number])
    # Each arm moves toward its own record under each of the context's values, as far as that key has earned.
    for facet in facets_of(context_key(context)):
        if spread := calibration.interactions.get(facet.partition("=")[0]):
            weights, totals = own.under(state, facet, fade)
            borrowed = noise / spread  # the observations' worth of the arm's usual self
            known = weights + borrowed
            shift = (totals - weights * (usual + calibration.effects.get(facet, 0.0))) / known
            grades, usual, rest = grades + shift, usual + shift, borrowed / known
            variances = rest * (rest * variances + _CONTEXT_DOUBT * spread)
    return JointPosterior(own.row, grades, variances, noise, own.levels, side_value(state, costs))
