"""Run one policy round by round, and deliver its grades after their delays."""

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
    """The record of one run of one policy.

    `curve` holds the cumulative score at each of the rounds in `marks`. `stalled` is the reason why the run stopped
    early, if it did.
    """

    rounds: int
    steps: int
    total: float
    picks: list[int]  # the number of rounds on each arm
    marks: Floats
    curve: Floats
    stalled: str | None = None

    @property
    def mean(self) -> float:
        return self.total / self.rounds if self.rounds else float("nan")


class Player:
    """Drives a policy through a run, recording its scores and holding back its delayed grades."""

    def __init__(self, policy: Policy, lag: Lag, rng: Random) -> None:
        self.policy, self._lag, self._rng = policy, lag, rng
        self.scores: list[float] = []
        self.picks = [0] * len(policy.arms)
        self._due: defaultdict[int, list[tuple[int, float, Context]]] = defaultdict(list)

    def choice(self, context: Context) -> int:
        return self.checked(self.policy.choose(context))

    def checked(self, arm: int) -> int:
        if not (isinstance(arm, int | np.integer) and 0 <= arm < len(self.picks)):
            raise Refused(f"{type(self.policy).__name__}.choose gave {arm!r}; it should return an index into self.arms")
        return arm

    def play(self, arm: int, reward: float, context: Context, score: float) -> None:
        """Play one round. A grade with a delay of d reaches the policy after d further rounds."""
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


def random_stream(seed: int, purpose: str) -> Random:
    """Return a separate random stream for each purpose, so that a seed gives every policy the same environment."""
    return Random(f"{seed} {purpose}")
