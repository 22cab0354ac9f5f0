"""Computes the probability of being the best arm by quadrature: accurate to a few decimals, repeatable, no SciPy."""

from functools import cache
from itertools import compress
from operator import ne

import numpy as np

from selector.policies.base import Floats

_MAX_POINTS = 8192
_MAX_ROW_UPDATES = 4  # rows updated one by one; beyond that it is faster to recompute them all
_MAX_TALLIES = 2**23  # numbers held at once while counting the rows above a point


@cache
def _angles(points: int) -> Floats:
    """Return ln sin and ln cos at the midpoints of an even grid of angles, where the mean grade is sin² of the angle.

    On that scale a Beta's width depends only on its sample size, so an even grid also suits means near 0 and 1.
    """
    angle = (np.arange(points) + 0.5) * (np.pi / 2 / points)
    return np.log([np.sin(angle), np.cos(angle)])


def beta_masses(posteriors: Floats, fineness: int = 1) -> Floats:
    """Return a row of probability masses for each (alpha, beta) row, on a grid fine enough for the narrowest."""
    return _masses(posteriors, _grid_size(float(posteriors.sum(axis=1).max()), fineness))


def _grid_size(most_evidence: float, fineness: int = 1) -> int:
    wanted = int(8 * fineness * most_evidence**0.5)
    return min(max(1 << wanted.bit_length(), 64 * fineness), _MAX_POINTS)


def _masses(posteriors: Floats, points: int) -> Floats:
    masses: Floats = (2.0 * posteriors - 1.0).dot(_angles(points))
    masses -= np.maximum.reduce(masses, axis=-1, keepdims=True)
    np.maximum(masses, -100.0, out=masses)  # keeps every mass above zero, and clear of slow subnormal numbers
    np.exp(masses, out=masses)
    masses /= np.add.reduce(masses, axis=-1, keepdims=True)
    return masses


class BetaRace:
    """Computes `chance_of_top(beta_masses(...))` incrementally, updating only the rows changed since the last call."""

    def __init__(self) -> None:
        self._posteriors: list[tuple[float, float]] = []
        self._below = self._hazards = np.empty((0, 0))

    def probabilities(self, posteriors: list[tuple[float, float]]) -> Floats:
        points = _grid_size(max([alpha + beta for alpha, beta in posteriors]))
        same_grid = self._below.shape == (len(posteriors), points)
        changed = list(compress(range(len(posteriors)), map(ne, posteriors, self._posteriors)))
        if same_grid and len(changed) <= _MAX_ROW_UPDATES:
            for row in changed:
                self._below[row], self._hazards[row] = _cdf_and_hazard(_masses(np.array(posteriors[row]), points))
        else:
            self._below, self._hazards = _cdf_and_hazard(_masses(np.array(posteriors), points))
        self._posteriors = posteriors
        return _probability_of_best(self._below, self._hazards)


def beta_intervals(posteriors: Floats, level: float = 0.9) -> list[tuple[float, float]]:
    """Equal-tailed credible intervals."""
    masses = beta_masses(posteriors, fineness=8)
    edges = np.linspace(0, np.pi / 2, masses.shape[1] + 1)
    tails = [(1 - level) / 2, (1 + level) / 2]
    bounds = (np.sin(np.interp(tails, np.concatenate(([0], row.cumsum())), edges)) ** 2 for row in masses)
    return [(float(low), float(high)) for low, high in bounds]


def normal_masses(means: Floats, deviations: Floats) -> Floats:
    """Return masses for normal distributions, using a logistic curve that is within 0.01 of the normal CDF."""
    lead, steps = int((means - deviations).argmax()), np.linspace(-6, 6, 64)
    wide = np.linspace(means[lead] - 6 * deviations[lead], (means + 6 * deviations).max(), 64)
    edges = np.sort(np.concatenate([wide, means[lead] + steps * deviations[lead]]))
    below = 1 / (1 + np.exp(np.clip(1.702 * (means[:, None] - edges) / deviations[:, None], -100, 100)))
    masses: Floats = np.maximum(np.diff(below, prepend=0, append=1), 1e-40)
    return masses


def chance_of_top(masses: Floats, count: int = 1) -> Floats:
    """Return each row's probability of being among the `count` highest draws. Rows are masses on one rising grid."""
    below, hazards = _cdf_and_hazard(masses)
    if count == 1:
        return _probability_of_best(below, hazards)
    return capped((masses * _few_above(below, count)).sum(axis=1), count)


def _cdf_and_hazard(masses: Floats) -> tuple[Floats, Floats]:
    """Return each row's CDF at every grid point, and its reversed hazard rate (mass divided by CDF)."""
    below = np.add.accumulate(masses, axis=-1)
    below -= 0.5 * masses
    return below, masses / below


def _probability_of_best(below: Floats, hazards: Floats) -> Floats:
    probabilities: Floats = hazards.dot(np.multiply.reduce(below))
    probabilities /= np.add.reduce(probabilities)
    return probabilities


def probability_within(masses: Floats, row: int, tolerance: float) -> float:
    """Return the probability that no other row of `beta_masses` draws more than `tolerance` above this one."""
    points = np.exp(2 * _angles(masses.shape[1])[0])
    below = [np.interp(points + tolerance, points, each.cumsum() - each / 2, right=1) for each in masses]
    return float(masses[row] @ np.delete(below, row, axis=0).prod(axis=0))


def normal_within(means: Floats, deviations: Floats, row: int, tolerance: float) -> float:
    """Return the same for normal distributions, which is the row's chance of being the best given a head start."""
    return float(chance_of_top(normal_masses(means + tolerance * (np.arange(len(means)) == row), deviations))[row])


def _few_above(below: Floats, count: int) -> Floats:
    """For each row and point, return the probability that fewer than `count` other rows draw above the point."""
    expected = (1 - below).sum(axis=0)
    result = np.tile((expected < count).astype(float), (len(below), 1))
    # The number of rows above a point is almost never further than this from its mean (Bernstein's inequality).
    margin = 8 * abs(below * (1 - below)).sum(axis=0) ** 0.5 + 20
    uncertain = np.flatnonzero(abs(expected - count) < margin)
    width = max(_MAX_TALLIES // (len(below) * count), 1)
    for start in range(0, len(uncertain), width):
        points = uncertain[start : start + width]
        result[:, points] = _few_above_exactly(below[:, points], count)
    return result


def _few_above_exactly(below: Floats, count: int) -> Floats:
    def with_row(tally: Floats, row: Floats) -> Floats:
        grown = tally * row
        grown[1:] += tally[:-1] * (1 - row)
        return grown

    none = np.zeros((count, below.shape[1]))
    none[0] = 1
    before = [none]  # before[i][n]: exactly n of the rows before i are above
    for row in below[:-1]:
        before.append(with_row(before[-1], row))
    result, after = np.empty_like(below), none
    for i in reversed(range(len(below))):
        result[i] = (before[i] * after.cumsum(axis=0)[::-1]).sum(axis=0)
        after = with_row(after, below[i])
    return result


def capped(probabilities: Floats, count: int) -> Floats:
    """Scale the probabilities so that they sum to `count` and none exceeds 1."""
    certain = np.zeros(len(probabilities), dtype=bool)
    while True:
        rest = probabilities[~certain].sum()
        scaled = np.where(certain, 1.0, probabilities * (count - certain.sum()) / rest if rest else 0.0)
        if scaled.max() <= 1:
            return scaled
        certain |= scaled > 1
