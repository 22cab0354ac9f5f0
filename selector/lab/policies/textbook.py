"""Standard baseline policies. Epsilon-greedy and UCB1 prefer an arm until it has its first grade."""

import math
from collections.abc import Sequence
from random import Random

from selector.base.names import Context
from selector.lab.policies.base import Counting


class Uniform(Counting):
    pass


class EpsilonGreedy(Counting):
    def __init__(self, arms: Sequence[str], rounds: int, rng: Random, epsilon: float = 0.1) -> None:
        super().__init__(arms, rounds, rng)
        self._epsilon, self._means = epsilon, [math.inf] * len(arms)

    def choose(self, context: Context) -> int:
        if (draw := self.rng.random()) < self._epsilon:
            return int(draw / self._epsilon * len(self.arms))
        return self.favourites[0] if len(self.favourites) == 1 else super().choose(context)

    def learn(self, arm: int, reward: float, context: Context) -> None:
        super().learn(arm, reward, context)
        self._means[arm] = self.totals[arm] / self.counts[arm]
        self.favour(self._means)

    def chances(self, context: Context) -> Sequence[float]:
        return [self._epsilon / len(self.arms) + (1 - self._epsilon) * each for each in super().chances(context)]


class UCB1(Counting):
    """UCB1, from Auer, Cesa-Bianchi and Fischer (2002)."""

    def learn(self, arm: int, reward: float, context: Context) -> None:
        super().learn(arm, reward, context)
        exploration = 2 * math.log(sum(self.counts))
        grades = zip(self.totals, self.counts, strict=True)
        self.favour([total / n + math.sqrt(exploration / n) if n else math.inf for total, n in grades])
