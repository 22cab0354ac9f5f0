"""Turns indices into probabilities that favour the highest, and are never exactly zero."""

import numpy as np

from selector.policies.base import Floats
from selector.policies.grid import capped

_FLOOR = 0.25  # divided by (sessions + 100), this is the probability that is spread evenly over the eligible arms


def with_floor(probabilities: Floats, count: int, sessions: int) -> Floats:
    floor = _FLOOR / (sessions + 100)
    return probabilities * (1 - floor) + floor * count / len(probabilities)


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
