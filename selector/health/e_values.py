"""A sequential test for a change in grades, which stays valid when checked after every session (conformal e-values).

A bet scores each grade, and pays that score divided by the mean score of its cell so far, itself included. A cell is,
for example, one arm on one kind of task. While nothing changes, a cell's grades are exchangeable, so the expected
payout is exactly 1, whatever the grades' distribution and however the mix of cells moves.

Read backward from any grade, the product of the payouts is then a conformal test martingale. By Ville's inequality, the
probability that some run ending at that grade gains a factor of exp(h) is at most exp(-h).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selector.policies.base import Floats

Indices = NDArray[np.intp]


class Bet(NamedTuple):
    """The run of grades on which some bet gained most. `gain` is the log of the factor, minus the bet's handicap."""

    gain: float
    start: int
    end: int
    bet: int


def log_gains(cells: Indices, grades: Floats, tilts: Floats) -> Floats:
    """Return each bet's log gain on each grade. Each bets that the odds of 0 against 1 have risen by exp(tilt)."""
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
    """Find the bet and the run with the highest gain. As in CUSUM, each bet restarts whenever it is behind."""
    wealth = np.zeros((len(gains), gains.shape[1] + 1))
    gains.cumsum(axis=1, out=wealth[:, 1:])
    ahead = wealth - np.minimum.accumulate(wealth, axis=1) - handicaps[:, None]
    ahead[:, :earliest_end] = -np.inf
    bet, end = divmod(int(ahead.argmax()), ahead.shape[1])
    return Bet(float(ahead[bet, end]), end - int(wealth[bet, end::-1].argmin()), end, bet)
