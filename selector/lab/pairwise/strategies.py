"""Define the strategies for choosing the next pair. Each scores all unused pairs, and a seeded draw breaks ties."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from selector.lab.pairwise.model import Strengths
from selector.policies.base import Floats

Indices = NDArray[np.intp]
# A strategy takes the posterior, each pair's A and B, and each arm's number of judgments so far.
Strategy = Callable[[Strengths, Indices, Indices, Floats], Floats]


def _random(posterior: Strengths, a: Indices, b: Indices, judged: Floats) -> Floats:
    return np.zeros(len(a))


def _closest_to(target: float, posterior: Strengths, a: Indices, b: Indices, judged: Floats) -> Floats:
    """Prefer the pair whose underdog's win probability is closest to `target`.

    Pairs of the least judged arms come first, or the crowded middle of the ranking would get every judgment.
    """
    probability, _ = posterior.gaps(a, b)
    return -np.minimum(judged[a], judged[b]) - np.abs(np.minimum(probability, 1 - probability) - target)


def _informative(posterior: Strengths, a: Indices, b: Indices, judged: Floats) -> Floats:
    """Score each pair by a quantity that increases with the expected information about the strengths."""
    probability, variance = posterior.gaps(a, b)
    return probability * (1 - probability) * variance


STRATEGIES: dict[str, Strategy] = {
    "random": _random,
    "even": partial(_closest_to, 1 / 2),
    "third": partial(_closest_to, 1 / 3),
    "informative": _informative,
}
