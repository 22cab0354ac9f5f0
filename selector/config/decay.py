"""The rule by which evidence fades toward the prior.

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
    """Where a grade entered its arm's history. Beside the clock it holds what any other rule would have counted."""

    seq: int
    clock: float
    turns: int  # grades that the arm had absorbed, with this one
    rounds: int  # sessions that the bandit had absorbed, with this one
    by_hand: float  # the part of the clock that came from resets and one-off decay


class Decay(Struct, frozen=True, omit_defaults=True):
    scope: Scope
    rate: float | None = None
    half_life: str | None = None

    @property
    def per_grade(self) -> float:
        """How far one grade advances a clock that it touches."""
        return -math.log(self.rate) if self.rate else 0.0

    @property
    def per_second(self) -> float:
        return math.log(2) / parse_duration(self.half_life) if self.half_life else 0.0

    def clock_at(self, turns: int, rounds: int, seconds: float) -> float:
        """An arm's clock, had this rule always applied."""
        return self.per_grade * (turns if self.scope == "per-arm" else rounds) + self.per_second * seconds

    def __str__(self) -> str:
        if self.scope == "time":
            return f"time, half-life {self.half_life}"
        return "none" if self.scope == "none" else f"{self.scope} {self.rate}"


def kept_per_arm(grades: float, rate: float) -> float:
    """Observations' worth that per-arm decay leaves of so many grades.

    >>> round(kept_per_arm(261, 0.99), 1)
    92.7
    """
    return grades if rate == 1 else (1 - rate**grades) / (1 - rate)
