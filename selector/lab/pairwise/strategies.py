"""Which unused pair to judge next. Each strategy scores them all, and a seeded draw settles ties."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from selector.lab.pairwise.model import Strengths
from selector.policies.base import Floats

Places = NDArray[np.intp]
Strategy = Callable[
    [Strengths, Places, Places, Floats], Floats
]  # the pairs' As and Bs, and each arm's judgments so far


def _random(belief: Strengths, a: Places, b: Places, judged: Floats) -> Floats:
    return np.zeros(len(a))


def _closest_to(odds: float, belief: Strengths, a: Places, b: Places, judged: Floats) -> Floats:
    """Among the pairs of the least judged arms, or else the crowded middle of the ranking would take every turn."""
    chance, _ = belief.gaps(a, b)
    return -np.minimum(judged[a], judged[b]) - np.abs(np.minimum(chance, 1 - chance) - odds)


def _informative(belief: Strengths, a: Places, b: Places, judged: Floats) -> Floats:
    """The information that the outcome is expected to give about the strengths rises with this."""
    chance, variance = belief.gaps(a, b)
    return chance * (1 - chance) * variance


STRATEGIES: dict[str, Strategy] = {
    "random": _random,
    "even": partial(_closest_to, 1 / 2),
    "third": partial(_closest_to, 1 / 3),
    "informative": _informative,
}
