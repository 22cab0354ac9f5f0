"""The usual yardsticks. The last two try an arm until it has a grade."""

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
        if (toss := self.rng.random()) < self._epsilon:
            return int(toss / self._epsilon * len(self.arms))
        return self.favourites[0] if len(self.favourites) == 1 else super().choose(context)

    def learn(self, arm: int, reward: float, context: Context) -> None:
        super().learn(arm, reward, context)
        self._means[arm] = self.totals[arm] / self.counts[arm]
        self.favour(self._means)

    def chances(self, context: Context) -> Sequence[float]:
        return [self._epsilon / len(self.arms) + (1 - self._epsilon) * each for each in super().chances(context)]


class UCB1(Counting):
    """Auer, Cesa-Bianchi and Fischer, 2002."""

    def learn(self, arm: int, reward: float, context: Context) -> None:
        super().learn(arm, reward, context)
        reach = 2 * math.log(sum(self.counts))
        grades = zip(self.totals, self.counts, strict=True)
        self.favour([total / n + math.sqrt(reach / n) if n else math.inf for total, n in grades])
