"""What the pooled model believes before any grade. Deviations are in units of `scale`, unless they say otherwise."""

from typing import NamedTuple

import numpy as np

from selector.model.calibration import Calibration
from selector.policies.base import Floats
from selector.policies.pooled.design import ARRIVAL, COST, HINT, MODEL_ARRIVAL, OVERALL, DesignMatrix

DEVIATIONS = {"harness": 0.23, "model": 0.26, "effort": 0.15, "arm": 0.15}
TRUST = 5 / 6  # the probability that published scores predict the user's grades

_MIN_SCALE = 0.17  # in grades: even if grades barely vary, a new arm may be quite different
_OVERALL_MEAN, _OVERALL_DEVIATION = 0.5, 0.3  # in grades
# The mean and deviation of each trend's slope. Newer and more expensive arms tend to be better.
_TRENDS = {ARRIVAL: (0.2, 0.37), MODEL_ARRIVAL: (0.2, 0.37), COST: (0.06, 0.09)}
# If the hint holds: its slope, that slope's deviation, and the share of the arms' variance that it leaves unexplained.
_HINT_SLOPE, _HINT_SLOPE_DEVIATION, _UNEXPLAINED = 0.35, 0.15, 0.12
_ABILITY_DEVIATION = 0.22  # for an arm with no published score


class Prior(NamedTuple):
    means: Floats  # of each column's effect
    variances: Floats
    own: Floats  # the variance of each arm's effect that no column explains


def scale(noise: float) -> float:
    """Return the standard deviation of one grade, or a minimum."""
    return float(max(noise**0.5, _MIN_SCALE))


def usual_variances(calibration: Calibration) -> dict[str, float]:
    """Return the prior guess at each random effect's variance. A hint that is trusted explains part of it."""
    unit = scale(calibration.noise) ** 2 * (1 - calibration.trust * (1 - _UNEXPLAINED))
    return {name: deviation**2 * unit for name, deviation in DEVIATIONS.items()}


def prior_of(design: DesignMatrix, calibration: Calibration) -> Prior:
    """Return the Gaussian prior. The hint's slope has the mean and variance of the mixture of "holds" and "is void"."""
    unit, trust = scale(calibration.noise), calibration.trust
    means, variances = np.zeros((2, design.columns.shape[1]))
    for column, (mean, deviation) in _TRENDS.items():
        means[column], variances[column] = mean * unit, (deviation * unit) ** 2
    means[OVERALL], variances[OVERALL] = _OVERALL_MEAN, _OVERALL_DEVIATION**2
    means[HINT] = trust * _HINT_SLOPE * unit
    variances[HINT] = trust * (_HINT_SLOPE_DEVIATION**2 + (1 - trust) * _HINT_SLOPE**2) * unit**2 + 1e-10
    own = np.full(len(design.columns), calibration.arm)
    for name, factor in design.factors.items():
        variances[factor.columns] = variance = getattr(calibration, name)
        own += variance * factor.lone
    if design.hint:
        own += trust * (_ABILITY_DEVIATION * unit) ** 2 * design.hint.variances
    return Prior(means, variances, own)
