"""The pooled policy: pick the arm with the highest index, which is its expected worth plus an exploration bonus.

The bonus has the form of the finite-horizon approximations to the Gittins index (Lai, 1987): the standard error times
the square root of the log of the remaining sessions over the arm's effective sample size.
"""

from typing import ClassVar, NamedTuple

import numpy as np

from selector.base.names import Context
from selector.model.calibration import Calibration
from selector.model.posteriors import ArmBelief, PublishedHint
from selector.model.state import State
from selector.policies.base import Floats, WorthEstimates
from selector.policies.grid import capped, chance_of_top, normal_masses, normal_within
from selector.policies.pooled.beliefs import INTERVAL_WIDENING, arm_beliefs, published_hint
from selector.policies.pooled.cache import ModelCache
from selector.policies.pooled.model import JointPosterior

_BONUS_SCALE = 1.7
_TEMPERATURE = 0.02  # in standard errors: arms whose indices are about this close share the picks
_SLOPE_ABOVE_ONE = 0.05  # no grade can exceed 1, so the part of an index that needs one only breaks ties
_FLOOR = 0.25  # divided by (sessions + 100), this is the probability that is spread evenly over the eligible arms
_BUSY_SHARE = 0.1  # of the evidence


def horizon(sessions: int, arms: int) -> float:
    """Estimate how many future sessions one arm could win, assuming the bandit runs about as long again as it has.

    The second term takes over once every arm has had plenty of time, which is soon if there are few. It makes the
    bonus grow as fast as Lai and Robbins' bound asks, so that early bad luck cannot shut the best arm out for good.
    """
    return float((sessions + 2300) / (13 * arms**0.5) + (sessions / (1.5 * arms**2)) ** 1.5)


def with_floor(probabilities: Floats, count: int, sessions: int) -> Floats:
    floor = _FLOOR / (sessions + 100)
    return probabilities * (1 - floor) + floor * count / len(probabilities)


class _Scored(NamedTuple):
    joint: JointPosterior
    arms: list[str]
    estimates: WorthEstimates
    widths: Floats  # how close to the top an index must be to share the picks


class Pooled:
    default_decay_rate: ClassVar[float] = 0.997  # it detects drops, so it can afford a long memory
    explores_by_default: ClassVar[bool] = True
    weighs_costs: ClassVar[bool] = True
    uses_published_scores: ClassVar[bool] = True
    detects_drops: ClassVar[bool] = True
    seeks_best_arm: ClassVar[bool] = False
    clearly_worse: ClassVar[float] = 0.0  # the index itself tries the promising arms

    def __init__(self) -> None:
        self._models = ModelCache()
        self._latest: _Scored | None = None  # one pick asks more than once

    def estimates(self, state: State, arms: list[str], context: Context, now: float) -> WorthEstimates:
        """Estimate each arm's worth. The upper bound is its index."""
        return self._scored(state, arms, context, now).estimates

    def probabilities(self, state: State, arms: list[str], context: Context, count: int, now: float) -> Floats:
        scored = self._scored(state, arms, context, now)
        return with_floor(_soft_top(scored.estimates.upper_bounds, scored.widths, count), count, state.sessions)

    def grades_to_lead(self, state: State, arms: list[str], context: Context, now: float) -> Floats:
        joint, (means, deviations, _) = self._joint(state, context, now), self.estimates(state, arms, context, now)
        bar = np.full(len(arms), (means - deviations).max() + joint.effect)
        if joint.adjustment:
            bar -= (joint.adjustment.means + joint.adjustment.optimism(3.0))[_rows(joint, arms)]
        return bar

    def busy_facets(self, state: State) -> dict[str, float]:
        shares = self._models.model(state).calibration.shares
        return {facet: share for facet, share in shares.items() if share >= _BUSY_SHARE}

    def reason(self, state: State, arm: str, context: Context, now: float) -> str:
        joint = self._joint(state, context, now)
        row = joint.row[arm]
        grade, deviation = joint.grades.item(row) + joint.effect, INTERVAL_WIDENING * joint.variances.item(row) ** 0.5
        phrase = f"it expects a grade of {min(max(grade, 0.0), 1.0):.2f} ± {deviation:.2f}"
        return phrase + (f", and {joint.adjustment.means[row]:+.3f} for cost and metrics" if joint.adjustment else "")

    def beliefs(self, state: State, context: Context, now: float) -> dict[str, ArmBelief]:
        return arm_beliefs(state, self._joint(state, context, now), now, explain=not context)

    def published_hint(self, state: State, arm: str, now: float) -> PublishedHint | None:
        return published_hint(state, self._models, arm, now)

    def probability_of_best(self, state: State, arms: list[str], context: Context, now: float) -> Floats:
        return chance_of_top(normal_masses(*self._worth(state, arms, context, now)))

    def probability_within(self, state: State, arms: list[str], arm: str, context: Context, now: float) -> float:
        return normal_within(*self._worth(state, arms, context, now), arms.index(arm), state.settings.explore.tolerance)

    def fit(self, state: State) -> Calibration | None:
        is_missing = state.calibration is None or state.calibration.is_outdated
        is_due = is_missing or state.unfitted >= min(max(state.sessions // 10, 5), 100)
        return self._models.calibrate(state) if is_due else None

    def _joint(self, state: State, context: Context, now: float) -> JointPosterior:
        return self._models.model(state).joint_posterior(state, context, now)

    def _worth(self, state: State, arms: list[str], context: Context, now: float) -> tuple[Floats, Floats]:
        """Return the means and deviations behind every figure that says how sure the bandit is."""
        joint = self._joint(state, context, now)
        means, variances = joint.grades, INTERVAL_WIDENING**2 * joint.variances
        if joint.adjustment:
            means, variances = means + joint.adjustment.means, variances + joint.adjustment.variances
        rows = _rows(joint, arms)
        return means[rows], np.sqrt(variances[rows])

    def _scored(self, state: State, arms: list[str], context: Context, now: float) -> _Scored:
        joint = self._joint(state, context, now)
        if self._latest is None or self._latest.joint is not joint or self._latest.arms != arms:
            self._latest = _score(state, joint, arms)
        return self._latest


def _score(state: State, joint: JointPosterior, arms: list[str]) -> _Scored:
    """Compute each arm's index.

    Pending sessions reduce an arm's variance as if they were graded, so that parallel picks spread over the uncertain
    arms.
    """
    means, variances = joint.grades, joint.variances
    if state.pending:
        variances = 1 / (1 / variances + np.array([arm.pending for arm in state.arms.values()]) / joint.noise)
    multiplier = np.sqrt(_BONUS_SCALE * np.log1p(variances / joint.noise * horizon(state.sessions, len(arms))))
    ceiling: Floats | float = 1 - joint.effect
    deviations = np.sqrt(variances)
    bonus, widths = multiplier * deviations, _TEMPERATURE * deviations
    if added := joint.adjustment:
        means, deviations, optimism = (
            means + added.means,
            np.sqrt(variances + added.variances),
            added.optimism(multiplier),
        )
        bonus, ceiling = np.hypot(bonus, optimism), ceiling + added.means + optimism
    index = means + bonus
    if (is_above := index > ceiling).any():
        slopes = np.where(is_above, _SLOPE_ABOVE_ONE, 1.0)
        index, widths = ceiling + slopes * (index - ceiling), slopes * widths
    if arms != list(joint.row):
        rows = _rows(joint, arms)
        means, deviations, index, widths = means[rows], deviations[rows], index[rows], widths[rows]
    return _Scored(joint, arms, WorthEstimates(means, deviations, index), widths)


def _rows(joint: JointPosterior, arms: list[str]) -> np.typing.NDArray[np.intp]:
    return np.array([joint.row[arm] for arm in arms], dtype=np.intp)


def _soft_top(index: Floats, widths: Floats, count: int) -> Floats:
    """Return probabilities that sum to `count` and favour the highest indices, smoothed over `widths`."""
    if count == 1:
        weights: Floats = np.exp(np.maximum((index - index[index.argmax()]) / widths, -100.0))
        return weights / float(np.add.reduce(weights))
    low, high = float((index - 40 * widths).min()), float((index + 40 * widths).max())
    for _ in range(40):
        cutoff = (low + high) / 2
        probabilities = 1 / (1 + np.exp(np.clip((cutoff - index) / widths, -100, 100)))
        low, high = (cutoff, high) if probabilities.sum() > count else (low, cutoff)
    return capped(probabilities, count)
