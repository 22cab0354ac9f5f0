"""Works out what a task's failures say of its difficulty, and so what they take off the next attempt's grade."""

from collections.abc import Sequence

import numpy as np

from selector.model.calibration import TaskCalibration
from selector.model.retries import Retry
from selector.policies.base import Floats
from selector.policies.ladders import difficulty

_STEP = 0.01  # for the slope
_MIN_NOISE = 0.08  # the model is least right where it is surest
_MIN_SPREAD = 1.0  # a handicap is recorded even while failures seem unrelated, so that this can be revised


def difficulty_weights(after: Sequence[str], rates: Floats, spread: float, repeat: float) -> Floats:
    """Return the distribution of a task's difficulty, once these arms, with these rates, have failed it in turn."""
    weights = difficulty.PRIOR
    for number, curve in enumerate(difficulty.curves(rates, spread) if after else ()):
        weights = weights * (1 - curve * repeat ** after[:number].count(after[number]))
    result: Floats = weights / weights.sum()
    return result


def retry_of(arm: str, grade: float, after: Sequence[str], rates: Floats, fitted: TaskCalibration) -> Retry:
    """Describe a retry by an arm whose first attempts get this grade. `rates` are those of the arms in `after`."""
    spread, usual = max(difficulty.spread_of(fitted.hardness), _MIN_SPREAD), min(max(grade, 2 * _STEP), 1 - 2 * _STEP)
    curves = difficulty.curves(np.array([usual - _STEP, usual, usual + _STEP]), spread)
    below, chance, above = curves.dot(difficulty_weights(after, rates, spread, fitted.repeat)).tolist()
    # Under a steady judge, a hard task moves the grade far less than it moves the chance of passing.
    sway, tries = 1 - fitted.softness, after.count(arm)
    handicap = sway * max(float(curves[1].dot(difficulty.PRIOR)) - chance, 0.0) / difficulty.hardness_of(spread)
    fresh, discount = max(usual - fitted.hardness * handicap, 0.0), fitted.repeat**tries
    slope = min(max(1 + sway * (discount * (above - below) / (2 * _STEP) - 1), 0.1), 3.0)
    noise, usual_noise = (max(each * (1 - each), _MIN_NOISE) for each in (discount * chance, usual))
    return Retry(
        after=list(after),
        handicap=round(handicap, 4),
        usual=round(usual, 4),
        slope=round(slope, 4),
        information=round(min(slope**2 * (usual_noise / noise) ** sway, 4.0), 4),
        repeat_loss=round(sway * fresh * (1 - discount), 4),
        repeat_base=round(fresh * fitted.repeat ** (tries - 1), 4) if tries else 0.0,
    )
