"""One run of one policy: the rounds that it played, and the grades that are on their way to it."""

from collections import defaultdict
from dataclasses import dataclass
from random import Random

import numpy as np

from selector.base.errors import Refused
from selector.base.names import Context
from selector.lab.feedback import Lag
from selector.lab.policies.base import Policy
from selector.policies.base import Floats

NO_CONTEXT: Context = {}
MAX_ROUNDS = 10_000_000
_CURVE_POINTS = 100


@dataclass(frozen=True)
class Run:
    """`curve` is the total score at each of the rounds in `marks`. `stalled` says why it stopped short, if it did."""

    rounds: int
    steps: int
    total: float
    picks: list[int]  # by arm
    marks: Floats
    curve: Floats
    stalled: str | None = None

    @property
    def mean(self) -> float:
        return self.total / self.rounds if self.rounds else float("nan")


class Player:
    def __init__(self, policy: Policy, lag: Lag, rng: Random) -> None:
        self.policy, self._lag, self._rng = policy, lag, rng
        self.scores: list[float] = []
        self.picks = [0] * len(policy.arms)
        self._due: defaultdict[int, list[tuple[int, float, Context]]] = defaultdict(list)

    def choice(self, context: Context) -> int:
        return self.checked(self.policy.choose(context))

    def checked(self, arm: int) -> int:
        if not (isinstance(arm, int | np.integer) and 0 <= arm < len(self.picks)):
            raise Refused(f"{type(self.policy).__name__}.choose gave {arm!r}; it should give a place in self.arms")
        return arm

    def play(self, arm: int, reward: float, context: Context, score: float) -> None:
        """One round. A grade with a delay of d arrives after d further rounds."""
        policy, now = self.policy, len(self.scores)
        policy.start(arm, context)
        self.scores.append(score)
        self.picks[arm] += 1
        if self._lag.instant:
            policy.learn(arm, reward, context)
            return
        if (delay := self._lag.steps(arm, reward, self._rng)) is not None:
            self._due[now + delay].append((arm, reward, context))
        for grade in self._due.pop(now, ()):
            policy.learn(*grade)

    def run(self, steps: int, stalled: str | None = None) -> Run:
        totals = np.cumsum([0.0, *self.scores])
        marks = np.unique(np.linspace(0, len(self.scores), _CURVE_POINTS + 1).astype(int))
        return Run(len(self.scores), steps, float(totals[-1]), self.picks, marks.astype(float), totals[marks], stalled)


def check_rounds(rounds: int) -> int:
    if not 1 <= rounds <= MAX_ROUNDS:
        raise Refused(f"{rounds:,} rounds is out of range; ask for 1 to {MAX_ROUNDS:,}")
    return rounds


def dice(seed: int, purpose: str) -> Random:
    """Each use of chance has a stream of its own, so that one seed gives every policy the same world."""
    return Random(f"{seed} {purpose}")
