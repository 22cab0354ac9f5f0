"""Successive elimination under delayed feedback (Lancewicki, Segal, Koren and Mansour, 2021).

Each policy plays its active arms round-robin. After each pass, it drops the arms whose upper confidence bound is below
another arm's lower bound.
"""

import math
from collections.abc import Sequence
from random import Random

from selector.base.names import Context
from selector.lab.policies.base import Counting


class SuccessiveElimination(Counting):
    def __init__(self, arms: Sequence[str], rounds: int, rng: Random) -> None:
        super().__init__(arms, rounds, rng)
        self.active, self.starts = list(range(len(arms))), [0] * len(arms)
        self._log_rounds = math.log(max(rounds, 2))
        self._queue = list(self.active)

    def choose(self, context: Context) -> int:
        if not self._queue:
            bounds = {arm: self._bounds(arm) for arm in self.active}
            best_lower = max(low for low, _ in bounds.values())
            self.active = [arm for arm, (_, high) in bounds.items() if high >= best_lower]
            self._queue = self._next_pass()
        return self._queue[0]

    def start(self, arm: int, context: Context) -> None:
        self.starts[arm] += 1
        self._queue.remove(arm)

    def chances(self, context: Context) -> Sequence[float]:
        return [float(arm == self.choose(context)) for arm in range(len(self.arms))]

    def _next_pass(self) -> list[int]:
        return list(self.active)

    def _bounds(self, arm: int) -> tuple[float, float]:
        count = max(self.counts[arm], 1)
        mean, radius = self.totals[arm] / count, math.sqrt(2 * self._log_rounds / count)
        return mean - radius, mean + radius


class Phased(SuccessiveElimination):
    """Phased successive elimination (PSE).

    An arm sits out the rest of a phase once it has enough grades, so one slow arm does not keep all the others playing.
    """

    _phase = 1

    def _next_pass(self) -> list[int]:
        while not (short := [arm for arm in self.active if self.counts[arm] < 16 * self._log_rounds * 4**self._phase]):
            self._phase += 1
        return short


class OptimisticPessimistic(SuccessiveElimination):
    """Optimistic-pessimistic successive elimination (OPSE), for delays that depend on the reward.

    A missing grade counts as 0 for the lower bound and as 1 for the upper bound.
    """

    def _bounds(self, arm: int) -> tuple[float, float]:
        starts = max(self.starts[arm], 1)
        pessimistic, radius = self.totals[arm] / starts, math.sqrt(2 * self._log_rounds / starts)
        return pessimistic - radius, pessimistic + (starts - self.counts[arm]) / starts + radius
