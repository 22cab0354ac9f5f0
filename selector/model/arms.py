"""One arm's evidence and counts."""

import math
from typing import Any, Literal

from msgspec import Struct, field

from selector.base.names import facets_of
from selector.base.times import DAY
from selector.model.calibration import Calibration
from selector.model.evidence import Evidence
from selector.model.measures import COST, Measure
from selector.model.regimes import Regime, Watch
from selector.model.timeline import Timeline

Loss = Literal["per-arm", "global", "time", "by-hand", "reset", "retracted", "earlier"]

TRAFFIC_SPAN = 3 * DAY


class Traffic(Struct, array_like=True):
    """A count of grades that fades over a few days, for telling how busy something is now."""

    count: float = 0.0
    at: float = 0.0

    def count_at(self, now: float) -> float:
        return self.count * math.exp(min(self.at - now, 0.0) / TRAFFIC_SPAN)

    def add(self, occurred: float) -> None:
        now = max(self.at, occurred)
        self.count, self.at = self.count_at(now) + math.exp((occurred - now) / TRAFFIC_SPAN), now

    def per_day(self, now: float, since: float) -> float:
        # A bandit's first minutes count as a day, so that a burst of trial calls is not taken for its pace.
        watched = -TRAFFIC_SPAN * math.expm1(-max(now - since, DAY) / TRAFFIC_SPAN)
        return self.count_at(now) / watched * DAY


class EndingCounts(Struct, array_like=True):
    """Of about the last hundred sessions, how many were graded or voided, and how many expired unheard of."""

    heard: float = 0.0
    unheard: float = 0.0

    def add(self, heard: bool) -> None:
        self.heard, self.unheard = 0.99 * self.heard + heard, 0.99 * self.unheard + (not heard)

    def hear_late(self) -> None:
        self.heard, self.unheard = self.heard + min(self.unheard, 1.0), max(self.unheard - 1, 0.0)


class CrashCounts(Struct, array_like=True):
    """Of about the last hundred sessions that were graded or crashed, how many were which."""

    graded: float = 0.0
    crashed: float = 0.0

    def add(self, crashed: bool) -> None:
        self.graded, self.crashed = 0.99 * self.graded + (not crashed), 0.99 * self.crashed + crashed


class Arm(Struct):
    """`evidence` is always current. A context's evidence catches up with the clock when it is read or changed."""

    added: float
    prior: tuple[float, float] = (1.0, 1.0)
    evidence: Evidence = field(default_factory=Evidence)
    contexts: dict[str, Evidence] = {}
    turns: int = 0
    by_hand: float = 0.0
    lost: dict[Loss, float] = {}
    selections: int = 0
    pending: int = 0
    ungraded: dict[str, int] = {}  # by reason: "expired", or why it was voided
    retracted: int = 0
    grade_sum: float = 0.0
    spend: float = 0.0
    costed: int = 0
    traffic: Traffic = field(default_factory=Traffic)
    due: float = 0.0  # the weight that its evidence would have, had global decay been per-arm decay
    inherited: int = 0  # grades that came in a snapshot
    inherited_until: float = 0.0  # sessions that began later are not in it
    fruitless: int = 0  # picks that ended with no grade, since its last grade
    forced: int = 0  # forced picks, since its last grade
    endings: EndingCounts = field(default_factory=EndingCounts)
    facets: dict[str, Evidence] = {}  # the contexts, summed by each key=value
    measures: dict[str, Measure] = {}
    watch: Watch = field(default_factory=Watch)
    regime: Regime | None = None
    runs: CrashCounts = field(default_factory=CrashCounts)
    timeline: Timeline = field(default_factory=Timeline)
    estimated: float = 0.0  # the part of `spend` that was worked out from tokens

    @classmethod
    def inheriting(cls, evidence: Evidence, contexts: dict[str, Evidence], now: float, **counts: Any) -> "Arm":
        """An arm whose evidence comes without its history."""
        arm = cls(now, evidence=evidence, contexts=contexts, due=evidence.weight, inherited=evidence.grades, **counts)
        arm.inherited_until = evidence.last or now
        arm.lose(max(evidence.grades - evidence.weight, 0.0), "earlier")
        return arm

    @property
    def clock(self) -> float:
        return self.evidence.clock

    def fade(self, step: float, cause: Loss) -> None:
        before = self.evidence.weight
        self.evidence = self.evidence.at(self.evidence.clock + step)
        if cause != "global":
            self.due *= math.exp(-step)
        if before:
            self.lose(before - self.evidence.weight, cause)

    def lose(self, weight: float, cause: Loss) -> None:
        if weight:
            self.lost[cause] = self.lost.get(cause, 0.0) + weight

    def count(self, grade: float, context: str, weight: float, sign: int, occurred: float) -> None:
        """Put a grade in (sign 1) or take it out (sign -1), at the weight that it has today."""
        self.evidence = self.evidence.plus(grade, sign * weight, sign, occurred)
        self.grade_sum += sign * grade
        self.timeline.add(occurred, grades=float(sign), total=sign * grade)
        self.due = max(self.due + sign * weight, 0.0)
        if context:
            for cells, keys in ((self.contexts, [context]), (self.facets, facets_of(context))):
                for key in keys:
                    cells[key] = cell = self._current(cells, key).plus(grade, sign * weight, sign, occurred)
                    if not cell.grades:
                        del cells[key]

    def count_measures(self, cost: float | None, metrics: dict[str, float], weight: float, sign: int) -> None:
        """Put in or take out what came with a grade."""
        if cost is not None:
            self.spend += sign * cost
            self.costed += sign
            self.add_measure(COST, Measure.of(cost, sign * weight, sign))
        for name, value in metrics.items():
            self.add_measure(name, Measure.of(value, sign * weight, sign))

    def context(self, key: str) -> Evidence:
        return self._current(self.contexts, key)

    def _current(self, cells: dict[str, Evidence], key: str) -> Evidence:
        cell = cells.get(key)
        return cell.at(self.evidence.clock) if cell else Evidence(clock=self.clock)

    def facet_sums(self, facet: str) -> tuple[float, float]:
        """The weight and the sum of its grades under one key=value."""
        if (cell := self.facets.get(facet)) is None:
            return 0.0, 0.0
        keep = math.exp(cell.clock - self.evidence.clock)
        return keep * (cell.successes + cell.failures), keep * cell.successes

    def sums(self) -> tuple[float, float, float]:
        """The weight, sum and sum of squares of its grades, with any prior beyond Beta(1, 1) as 0s and 1s."""
        evidence, ones, zeros = self.evidence, self.prior[0] - 1, self.prior[1] - 1
        return evidence.weight + ones + zeros, evidence.successes + ones, evidence.squares + ones

    def ease(self, calibration: Calibration) -> float:
        """How much of the sum of its grades is owed to the contexts that it met."""
        effects, facets, clock, total = calibration.effects, self.facets, self.evidence.clock, 0.0
        for facet in facets if len(facets) < len(effects) else effects:
            if (cell := facets.get(facet)) and (effect := effects.get(facet)):
                total += effect * (cell.successes + cell.failures) * math.exp(cell.clock - clock)
        return total

    def level(self, calibration: Calibration, rounds: int) -> tuple[float, float]:
        """The weight and the sum of the grades that tell how it does now, net of their contexts' ease."""
        if self.regime:
            return self.regime.evidence(rounds, self.clock)
        return self.evidence.weight, self.evidence.successes - self.ease(calibration)

    def measure(self, name: str) -> Measure | None:
        """None if it was never reported, or has faded to nothing."""
        measure = self.measures.get(name)
        if measure and measure.clock != self.evidence.clock:
            measure = measure.at(self.evidence.clock)
        return measure if measure and measure.weight > 1e-9 else None

    def add_measure(self, name: str, change: Measure) -> None:
        self.measures[name] = self.measures.get(name, Measure(clock=self.clock)).at(self.clock).joined(change)
        if not self.measures[name].count:
            del self.measures[name]

    def tally_ungraded(self, reason: str, change: int) -> None:
        self.ungraded[reason] = self.ungraded.get(reason, 0) + change
        if not self.ungraded[reason]:
            del self.ungraded[reason]

    def disinherit(self) -> None:
        """Drop evidence that all came in a snapshot, to make way for a later one."""
        self.evidence, self.contexts, self.facets, self.lost = Evidence(clock=self.clock), {}, {}, {}
        self.lose(self.retracted, "retracted")  # those sessions are ours, and may yet be graded again
        self.selections -= min(self.inherited, self.selections)
        self.grade_sum, self.due, self.inherited, self.inherited_until = 0.0, 0.0, 0, 0.0
        self.measures, self.spend, self.costed, self.estimated = {}, 0.0, 0, 0.0

    def take_over(self, other: "Arm") -> None:
        """Add another arm's evidence and counts to this one's, keeping this one's prior."""
        self.evidence = self.evidence.joined(other.evidence)
        for key in other.contexts:
            self.contexts[key] = self.context(key).joined(other.context(key))
            for facet in facets_of(key):
                self.facets[facet] = self._current(self.facets, facet).joined(other.context(key))
        for name, measure in other.measures.items():
            self.add_measure(name, measure.at(other.clock))
        for cause, weight in other.lost.items():
            self.lose(weight, cause)
        for reason, count in other.ungraded.items():
            self.tally_ungraded(reason, count)
        for name in ("selections", "pending", "retracted", "grade_sum", "spend", "costed", "due", "inherited"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.estimated += other.estimated
        self.timeline.take_over(other.timeline)
        self.inherited_until = max(self.inherited_until, other.inherited_until)
        latest = max(self.traffic.at, other.traffic.at)
        self.traffic = Traffic(self.traffic.count_at(latest) + other.traffic.count_at(latest), latest)
