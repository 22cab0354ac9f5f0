"""What a policy in the lab provides."""

from collections.abc import Sequence
from random import Random

from selector.base.names import Context


class Policy:
    """Subclass this, and write `choose` and `learn`. An arm is its place in `self.arms`.

    `rounds` is the length of the run. Draw all chance from `rng`, so that a seed gives one result.
    """

    def __init__(self, arms: Sequence[str], rounds: int, rng: Random) -> None:
        self.arms, self.rounds, self.rng = arms, rounds, rng

    def choose(self, context: Context) -> int:
        """The arm that it would run. A replay may ask many times before one runs, so this must learn nothing."""
        raise NotImplementedError

    def start(self, arm: int, context: Context) -> None:
        """The arm that it chose does run."""

    def learn(self, arm: int, reward: float, context: Context) -> None:
        """A grade has arrived: perhaps late, and out of order."""

    def chances(self, context: Context) -> Sequence[float] | None:
        """Each arm's chance of being chosen now, if it can say. That lets a replay prove that it cannot finish."""
        return None


class Counting(Policy):
    """Keeps each arm's grades, and chooses evenly among `favourites`."""

    def __init__(self, arms: Sequence[str], rounds: int, rng: Random) -> None:
        super().__init__(arms, rounds, rng)
        self.counts, self.totals = [0] * len(arms), [0.0] * len(arms)
        self.favourites = list(range(len(arms)))

    def choose(self, context: Context) -> int:
        favourites = self.favourites
        return favourites[int(self.rng.random() * len(favourites))] if len(favourites) > 1 else favourites[0]

    def learn(self, arm: int, reward: float, context: Context) -> None:
        self.counts[arm] += 1
        self.totals[arm] += reward

    def chances(self, context: Context) -> Sequence[float]:
        return [(arm in self.favourites) / len(self.favourites) for arm in range(len(self.arms))]

    def favour(self, scores: list[float]) -> None:
        top = max(scores)
        self.favourites = [arm for arm, score in enumerate(scores) if score == top]
