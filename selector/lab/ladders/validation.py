"""Cross-validate the choice of a ladder: choose it on some tasks, and score it on the others."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selector.history.progress import Progress
from selector.lab.ladders.attempts import Order, Tries
from selector.lab.ladders.search import cheapest_match, find_frontier
from selector.policies.base import Floats

FOLDS = 5
Goal = float | None  # what a solved task is worth, or None to match the strongest arm


class Scored(NamedTuple):
    """The ladder chosen on all tasks, and each task's result under the ladder chosen without that task's fold."""

    ladder: Order
    solved: Floats
    costs: Floats
    agreeing: int | None  # the folds that chose this same ladder; None for an arm, which was not chosen

    def net(self, worth: float) -> Floats:
        return worth * self.solved - self.costs


def round_worths(tries: Tries) -> list[float]:
    """Return 1, 2, 3, 5, 10 and so on, from the price of the cheapest arm to 500 times that of the most expensive."""
    prices = tries.costs[0].mean(axis=1)
    high = 500 * (prices.max() or 1.0)
    low = max(prices[prices > 0].min(initial=high), high / 1e8)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return [worth for power in powers for digit in (1, 2, 3, 5) if low <= (worth := float(f"{digit}e{power}")) <= high]


def cross_validate(
    tries: Tries, rungs: int, worths: Sequence[float], width: int, seed: int, progress: Progress
) -> dict[Goal, Scored]:
    def choose(known: Tries, done: int) -> dict[Goal, Order]:
        progress("Searching ladders", done / (FOLDS + 1))
        frontier = find_frontier(known, rungs, worths, width)
        return {None: cheapest_match(known, frontier), **{worth: frontier.best_at(worth) for worth in worths}}

    tasks = tries.fails.shape[2]
    folds = np.random.default_rng(seed).permutation(tasks) % FOLDS
    by_fold = [choose(tries.on(folds != fold), fold) for fold in range(FOLDS)]
    scored = {}
    for goal, ladder in choose(tries, FOLDS).items():
        results = np.array([tries.climb(chosen[goal]) for chosen in by_fold])
        solved, costs = results[folds, :, np.arange(tasks)].T
        scored[goal] = Scored(ladder, solved, costs, sum(chosen[goal] == ladder for chosen in by_fold))
    return scored
