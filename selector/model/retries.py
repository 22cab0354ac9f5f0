"""What is kept about retries, which are the attempts at a task after its first.

A retry meets a task that has already been failed, so it gets lower grades and higher costs than its arm deserves. Its
grade enters `alpha` and `beta` like any other. The sums here let a policy take that handicap out again.
"""

import math
from typing import Annotated

from msgspec import Meta, Struct, field

from selector.base.names import facets_of

# An import sends these figures, so they have limits.
Share = Annotated[float, Meta(ge=0, le=1)]
Multiple = Annotated[float, Meta(ge=0, le=10)]
LogCost = Annotated[float, Meta(ge=-100, le=100)]


class Retry(Struct, frozen=True, omit_defaults=True):
    """What was expected of a retry when it was picked."""

    after: list[str]  # the arms that had failed the task
    handicap: Multiple  # the grade that those failures take off, if tasks differ in difficulty as much as is usual
    usual: Share = 0.0  # the arm's grade on a first attempt
    slope: Annotated[float, Meta(ge=0.1, le=10)] = 1.0  # how far its grade moves with that one
    information: Annotated[float, Meta(ge=0.001, le=10)] = 1.0  # how many first attempts would say as much of the arm
    repeat_loss: Share = 0.0  # the grade that it loses besides, if this very arm was among them
    repeat_base: Share = 0.0  # in that case, the grade that it would get if one more try took nothing off
    cost_signal: LogCost | None = None  # how far the logarithms of the failures' costs were above the usual
    log_cost: LogCost = 0.0  # the usual logarithm of this arm's cost

    def lift(self, hardness: float) -> float:
        """Return what to add to its grade, so that it counts as a first attempt's would."""
        return hardness * self.handicap + self.repeat_loss


class Moments(Struct, frozen=True, array_like=True):
    """Decayed sums for a regression of y on x, as of the time when the arm's decay clock read `clock`."""

    weight: float = 0.0
    x: float = 0.0
    y: float = 0.0
    xx: float = 0.0
    xy: float = 0.0
    offset: float = 0.0  # the part of `y` that was added to what was observed
    count: int = 0
    clock: float = 0.0

    @classmethod
    def of(cls, x: float, y: float, weight: float, sign: int, clock: float, offset: float = 0.0) -> "Moments":
        w, y = sign * weight, y + offset
        return cls(w, w * x, w * y, w * x * x, w * x * y, w * offset, sign, clock)

    def at(self, clock: float) -> "Moments":
        keep = math.exp(min(self.clock - clock, 0.0))
        sums = keep * self.x, keep * self.y, keep * self.xx, keep * self.xy, keep * self.offset
        return Moments(keep * self.weight, *sums, self.count, clock)

    def plus(self, other: "Moments", clock: float) -> "Moments":
        """Add sums that are up to date to these, at this reading of the clock."""
        old = self.at(clock)
        if old.count + other.count <= 0:
            return Moments(clock=clock)
        sums = old.x + other.x, old.y + other.y, old.xx + other.xx, old.xy + other.xy, old.offset + other.offset
        return Moments(max(old.weight + other.weight, 0.0), *sums, old.count + other.count, clock)


class RetryRecord(Struct):
    """One arm's retries. The sums are decayed lazily."""

    grades: dict[str, Moments] = {}  # on the handicap: overall under "", and by context and by key=value pair
    restated: dict[str, Moments] = {}  # likewise, as the first attempts that would say the same of the arm
    repeats: Moments = field(default_factory=Moments)  # grades on `repeat_base`
    costs: Moments = field(default_factory=Moments)  # the excess of log cost on `cost_signal`

    def count(self, retry: Retry, grade: float, context: str, weight: float, sign: int, clock: float) -> None:
        """Add a retry's grade (sign 1) or remove it (sign -1)."""
        change = Moments.of(retry.handicap, grade, weight, sign, clock, retry.repeat_loss)
        as_first = retry.usual + (grade + retry.repeat_loss - retry.usual) / retry.slope
        restated = Moments.of(retry.handicap / retry.slope, as_first, weight * retry.information, sign, clock)
        for key in dict.fromkeys(("", context, *facets_of(context))):
            _add(self.grades, key, change, clock)
            _add(self.restated, key, restated, clock)
        if retry.repeat_base:
            self.repeats = self.repeats.plus(Moments.of(retry.repeat_base, grade, weight, sign, clock), clock)

    def count_cost(self, retry: Retry, log_cost: float, weight: float, sign: int, clock: float) -> None:
        if retry.cost_signal is not None:
            change = Moments.of(retry.cost_signal, log_cost - retry.log_cost, weight, sign, clock)
            self.costs = self.costs.plus(change, clock)

    def lift(self, key: str, hardness: float, clock: float) -> float:
        """Return what to add to the sum of the arm's grades, so that its retries count as first attempts would."""
        if (cell := self.grades.get(key)) is None:
            return 0.0
        return (cell.offset + hardness * cell.x) * math.exp(cell.clock - clock)

    def correction(self, key: str, hardness: float, clock: float) -> tuple[float, float]:
        """Return what to add to the weight and the sum of the arm's grades, to have its retries restated.

        This is sharper than `lift`, since a hard task can tell strong arms apart far better than a usual one.
        """
        if (cell := self.grades.get(key)) is None:
            return 0.0, 0.0
        restated, keep = self.restated[key], math.exp(cell.clock - clock)
        total = restated.y + hardness * restated.x - (cell.y - cell.offset)
        return keep * (restated.weight - cell.weight), keep * total

    def sums(self, key: str, clock: float) -> tuple[float, float]:
        """Return the weight and the sum of the retries' grades, as they were given."""
        cell = self.grades[key].at(clock) if key in self.grades else Moments()
        return cell.weight, cell.y - cell.offset

    def merge_from(self, other: "RetryRecord", other_clock: float, clock: float) -> None:
        for key, cell in other.grades.items():
            _add(self.grades, key, cell.at(other_clock), clock)
            _add(self.restated, key, other.restated[key].at(other_clock), clock)
        self.repeats = self.repeats.plus(other.repeats.at(other_clock), clock)
        self.costs = self.costs.plus(other.costs.at(other_clock), clock)


def _add(cells: dict[str, Moments], key: str, change: Moments, clock: float) -> None:
    cells[key] = cells.get(key, Moments()).plus(change, clock)
    if not cells[key].count:
        del cells[key]


class TaskLessons(Struct, frozen=True, omit_defaults=True):
    """What an imported table of several arms on the same tasks showed. Each figure is None if it could not tell."""

    tasks: Annotated[int, Meta(ge=0, le=2**53)]
    hardness: Multiple | None = None
    repeat: Share | None = None
    cost_slope: Share | None = None
