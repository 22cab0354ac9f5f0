"""A test for a change in grades that may be looked at after every session: betting on conformal e-values.

A bet scores each grade, and pays its score over the mean score of its cell so far, itself included. A cell is, say,
one arm on one kind of task. While nothing changes, any of a cell's grades could as well have come last, so the
payout averages exactly 1, whatever the grades' distribution and however the mix of cells moves.

Read backward from any grade, the product of the payouts is then a conformal test martingale. By Ville's inequality,
the chance that some stretch ending at that grade gains a factor of exp(h) is at most exp(-h).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selector.policies.base import Floats

Indices = NDArray[np.intp]


class Bet(NamedTuple):
    """The stretch of grades on which some bet gained most. `gain` is the log of the factor, less its handicap."""

    gain: float
    start: int
    end: int
    bet: int


def log_gains(cells: Indices, grades: Floats, tilts: Floats) -> Floats:
    """What each bet gains on each grade. A bet holds that the odds of 0 against 1 have risen by exp(tilt)."""
    order = np.argsort(cells, kind="stable")
    ordered = cells[order]
    first = np.searchsorted(ordered, ordered)  # where each grade's cell begins
    scores = np.exp(-tilts[:, None] * grades[order])
    totals = scores.cumsum(axis=1)
    totals -= (totals - scores)[:, first]
    gains = np.empty_like(scores)
    gains[:, order] = np.log(scores * (np.arange(len(cells)) - first + 1) / totals)
    return gains


def best_bet(gains: Floats, handicaps: Floats, earliest_end: int = 0) -> Bet:
    """CUSUM: each bet starts again whenever it is behind."""
    wealth = np.zeros((len(gains), gains.shape[1] + 1))
    gains.cumsum(axis=1, out=wealth[:, 1:])
    ahead = wealth - np.minimum.accumulate(wealth, axis=1) - handicaps[:, None]
    ahead[:, :earliest_end] = -np.inf
    bet, end = divmod(int(ahead.argmax()), ahead.shape[1])
    return Bet(float(ahead[bet, end]), end - int(wealth[bet, end::-1].argmin()), end, bet)
