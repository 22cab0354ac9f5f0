"""Chances of being the best, by quadrature: exact to a few decimals, repeatable, and with no SciPy to import."""

from functools import cache
from itertools import compress
from operator import ne

import numpy as np

from selector.policies.base import Floats

_MOST_POINTS = 8192
_MOST_REDONE = 4  # rows, one by one; beyond that it is quicker to do all at once
_MOST_TALLIES = 2**23  # numbers held at once while counting the rows above a point


@cache
def _angles(points: int) -> Floats:
    """ln sin and ln cos at the middles of equal steps of the angle whose squared sine is the mean grade.

    In that angle a Beta's width depends only on its evidence, so equal steps suit means near 0 and 1 too.
    """
    angle = (np.arange(points) + 0.5) * (np.pi / 2 / points)
    return np.log([np.sin(angle), np.cos(angle)])


def beta_masses(posteriors: Floats, fineness: int = 1) -> Floats:
    """One row of probability masses for each (alpha, beta) row, on a grid that resolves the narrowest of them."""
    return _masses(posteriors, _points(float(posteriors.sum(axis=1).max()), fineness))


def _points(most_evidence: float, fineness: int = 1) -> int:
    wanted = int(8 * fineness * most_evidence**0.5)
    return min(max(1 << wanted.bit_length(), 64 * fineness), _MOST_POINTS)


def _masses(posteriors: Floats, points: int) -> Floats:
    masses: Floats = (2.0 * posteriors - 1.0).dot(_angles(points))
    masses -= np.maximum.reduce(masses, axis=-1, keepdims=True)
    np.maximum(masses, -100.0, out=masses)  # keeps every mass above zero, and clear of slow subnormal numbers
    np.exp(masses, out=masses)
    masses /= np.add.reduce(masses, axis=-1, keepdims=True)
    return masses


class BetaRace:
    """`chance_of_top` of `beta_masses`, for one call after another: only the rows that have changed are redone."""

    def __init__(self) -> None:
        self._posteriors: list[tuple[float, float]] = []
        self._below = self._hazards = np.empty((0, 0))

    def probabilities(self, posteriors: list[tuple[float, float]]) -> Floats:
        points = _points(max([alpha + beta for alpha, beta in posteriors]))
        same_grid = self._below.shape == (len(posteriors), points)
        changed = list(compress(range(len(posteriors)), map(ne, posteriors, self._posteriors)))
        if same_grid and len(changed) <= _MOST_REDONE:
            for row in changed:
                self._below[row], self._hazards[row] = _standing(_masses(np.array(posteriors[row]), points))
        else:
            self._below, self._hazards = _standing(_masses(np.array(posteriors), points))
        self._posteriors = posteriors
        return _chance_of_best(self._below, self._hazards)


def beta_intervals(posteriors: Floats, level: float = 0.9) -> list[tuple[float, float]]:
    """Equal-tailed credible intervals."""
    masses = beta_masses(posteriors, fineness=8)
    edges = np.linspace(0, np.pi / 2, masses.shape[1] + 1)
    tails = [(1 - level) / 2, (1 + level) / 2]
    bounds = (np.sin(np.interp(tails, np.concatenate(([0], row.cumsum())), edges)) ** 2 for row in masses)
    return [(float(low), float(high)) for low, high in bounds]


def bell_masses(means: Floats, deviations: Floats) -> Floats:
    """Masses of normal beliefs, by the logistic curve that is within 0.01 of their distribution function."""
    lead, steps = int((means - deviations).argmax()), np.linspace(-6, 6, 64)
    wide = np.linspace(means[lead] - 6 * deviations[lead], (means + 6 * deviations).max(), 64)
    edges = np.sort(np.concatenate([wide, means[lead] + steps * deviations[lead]]))
    below = 1 / (1 + np.exp(np.clip(1.702 * (means[:, None] - edges) / deviations[:, None], -100, 100)))
    masses: Floats = np.maximum(np.diff(below, prepend=0, append=1), 1e-40)
    return masses


def chance_of_top(masses: Floats, count: int = 1) -> Floats:
    """Each row's chance that its draw is among the `count` highest. Rows are masses on one rising grid."""
    below, hazards = _standing(masses)
    if count == 1:
        return _chance_of_best(below, hazards)
    return capped((masses * _few_above(below, count)).sum(axis=1), count)


def _standing(masses: Floats) -> tuple[Floats, Floats]:
    """At each point, a row's chance of drawing below it, and its mass over that chance."""
    below = np.add.accumulate(masses, axis=-1)
    below -= 0.5 * masses
    return below, masses / below


def _chance_of_best(below: Floats, hazards: Floats) -> Floats:
    probabilities: Floats = hazards.dot(np.multiply.reduce(below))
    probabilities /= np.add.reduce(probabilities)
    return probabilities


def chance_within(masses: Floats, tolerance: float) -> Floats:
    """Each row of `beta_masses`' chance that no other row draws more than `tolerance` above it."""
    points = np.exp(2 * _angles(masses.shape[1])[0])
    below = np.array([np.interp(points + tolerance, points, row.cumsum() - row / 2, right=1) for row in masses])
    probabilities: Floats = (masses / below) @ below.prod(axis=0)
    return probabilities


def lead_within(masses: Floats, shifts: Floats, tolerance: float) -> tuple[int, float]:
    """With each row of `beta_masses` moved by its shift: the one with the highest mean, and its `chance_within`."""
    points = np.exp(2 * _angles(masses.shape[1])[0])
    lead = int((masses @ points + shifts).argmax())
    bars = points + shifts[lead] + tolerance
    below = [np.interp(bars, points + s, row.cumsum() - row / 2, 0, 1) for row, s in zip(masses, shifts, strict=True)]
    return lead, float(masses[lead] @ np.delete(below, lead, axis=0).prod(axis=0))


def _few_above(below: Floats, count: int) -> Floats:
    """For each row and point, the chance that fewer than `count` of the other rows draw above the point."""
    expected = (1 - below).sum(axis=0)
    result = np.tile((expected < count).astype(float), (len(below), 1))
    # Further than this from its mean, the number of rows above is as good as never found (Bernstein's inequality).
    reach = 8 * abs(below * (1 - below)).sum(axis=0) ** 0.5 + 20
    in_doubt = np.flatnonzero(abs(expected - count) < reach)
    width = max(_MOST_TALLIES // (len(below) * count), 1)
    for start in range(0, len(in_doubt), width):
        points = in_doubt[start : start + width]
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
    """Scale to a sum of `count` with none above 1."""
    certain = np.zeros(len(probabilities), dtype=bool)
    while True:
        rest = probabilities[~certain].sum()
        scaled = np.where(certain, 1.0, probabilities * (count - certain.sum()) / rest if rest else 0.0)
        if scaled.max() <= 1:
            return scaled
        certain |= scaled > 1
