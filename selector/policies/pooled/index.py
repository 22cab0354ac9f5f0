"""Each arm's index, which is its expected worth plus an exploration bonus.

The bonus has the form of the finite-horizon approximations to the Gittins index (Lai, 1987): the standard error times
the square root of the log of the remaining sessions over the arm's effective sample size.
"""

from typing import NamedTuple

import numpy as np

from selector.model.state import State
from selector.policies.base import Floats, TaskBeliefs, WorthEstimates
from selector.policies.costs.by_arm import CostEstimates
from selector.policies.pooled.beliefs import INTERVAL_WIDENING
from selector.policies.pooled.model import JointPosterior

_BONUS_SCALE = 1.7
_TEMPERATURE = 0.02  # in standard errors: arms whose indices are about this close share the picks
_LADDER_TEMPERATURE = 0.004  # later rungs make up for part of an error in the first, so ladders differ less than arms
_SLOPE_ABOVE_ONE = 0.05  # no grade can exceed 1, so the part of an index that needs one only breaks ties


def horizon(sessions: int, arms: int) -> float:
    """Estimate how many future sessions one arm could win, assuming the bandit runs about as long again as it has.

    The second term takes over once every arm has had plenty of time, which is soon if there are few. It makes the
    bonus grow as fast as Lai and Robbins' bound asks, so that early bad luck cannot shut the best arm out for good.
    """
    return float((sessions + 2300) / (13 * arms**0.5) + (sessions / (1.5 * arms**2)) ** 1.5)


class ArmIndices(NamedTuple):
    joint: JointPosterior
    arms: list[str]
    estimates: WorthEstimates
    widths: Floats  # how close to the top an index must be to share the picks


def score_arms(state: State, joint: JointPosterior, arms: list[str]) -> ArmIndices:
    """Compute each arm's index."""
    means, (variances, multiplier) = joint.grades, _uncertainty(state, joint, len(arms))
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
        rows = joint.rows_of(arms)
        means, deviations, index, widths = means[rows], deviations[rows], index[rows], widths[rows]
    return ArmIndices(joint, arms, WorthEstimates(means, deviations, index), widths)


def beliefs_for_task(state: State, joint: JointPosterior, costs: CostEstimates | None, noise: float) -> TaskBeliefs:
    """Return each arm's expected grade and cost, and their bonuses. `noise` is that of the log of a cost."""
    variances, multiplier = _uncertainty(state, joint, len(state.settings.arms))
    grades, deviations, added = joint.grades + joint.effect, np.sqrt(variances), joint.adjustment
    cost_bonuses = 0.0 if costs is None else multiplier * np.sqrt(costs.log_variances)
    extras, widths = added.means + added.penalties if added else 0.0, _LADDER_TEMPERATURE * deviations
    errors = INTERVAL_WIDENING * np.sqrt(joint.variances)
    return TaskBeliefs(
        grades, errors, multiplier * deviations, costs and costs.means, cost_bonuses, noise, extras, widths
    )


def _uncertainty(state: State, joint: JointPosterior, arms: int) -> tuple[Floats, Floats]:
    """Return the variance of each arm's mean, and its bonus in standard errors.

    Pending sessions reduce an arm's variance as if they were graded, so that parallel picks spread over the uncertain
    arms.
    """
    variances = joint.variances
    if state.pending:
        variances = 1 / (1 / variances + np.array([arm.pending for arm in state.arms.values()]) / joint.noise)
    return variances, np.sqrt(_BONUS_SCALE * np.log1p(variances / joint.noise * horizon(state.sessions, arms)))
