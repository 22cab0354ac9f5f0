"""Each arm's index, which is its expected worth plus an exploration bonus, and the probabilities that follow from it.

The bonus has the form of the finite-horizon approximations to the Gittins index (Lai, 1987): the standard error times
the square root of the log of the remaining sessions over the arm's effective sample size.
"""

from typing import NamedTuple

import numpy as np

from selector.model.state import State
from selector.policies.base import Floats, WorthEstimates
from selector.policies.grid import capped
from selector.policies.pooled.model import JointPosterior

_BONUS_SCALE = 1.7
_TEMPERATURE = 0.02  # in standard errors: arms whose indices are about this close share the picks
_SLOPE_ABOVE_ONE = 0.05  # no grade can exceed 1, so the part of an index that needs one only breaks ties
_FLOOR = 0.25  # divided by (sessions + 100), this is the probability that is spread evenly over the eligible arms


def horizon(sessions: int, arms: int) -> float:
    """Estimate how many future sessions one arm could win, assuming the bandit runs about as long again as it has.

    The second term takes over once every arm has had plenty of time, which is soon if there are few. It makes the
    bonus grow as fast as Lai and Robbins' bound asks, so that early bad luck cannot shut the best arm out for good.
    """
    return float((sessions + 2300) / (13 * arms**0.5) + (sessions / (1.5 * arms**2)) ** 1.5)


def with_floor(probabilities: Floats, count: int, sessions: int) -> Floats:
    floor = _FLOOR / (sessions + 100)
    return probabilities * (1 - floor) + floor * count / len(probabilities)


class ArmIndices(NamedTuple):
    joint: JointPosterior
    arms: list[str]
    estimates: WorthEstimates
    widths: Floats  # how close to the top an index must be to share the picks


def score_arms(state: State, joint: JointPosterior, arms: list[str]) -> ArmIndices:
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
        rows = joint.rows_of(arms)
        means, deviations, index, widths = means[rows], deviations[rows], index[rows], widths[rows]
    return ArmIndices(joint, arms, WorthEstimates(means, deviations, index), widths)


def soft_top(index: Floats, widths: Floats, count: int) -> Floats:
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
