"""Pick the arm with the highest index: its expected worth, plus what learning more about it could be worth.

The bonus has the form of the finite-horizon approximations to the Gittins index (Lai, 1987): standard errors times
the root of a logarithm of the sessions to come over those that the arm's evidence is worth.
"""

from typing import ClassVar

import numpy as np

from selector.base.names import Context, context_key
from selector.model.calibration import Calibration
from selector.model.posteriors import ArmBelief
from selector.model.state import State
from selector.policies.base import Floats, WorthEstimates
from selector.policies.grid import bell_masses, capped, chance_of_top
from selector.policies.pooled.beliefs import arm_beliefs
from selector.policies.pooled.calibration import calibrate
from selector.policies.pooled.model import JointPosterior, PooledModel

_BOLDNESS = 1.3
_SOFTNESS = 0.02  # in standard errors: arms whose indices are about this close share the picks
_FLOOR = 0.25  # over (sessions + 100): the chance that is spread evenly over all eligible arms


def horizon(sessions: int, arms: int) -> float:
    """The sessions to come that one arm could win. A bandit is expected to last about as long again as it has.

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
    # Its index already returns to doubtful arms, so forcing is kept for those with one chance in ten of leading.
    clearly_worse: ClassVar[float] = 1.28

    def __init__(self) -> None:
        self.model = PooledModel()
        self._latest: tuple[JointPosterior, list[str], WorthEstimates] | None = None  # one pick asks more than once

    def estimates(self, state: State, arms: list[str], context: Context, now: float) -> WorthEstimates:
        """Pending sessions count as evidence on its way, so that parallel starts spread over the doubtful arms."""
        joint_posterior = self.model.joint_posterior(state, context, now)
        if self._latest is None or self._latest[0] is not joint_posterior or self._latest[1] != arms:
            self._latest = joint_posterior, arms, self._estimates(state, joint_posterior, arms)
        return self._latest[2]

    def _estimates(self, state: State, joint_posterior: JointPosterior, arms: list[str]) -> WorthEstimates:
        means, variances = joint_posterior.grades, joint_posterior.variances
        if state.pending:
            variances = 1 / (
                1 / variances + np.array([arm.pending for arm in state.arms.values()]) / joint_posterior.noise
            )
        boldness = np.sqrt(_BOLDNESS * np.log1p(variances / joint_posterior.noise * horizon(state.sessions, len(arms))))
        if joint_posterior.side:
            means, variances = means + joint_posterior.side[0], variances + joint_posterior.side[1]
        deviations = np.sqrt(variances)
        every = WorthEstimates(means, deviations, means + boldness * deviations)
        if arms == list(joint_posterior.row):
            return every
        rows = np.array([joint_posterior.row[arm] for arm in arms])
        return WorthEstimates(*(figures[rows] for figures in every))

    def probabilities(self, state: State, arms: list[str], context: Context, count: int, now: float) -> Floats:
        _, deviations, index = self.estimates(state, arms, context, now)
        return with_floor(_soft_top(index, _SOFTNESS * deviations, count), count, state.sessions)

    def reason(self, state: State, arm: str, context: Context, now: float) -> str:
        joint_posterior = self.model.joint_posterior(state, context, now)
        row = joint_posterior.row[arm]
        ease = state.calibration.ease(context_key(context)) if state.calibration and context else 0.0
        grade, variance = joint_posterior.grades.item(row), joint_posterior.variances.item(row)
        said = f"it expects a grade of {min(max(grade + ease, 0.0), 1.0):.2f} ± {variance**0.5:.2f}"
        return said + (
            f", and {joint_posterior.side[0][row]:+.3f} for cost and metrics" if joint_posterior.side else ""
        )

    def beliefs(self, state: State, now: float) -> dict[str, ArmBelief]:
        return arm_beliefs(state, self.model.joint_posterior(state, {}, now), now)

    def chance_of_best(self, state: State, arms: list[str], now: float) -> Floats:
        joint = self.model.joint_posterior(state, {}, now)
        rows = [joint.row[name] for name in arms]
        side_means, side_variances = joint.side or (0.0, 0.0)
        return chance_of_top(
            bell_masses((joint.grades + side_means)[rows], (joint.variances + side_variances)[rows] ** 0.5)
        )

    def fit(self, state: State) -> Calibration | None:
        is_due = state.calibration is None or state.unfitted >= min(max(state.sessions // 10, 5), 100)
        return calibrate(state) if is_due else None


def _soft_top(index: Floats, widths: Floats, count: int) -> Floats:
    if count == 1:
        weights: Floats = np.exp(np.maximum((index - index[index.argmax()]) / widths, -100.0))
        return weights / float(np.add.reduce(weights))
    low, high = float((index - 40 * widths).min()), float((index + 40 * widths).max())
    for _ in range(40):
        bar = (low + high) / 2
        probabilities = 1 / (1 + np.exp(np.clip((bar - index) / widths, -100, 100)))
        low, high = (bar, high) if probabilities.sum() > count else (low, bar)
    return capped(probabilities, count)
