"""The decay rule, which discounts old evidence toward the prior.

Each arm has a decay clock, which advances by -ln(factor) whenever its evidence is multiplied by a factor.
A grade that entered when the clock read c therefore weighs exp(c - clock) today.
"""

import math
from typing import Literal

from msgspec import Struct

from selector.base.times import parse_duration

Scope = Literal["per-arm", "global", "time", "none"]

DEFAULT_RATE = 0.99
WIPE = 800.0  # exp(-800) is exactly 0.0, so a reset is one more step of the clock


class Place(Struct, frozen=True, array_like=True):
    """A grade's position in its arm's history.

    Besides the decay clock, it holds the counts that are needed to weigh the grade under any other decay rule.
    """

    seq: int
    clock: float
    turns: int  # the number of grades that the arm had received, including this one
    rounds: int  # the number of graded sessions in the bandit, including this one
    by_hand: float  # the part of the clock that came from resets and one-off decay


class Decay(Struct, frozen=True, omit_defaults=True):
    scope: Scope
    rate: float | None = None
    half_life: str | None = None

    @property
    def per_grade(self) -> float:
        """How far one grade advances the decay clock of each arm that it decays."""
        return -math.log(self.rate) if self.rate else 0.0

    @property
    def per_second(self) -> float:
        return math.log(2) / parse_duration(self.half_life) if self.half_life else 0.0

    def clock_at(self, turns: int, rounds: int, seconds: float) -> float:
        """Return what an arm's decay clock would read if this rule had always applied."""
        return self.per_grade * (turns if self.scope == "per-arm" else rounds) + self.per_second * seconds

    def __str__(self) -> str:
        if self.scope == "time":
            return f"time, half-life {self.half_life}"
        return "none" if self.scope == "none" else f"{self.scope} {self.rate}"


def kept_per_arm(grades: float, rate: float) -> float:
    """Return the effective sample size that this many grades have under per-arm decay.

    >>> round(kept_per_arm(261, 0.99), 1)
    92.7
    """
    return grades if rate == 1 else (1 - rate**grades) / (1 - rate)
