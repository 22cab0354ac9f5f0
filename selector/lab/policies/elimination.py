"""Successive elimination under delays (Lancewicki, Segal, Koren and Mansour, 2021).

Each takes its arms in turn, and after each round of turns drops those whose upper bound is below another's lower one.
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
        self._turns = list(self.active)

    def choose(self, context: Context) -> int:
        if not self._turns:
            bounds = {arm: self._bounds(arm) for arm in self.active}
            bar = max(low for low, _ in bounds.values())
            self.active = [arm for arm, (_, high) in bounds.items() if high >= bar]
            self._turns = self._next_turns()
        return self._turns[0]

    def start(self, arm: int, context: Context) -> None:
        self.starts[arm] += 1
        self._turns.remove(arm)

    def chances(self, context: Context) -> Sequence[float]:
        return [float(arm == self.choose(context)) for arm in range(len(self.arms))]

    def _next_turns(self) -> list[int]:
        return list(self.active)

    def _bounds(self, arm: int) -> tuple[float, float]:
        count = max(self.counts[arm], 1)
        mean, reach = self.totals[arm] / count, math.sqrt(2 * self._log_rounds / count)
        return mean - reach, mean + reach


class Phased(SuccessiveElimination):
    """PSE. An arm sits out the rest of a phase once it has enough grades, so one slow arm does not cost all of them."""

    _phase = 1

    def _next_turns(self) -> list[int]:
        while not (short := [arm for arm in self.active if self.counts[arm] < 16 * self._log_rounds * 4**self._phase]):
            self._phase += 1
        return short


class OptimisticPessimistic(SuccessiveElimination):
    """OPSE, for delays that depend on the reward. A missing grade is 0 for the lower bound, and 1 for the upper."""

    def _bounds(self, arm: int) -> tuple[float, float]:
        starts = max(self.starts[arm], 1)
        least, reach = self.totals[arm] / starts, math.sqrt(2 * self._log_rounds / starts)
        return least - reach, least + (starts - self.counts[arm]) / starts + reach
