"""Works out what a task's failures say of its difficulty, and so what they take off the next attempt's grade."""

from collections.abc import Sequence

import numpy as np

from selector.model.calibration import TaskCalibration
from selector.model.retries import Retry
from selector.policies.base import Floats
from selector.policies.ladders import difficulty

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
    spread, grades = max(difficulty.spread_of(fitted.hardness), _MIN_SPREAD), np.clip([grade], *difficulty.RATE_RANGE)
    shift = difficulty.PRIOR - difficulty_weights(after, rates, spread, fitted.repeat)
    # Under a steady judge, a hard task moves the grade far less than it moves the chance of passing.
    sway = 1 - fitted.softness
    handicap = sway * float(difficulty.curves(grades, spread)[0].dot(shift)) / difficulty.hardness_of(spread)
    fresh, tries = max(grades.item() - fitted.hardness * max(handicap, 0.0), 0.0), after.count(arm)
    return Retry(
        after=list(after),
        handicap=round(max(handicap, 0.0), 4),
        repeat_loss=round(sway * fresh * (1 - fitted.repeat**tries), 4),
        repeat_base=round(fresh * fitted.repeat ** (tries - 1), 4) if tries else 0.0,
    )
