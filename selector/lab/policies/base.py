"""Define the base classes for policies in the lab."""

from collections.abc import Sequence
from random import Random

from selector.base.names import Context


class Policy:
    """The base class for a bandit policy that the lab can replay or simulate.

    Subclass it and implement `choose` and `learn`. An arm is identified by its index in `self.arms`. The arguments are
    kept as attributes of the same names.

    Args:
        arms: The names of the arms.
        rounds: The length of the run (the horizon).
        rng: The random generator. Use it for all randomness, so that a seed always gives the same result.
    """

    def __init__(self, arms: Sequence[str], rounds: int, rng: Random) -> None:
        self.arms, self.rounds, self.rng = arms, rounds, rng

    def choose(self, context: Context) -> int:
        """Choose the arm to run next.

        A replay may call this many times before any arm runs, so it must not learn anything from being called.

        Args:
            context: The context of the session.

        Returns:
            The index of the chosen arm.
        """
        raise NotImplementedError

    def start(self, arm: int, context: Context) -> None:
        """Record that the chosen arm has started to run. The default does nothing.

        Args:
            arm: The index of the arm.
            context: The context of the session.
        """

    def learn(self, arm: int, reward: float, context: Context) -> None:
        """Update the policy with a grade. Grades may arrive late, out of order or never.

        Args:
            arm: The index of the arm that ran.
            reward: The grade, from 0 to 1.
            context: The context of the session that was graded.
        """

    def chances(self, context: Context) -> Sequence[float] | None:
        """Report the probability of choosing each arm now.

        Implementing this is optional. It lets a queue replay prove that a run cannot finish, and stop it.

        Args:
            context: The context of the session.

        Returns:
            One probability for each arm, or None (the default) if the policy cannot compute them.
        """
        return None


class Counting(Policy):
    """A policy that tracks each arm's count and total of grades, and picks uniformly among `favourites`."""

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
