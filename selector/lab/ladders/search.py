"""Search for the ladders that no other beats on both solved share and cost, and choose among them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selector.lab.ladders.attempts import Order, Tries
from selector.lab.ladders.outcomes import Integers
from selector.policies.base import Floats

# Limits on the work for one rung: the ladders scored, the chances held, and the products of those chances.
_MAX_LADDERS, _MAX_CHANCES, _MAX_PRODUCTS = 600_000, 3_000_000, 500_000_000
_MIN_WIDTH = 30
_DIGITS = 10  # ladders that agree this far are tied, and the shorter wins


class Frontier(NamedTuple):
    """Ladders from the cheapest up, each solving more than the last. The figures are means over tasks."""

    ladders: list[Order]
    solved: Floats
    costs: Floats

    def best_at(self, worth: float) -> Order:
        return self.ladders[int((worth * self.solved - self.costs).argmax())]


def search_width(arms: int, tasks: int) -> int:
    """Return how many ladders of one length can be extended by a rung, in about the same time for any table."""
    return max(_MIN_WIDTH, min(_MAX_LADDERS // arms, _MAX_CHANCES // tasks, _MAX_PRODUCTS // (arms * tasks)))


def unbeaten(solved: Floats, costs: Floats) -> Integers:
    """Return the places of the points that solve more than every cheaper one, cheapest first."""
    solved, costs = solved.round(_DIGITS), costs.round(_DIGITS)
    order = np.lexsort((-solved, costs))
    return order[np.diff(np.maximum.accumulate(solved[order]), prepend=-1) > 0]


def find_frontier(tries: Tries, rungs: int, worths: Sequence[float], width: int) -> Frontier:
    """Add one rung at a time. Beyond `width` ladders of a length, only the best at each of `worths` are extended."""
    tasks = tries.fails.shape[2]
    starts, unsolved, spent = np.empty((1, 0), dtype=np.intp), np.ones((1, tasks)), np.zeros(1)
    ladders: list[Order] = []
    points: list[Floats] = []
    for rung in range(1, rungs + 1):
        rows, arms, solved, costs = _extensions(tries, starts, unsolved, spent)
        if not len(rows):
            break
        best = unbeaten(solved, costs)
        ladders += [(*starts[rows[place]].tolist(), int(arms[place])) for place in best]
        points.append(np.array([solved[best], costs[best]]))
        if rung < rungs:
            kept = _promising(solved, costs, worths, width)
            rows, arms, spent = rows[kept], arms[kept], costs[kept]
            unsolved = unsolved[rows] * tries.fails[(starts[rows] == arms[:, None]).sum(axis=1), arms]
            starts = np.column_stack([starts[rows], arms])
    solved, costs = np.hstack(points)
    best = unbeaten(solved, costs)
    return Frontier([ladders[place] for place in best], solved[best], costs[best])


def _extensions(
    tries: Tries, starts: Integers, unsolved: Floats, spent: Floats
) -> tuple[Integers, Integers, Floats, Floats]:
    """Score every start followed by every arm that may follow it. Return the start, arm, solved share and cost."""
    fails, costs = unsolved @ tries.fails[0].T, unsolved @ tries.costs[0].T
    allowed, every = np.ones(fails.shape, dtype=bool), np.arange(len(starts))
    for arms in starts.T:  # an arm that has failed is no longer on its first try
        earlier = (starts == arms[:, None]).sum(axis=1)
        allowed[every, arms] = again = earlier < tries.most[arms]
        for total, each in ((fails, tries.fails), (costs, tries.costs)):
            total[every[again], arms[again]] = np.vecdot(unsolved[again], each[earlier[again], arms[again]])
    rows, arms = np.nonzero(allowed)
    tasks = unsolved.shape[1]
    return rows, arms, 1 - fails[allowed] / tasks, spent[rows] + costs[allowed] / tasks


def _promising(solved: Floats, costs: Floats, worths: Sequence[float], width: int) -> Integers:
    if len(solved) <= width:
        return np.arange(len(solved))
    each = max(width // len(worths), 1)
    return np.unique([np.argpartition(costs - worth * solved, each)[:each] for worth in worths])


def strongest_arm(tries: Tries) -> int:
    """Return the arm that solves the most in one try, and the cheapest of those that tie."""
    return int(unbeaten(1 - tries.fails[0].mean(axis=1), tries.costs[0].mean(axis=1))[-1])


def cheapest_match(tries: Tries, frontier: Frontier) -> Order:
    """Return the cheapest ladder that solves as much as the strongest arm, or that arm if none is cheaper.

    The ladder must lead by a standard error. Of thousands, the cheapest that only ties has been lucky.
    """
    strongest = (strongest_arm(tries),)
    to_match, to_undercut = tries.climb(strongest)
    for ladder, cost in zip(frontier.ladders, frontier.costs, strict=True):
        lead = tries.climb(ladder)[0] - to_match
        if cost < to_undercut.mean() - 1e-9 and lead.mean() >= lead.std(ddof=1) / math.sqrt(len(lead)) - 1e-9:
            return ladder
    return strongest
