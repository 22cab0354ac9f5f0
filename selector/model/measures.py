"""Decayed statistics of a session's cost and of named metrics, such as duration or harm."""

import math

from msgspec import Struct

COST = "cost"
CENT = 0.01  # added before taking a logarithm, so that a cost of zero has one


class Measure(Struct, frozen=True, array_like=True):
    """Decayed sums over one arm's reported values, as of the time when its decay clock read `clock`."""

    weight: float = 0.0
    total: float = 0.0
    squares: float = 0.0
    logs: float = 0.0
    count: int = 0
    clock: float = 0.0

    @classmethod
    def of(cls, value: float, weight: float, count: int) -> "Measure":
        return cls(weight, weight * value, weight * value * value, weight * math.log(abs(value) + CENT), count)

    @property
    def mean(self) -> float:
        return self.total / self.weight

    @property
    def scatter(self) -> float:
        """The sum of squares about the mean."""
        return max(self.squares - self.total * self.mean, 0.0)

    def at(self, clock: float) -> "Measure":
        keep = math.exp(self.clock - clock)
        return Measure(self.weight * keep, self.total * keep, self.squares * keep, self.logs * keep, self.count, clock)

    def joined(self, other: "Measure") -> "Measure":
        sums = self.total + other.total, self.squares + other.squares, self.logs + other.logs
        return Measure(max(self.weight + other.weight, 0.0), *sums, self.count + other.count, self.clock)
