"""The pooled policy: pick the arm with the highest index, which is its expected worth plus an exploration bonus.

The bonus has the form of the finite-horizon approximations to the Gittins index (Lai, 1987): the standard error times
the square root of the log of the remaining sessions over the arm's effective sample size.
"""

from typing import ClassVar

import numpy as np

from selector.base.names import Context, context_key
from selector.model.calibration import Calibration
from selector.model.posteriors import ArmBelief
from selector.model.state import State
from selector.policies.base import Floats, WorthEstimates
from selector.policies.grid import capped, chance_of_top, normal_masses
from selector.policies.pooled.beliefs import arm_beliefs
from selector.policies.pooled.calibration import calibrate
from selector.policies.pooled.model import JointPosterior, PooledModel

_BONUS_SCALE = 1.3
_TEMPERATURE = 0.02  # in standard errors: arms whose indices are about this close share the picks
_FLOOR = 0.25  # divided by (sessions + 100), this is the probability that is spread evenly over the eligible arms


def horizon(sessions: int, arms: int) -> float:
    """Estimate how many future sessions one arm could win, assuming the bandit runs about as long again as it has.

    The squared term takes over once every arm has had plenty of time. It makes the bonus grow as fast as Lai and
    Robbins' bound asks, so that early bad luck cannot shut the best arm out for good.
    """
    return float(0.09 * (sessions + 1300) / arms**0.6 + (sessions / (30 * arms)) ** 2)


def with_floor(probabilities: Floats, count: int, sessions: int) -> Floats:
    floor = _FLOOR / (sessions + 100)
    return probabilities * (1 - floor) + floor * count / len(probabilities)


class Pooled:
    default_decay_rate: ClassVar[float] = 0.997  # it detects drops, so it can afford a long memory
    explores_by_default: ClassVar[bool] = True
    weighs_costs: ClassVar[bool] = True
    detects_drops: ClassVar[bool] = True
    seeks_best_arm: ClassVar[bool] = False
    # The index already revisits uncertain arms, so only those with a 10% probability of leading are force-explored.
    clearly_worse: ClassVar[float] = 1.28

    def __init__(self) -> None:
        self.model = PooledModel()
        self._latest: tuple[JointPosterior, list[str], WorthEstimates] | None = None  # one pick asks more than once

    def estimates(self, state: State, arms: list[str], context: Context, now: float) -> WorthEstimates:
        """Estimate each arm's worth. The upper bound is its index.

        Pending sessions reduce an arm's variance as if they were graded, so that parallel picks spread over the
        uncertain arms.
        """
        joint = self.model.joint_posterior(state, context, now)
        if self._latest is None or self._latest[0] is not joint or self._latest[1] != arms:
            self._latest = joint, arms, self._estimates(state, joint, arms)
        return self._latest[2]

    def _estimates(self, state: State, joint: JointPosterior, arms: list[str]) -> WorthEstimates:
        means, variances = joint.grades, joint.variances
        if state.pending:
            variances = 1 / (1 / variances + np.array([arm.pending for arm in state.arms.values()]) / joint.noise)
        multiplier = np.sqrt(_BONUS_SCALE * np.log1p(variances / joint.noise * horizon(state.sessions, len(arms))))
        if joint.adjustment:
            means, variances = means + joint.adjustment[0], variances + joint.adjustment[1]
        deviations = np.sqrt(variances)
        all_arms = WorthEstimates(means, deviations, means + multiplier * deviations)
        if arms == list(joint.row):
            return all_arms
        rows = np.array([joint.row[arm] for arm in arms])
        return WorthEstimates(*(figures[rows] for figures in all_arms))

    def probabilities(self, state: State, arms: list[str], context: Context, count: int, now: float) -> Floats:
        _, deviations, index = self.estimates(state, arms, context, now)
        return with_floor(_soft_top(index, _TEMPERATURE * deviations, count), count, state.sessions)

    def reason(self, state: State, arm: str, context: Context, now: float) -> str:
        joint = self.model.joint_posterior(state, context, now)
        row = joint.row[arm]
        effect = state.calibration.context_effect(context_key(context)) if state.calibration and context else 0.0
        grade, variance = joint.grades.item(row), joint.variances.item(row)
        phrase = f"it expects a grade of {min(max(grade + effect, 0.0), 1.0):.2f} ± {variance**0.5:.2f}"
        return phrase + (f", and {joint.adjustment[0][row]:+.3f} for cost and metrics" if joint.adjustment else "")

    def beliefs(self, state: State, now: float) -> dict[str, ArmBelief]:
        return arm_beliefs(state, self.model.joint_posterior(state, {}, now), now)

    def probability_of_best(self, state: State, arms: list[str], now: float) -> Floats:
        joint = self.model.joint_posterior(state, {}, now)
        rows = [joint.row[name] for name in arms]
        added_means, added_variances = joint.adjustment or (0.0, 0.0)
        return chance_of_top(
            normal_masses((joint.grades + added_means)[rows], (joint.variances + added_variances)[rows] ** 0.5)
        )

    def fit(self, state: State) -> Calibration | None:
        is_due = state.calibration is None or state.unfitted >= min(max(state.sessions // 10, 5), 100)
        return calibrate(state) if is_due else None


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
