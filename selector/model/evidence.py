"""Decayed sums over grades."""

import math

from msgspec import Struct, structs


class Evidence(Struct, array_like=True):
    """Decayed sums over grades, excluding any prior, as of the time when the arm's decay clock read `clock`."""

    successes: float = 0.0
    failures: float = 0.0
    squares: float = 0.0
    grades: int = 0
    clock: float = 0.0
    wins: int = 0  # grades above 0.5, which gptme's files count
    last: float | None = None  # when the latest graded session began
    faded: float = 0.0  # the sum of w × (1 − w) over the grades' weights w, which gives `sample_size`

    @classmethod
    def of_posterior(cls, successes: float, failures: float, grades: int, wins: int, last: float | None) -> "Evidence":
        """Build evidence from a posterior. The grades' variance is unknown, so assume the largest: all 0s and 1s."""
        return cls(successes, failures, successes, grades, 0.0, wins, last)

    @property
    def weight(self) -> float:
        return self.successes + self.failures

    @property
    def sample_size(self) -> float:
        """How many grades of equal weight would give a mean as precise as this one's (Kish's formula)."""
        weight = self.successes + self.failures
        return weight * weight / (weight - self.faded) if weight > 1.000001 * self.faded else weight

    def at(self, clock: float) -> "Evidence":
        """Return a copy decayed to a later reading of the clock."""
        keep = math.exp(self.clock - clock)
        successes, failures, squares = self.successes * keep, self.failures * keep, self.squares * keep
        faded = (successes + failures) * (1 - keep) + self.faded * keep * keep
        return Evidence(successes, failures, squares, self.grades, clock, self.wins, self.last, faded)

    def thinned(self, step: float) -> "Evidence":
        """Return a copy decayed by exp(-step), with its `sample_size` cut by that factor too."""
        return structs.replace(self.at(self.clock + step), faded=self.faded * math.exp(-step))

    def plus(self, grade: float, weight: float, count: int, occurred: float) -> "Evidence":
        """Return a copy with a grade added, or removed if `weight` and `count` are negative. Sums are clamped at 0."""
        successes, failures = self.successes + weight * grade, self.failures + weight * (1 - grade)
        squares = self.squares + weight * grade * grade
        return Evidence(
            successes if successes > 0 else 0.0,
            failures if failures > 0 else 0.0,
            squares if squares > 0 else 0.0,
            self.grades + count,
            self.clock,
            self.wins + count * (grade > 0.5),
            max(self.last or 0.0, occurred),
            self.faded + weight * (1 - abs(weight)),
        )

    def joined(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.successes + other.successes,
            self.failures + other.failures,
            self.squares + other.squares,
            self.grades + other.grades,
            self.clock,
            self.wins + other.wins,
            max(filter(None, (self.last, other.last)), default=None),
            self.faded + other.faded,
        )
