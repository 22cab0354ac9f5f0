"""Searches for the best ladder that starts with each arm. Worth is in solved tasks."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selector.policies.base import Floats

Rows = NDArray[np.intp]

LOOKAHEAD = 3  # rungs; a longer ladder is planned this far ahead at each attempt
_SHORTLIST = 12  # the arms that are considered for the later rungs


class Prospects(NamedTuple):
    """What an attempt by each arm would bring."""

    curves: Floats  # the probability of solving the task, by arm and difficulty
    penalties: Floats  # the worth that the attempt uses up
    dollars: Floats

    def gains(self, weights: Floats) -> Floats:
        """Return each attempt's chance less its price, given the distribution of the task's difficulty."""
        gains: Floats = self.curves.dot(weights) - self.penalties
        return gains

    def take(self, rows: Rows) -> "Prospects":
        return Prospects(self.curves[rows], self.penalties[rows], self.dollars[rows])


class Rules(NamedTuple):
    rungs: int
    repeat: float  # the factor on an arm's chance for each time that it has failed the task
    caught: float  # the share of failures that are seen at once, so that the ladder goes on
    cost_growth: float  # how much more a retry costs than the next attempt would
    dollars: float = math.inf  # what is left for the task


class Ladders(NamedTuple):
    """For each first arm: the best ladder's worth, and the row of its second arm, or -1 if it stops."""

    worths: Floats
    seconds: Rows


def best_ladders(weights: Floats, prospects: Prospects, rules: Rules) -> Ladders:
    """`weights` is the distribution of the task's difficulty."""
    worths = prospects.gains(weights)
    if rules.rungs == 1:
        return Ladders(worths, np.full(len(worths), -1))
    rows = _shortlist(weights, prospects, rules)
    curves, penalties, dollars = prospects.take(rows)
    penalties, dollars = rules.cost_growth * penalties, rules.cost_growth * dollars
    again = np.where(np.arange(len(worths))[:, None] == rows, rules.repeat, 1.0)  # by first and later arm
    reach = rules.caught * weights * (1 - prospects.curves)
    gains = again * reach.dot(curves.T) - reach.sum(axis=1)[:, None] * penalties
    left = rules.dollars - prospects.dollars[:, None] - dollars
    if rules.rungs > 2:
        reach = rules.caught * reach[:, None, :] * (1 - again[:, :, None] * curves)
        factors = again[:, None, :] * (1 - (1 - rules.repeat) * np.eye(len(rows)))
        thirds = factors * (reach @ curves.T) - reach.sum(axis=2)[:, :, None] * penalties
        if rules.dollars < math.inf:
            thirds *= left[:, :, None] >= dollars
        gains += np.maximum(thirds.max(axis=2), 0.0)
    gains *= left >= 0
    best = gains.max(axis=1)
    return Ladders(worths + np.maximum(best, 0.0), np.where(best > 0, rows[gains.argmax(axis=1)], -1))


def _shortlist(weights: Floats, prospects: Prospects, rules: Rules) -> Rows:
    """Return the arms that would do best on a failed task: half as the last resort, and half as the step before it."""
    curves, penalties = prospects.curves, rules.cost_growth * prospects.penalties
    if len(penalties) <= _SHORTLIST:
        return np.arange(len(penalties))
    failed = weights * (1 - curves[(curves.dot(weights) - penalties).argmax()]) + 1e-12
    failed /= failed.sum()
    as_last = np.where(prospects.dollars > rules.dollars, -np.inf, curves.dot(failed) - penalties)
    last = as_last.argmax()
    as_middle = as_last + np.maximum((1 - curves).dot(failed * (curves[last] - penalties[last])), 0.0)
    as_middle[np.argsort(-as_last)[: _SHORTLIST // 2]] = np.inf
    return np.argsort(-as_middle, kind="stable")[:_SHORTLIST]
