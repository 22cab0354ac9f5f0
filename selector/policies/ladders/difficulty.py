"""The item-response model: an arm solves a task with probability logistic(ability − spread × difficulty).

A task's difficulty is a standard normal variable, which is summed over a grid. Failures make the hard end likelier.
"""

import math
from functools import lru_cache

import numpy as np

from selector.policies.base import Floats

_DIFFICULTIES = np.linspace(-3.0, 3.0, 17)
PRIOR = np.exp(-(_DIFFICULTIES**2) / 2) / np.exp(-(_DIFFICULTIES**2) / 2).sum()

RATE_RANGE = 0.01, 0.99  # no arm is taken to be sure to fail or to pass
USUAL_SPREAD = 3.0  # in logits, as on public benchmarks of coding agents
_SPREADS = np.linspace(0.0, 7.0, 71)
_ABILITIES = np.linspace(-30.0, 30.0, 241)
_TYPICAL_RATE = 0.6


def logistic(logits: Floats) -> Floats:
    result: Floats = 0.5 + 0.5 * np.tanh(logits / 2)
    return result


def logit(rates: Floats) -> Floats:
    result: Floats = np.log(rates / (1 - rates))
    return result


def curves(rates: Floats, spread: float) -> Floats:
    """Return the probability of success by arm and difficulty, for arms with these rates over all tasks."""
    abilities = np.interp(rates, _overall_rates(spread), _ABILITIES)
    return logistic(abilities[:, None] - spread * _DIFFICULTIES)


@lru_cache(maxsize=128)
def _overall_rates(spread: float) -> Floats:
    result: Floats = logistic(_ABILITIES[:, None] - spread * _DIFFICULTIES).dot(PRIOR)
    return result


def hardness_of(spread: float) -> float:
    """Return what a failure takes off the next arm's chance, as a multiple of what it does at the usual spread."""
    return float(np.interp(spread, _SPREADS, _hardnesses()))


def spread_of(hardness: float) -> float:
    """Invert `hardness_of`, to one decimal so that few tables are needed."""
    return round(float(np.interp(hardness, _hardnesses(), _SPREADS)), 1)


@lru_cache(maxsize=1)
def _hardnesses() -> Floats:
    variances = []
    for spread in _SPREADS.tolist():
        [curve] = curves(np.array([_TYPICAL_RATE]), spread)
        variances.append(PRIOR.dot((curve - PRIOR.dot(curve)) ** 2))
    result: Floats = np.array(variances) / np.interp(USUAL_SPREAD, _SPREADS, variances)
    return result


def solve_rates(grades: Floats, passing_grade: float, softness: float) -> Floats:
    """Return how often arms with these mean grades reach the passing grade.

    `softness` is 0 for pass-or-fail grades, whose mean is that rate, and 1 for a judge that always gives an arm the
    same grade. In between, a grade is taken to be the logistic of a normal variable.
    """
    if softness <= 0:
        return grades
    scatter = max(math.cos(math.pi / 2 * softness), 0.01)
    bar = logit(np.clip([passing_grade], *RATE_RANGE)) * math.sqrt(1 - scatter)
    return logistic((logit(grades) - bar) / math.sqrt(scatter))
