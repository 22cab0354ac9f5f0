"""One arm's evidence and counts."""

import math
from typing import Any, Literal

from msgspec import Struct, field

from selector.base.names import facets_of
from selector.base.times import DAY
from selector.model.calibration import Calibration
from selector.model.costs import CostlySession, CostRecord
from selector.model.evidence import Evidence
from selector.model.measures import CENT, COST, Measure
from selector.model.regimes import Regime, Watch
from selector.model.retries import Moments, Retry, RetryRecord
from selector.model.timeline import Timeline

Loss = Literal["per-arm", "global", "time", "by-hand", "reset", "retracted", "earlier"]

TRAFFIC_SPAN = 3 * DAY


class Traffic(Struct, array_like=True):
    """A count of grades that decays over a few days, used to estimate the current rate of sessions."""

    count: float = 0.0
    at: float = 0.0

    def count_at(self, now: float) -> float:
        return self.count * math.exp(min(self.at - now, 0.0) / TRAFFIC_SPAN)

    def add(self, occurred: float) -> None:
        now = max(self.at, occurred)
        self.count, self.at = self.count_at(now) + math.exp((occurred - now) / TRAFFIC_SPAN), now

    def per_day(self, now: float, since: float) -> float:
        # A new bandit counts as at least a day old, so that a burst of test calls is not mistaken for its usual rate.
        exposure = -TRAFFIC_SPAN * math.expm1(-max(now - since, DAY) / TRAFFIC_SPAN)
        return self.count_at(now) / exposure * DAY


class EndingCounts(Struct, array_like=True):
    """Decayed counts over about the last 100 sessions: `heard` were graded or voided, and `unheard` expired."""

    heard: float = 0.0
    unheard: float = 0.0

    def add(self, heard: bool) -> None:
        self.heard, self.unheard = 0.99 * self.heard + heard, 0.99 * self.unheard + (not heard)

    def count_late_ending(self) -> None:
        """Move one session from `unheard` to `heard`, because it was graded or voided after it expired."""
        self.heard, self.unheard = self.heard + min(self.unheard, 1.0), max(self.unheard - 1, 0.0)


class CrashCounts(Struct, array_like=True):
    """Decayed counts over about the last 100 sessions that were either graded or crashed."""

    graded: float = 0.0
    crashed: float = 0.0

    def add(self, crashed: bool) -> None:
        self.graded, self.crashed = 0.99 * self.graded + (not crashed), 0.99 * self.crashed + crashed


class Arm(Struct):
    """One arm's decayed evidence and lifetime counts. The field names are part of the disk format.

    `evidence` is always up to date. Per-context evidence is decayed lazily, when it is read or changed.
    """

    added: float
    prior: tuple[float, float] = (1.0, 1.0)
    evidence: Evidence = field(default_factory=Evidence)
    contexts: dict[str, Evidence] = {}
    turns: int = 0  # grades received, which per-arm decay counts
    by_hand: float = 0.0  # the part of the decay clock that came from resets and one-off decay
    lost: dict[Loss, float] = {}  # the weight of evidence that was lost, by cause
    selections: int = 0
    pending: int = 0
    ungraded: dict[str, int] = {}  # by reason: "expired", or why it was voided
    retracted: int = 0
    grade_sum: float = 0.0
    spend: float = 0.0
    costed: int = 0  # grades that came with a cost
    traffic: Traffic = field(default_factory=Traffic)
    due: float = 0.0  # the weight that its evidence would have under per-arm decay instead of global decay
    inherited: int = 0  # grades that were imported in a snapshot
    inherited_until: float = 0.0  # sessions that began after this time are not in that snapshot
    fruitless: int = 0  # picks that ended with no grade, since its last grade
    forced: int = 0  # forced picks, since its last grade
    endings: EndingCounts = field(default_factory=EndingCounts)
    facets: dict[str, Evidence] = {}  # the evidence in `contexts`, summed for each key=value pair
    measures: dict[str, Measure] = {}
    watch: Watch = field(default_factory=Watch)  # the drop detector
    regime: Regime | None = None  # its grades since the last detected drop
    runs: CrashCounts = field(default_factory=CrashCounts)
    timeline: Timeline = field(default_factory=Timeline)
    estimated: float = 0.0  # the part of `spend` that was estimated from token counts
    costs: CostRecord = field(default_factory=CostRecord)
    retries: RetryRecord = field(default_factory=RetryRecord)
    taken_back: Moments = field(default_factory=Moments)  # weighs the passes that were amended to failures

    @classmethod
    def inheriting(cls, evidence: Evidence, contexts: dict[str, Evidence], now: float, **counts: Any) -> "Arm":
        """Create an arm from a snapshot, which has evidence but no history."""
        arm = cls(now, evidence=evidence, contexts=contexts, due=evidence.weight, inherited=evidence.grades, **counts)
        arm.inherited_until = evidence.last or now
        arm.lose(max(evidence.grades - evidence.weight, 0.0), "earlier")
        return arm

    @property
    def clock(self) -> float:
        return self.evidence.clock

    def fade(self, step: float, cause: Loss) -> None:
        """Decay the evidence by a factor of exp(-step), and record the lost weight under `cause`."""
        before = self.evidence.weight
        if cause == "by-hand":  # the user wants the bandit to be less sure, and not only to favour later grades
            self.facets = {facet: cell.at(self.clock).thinned(step) for facet, cell in self.facets.items()}
            self.evidence = self.evidence.thinned(step)
        else:
            self.evidence = self.evidence.at(self.evidence.clock + step)
        if cause != "global":
            self.due *= math.exp(-step)
        if before:
            self.lose(before - self.evidence.weight, cause)

    def lose(self, weight: float, cause: Loss) -> None:
        if weight:
            self.lost[cause] = self.lost.get(cause, 0.0) + weight

    def count(self, grade: float, context: str, weight: float, sign: int, occurred: float) -> None:
        """Add a grade (sign 1) or remove it (sign -1), at its current decayed weight."""
        self.evidence = self.evidence.plus(grade, sign * weight, sign, occurred)
        self.grade_sum += sign * grade
        self.timeline.add(occurred, grades=float(sign), total=sign * grade)
        self.due = max(self.due + sign * weight, 0.0)
        if context:
            for cells, keys in ((self.contexts, [context]), (self.facets, facets_of(context))):
                for key in keys:
                    cells[key] = cell = self._decayed_cell(cells, key).plus(grade, sign * weight, sign, occurred)
                    if not cell.grades:
                        del cells[key]

    def count_cost(self, session_id: str, cost: float, context: str, weight: float, sign: int) -> None:
        """Add (sign 1) or remove (sign -1) the cost that came with a grade."""
        self.spend += sign * cost
        self.costed += sign
        self.add_measure(COST, Measure.of(cost, sign * weight, sign))
        self.costs.count(CostlySession(session_id, cost, context, weight, self.evidence.clock), sign)

    def count_retry(
        self, retry: Retry, grade: float, cost: float | None, context: str, weight: float, sign: int
    ) -> None:
        """Add (sign 1) or remove (sign -1) what marks a grade and its cost as those of a retry."""
        self.retries.count(retry, grade, context, weight, sign, self.clock)
        if cost is not None:
            self.retries.count_cost(retry, math.log(cost + CENT), weight, sign, self.clock)

    def count_metrics(self, metrics: dict[str, float], weight: float, sign: int) -> None:
        """Add (sign 1) or remove (sign -1) the metrics that came with a grade."""
        for name, value in metrics.items():
            self.add_measure(name, Measure.of(value, sign * weight, sign))

    def context(self, key: str) -> Evidence:
        return self._decayed_cell(self.contexts, key)

    def _decayed_cell(self, cells: dict[str, Evidence], key: str) -> Evidence:
        cell = cells.get(key)
        return cell.at(self.evidence.clock) if cell else Evidence(clock=self.clock)

    def facet_sums(self, facet: str) -> tuple[float, float]:
        """Return the weight and the sum of its grades for one key=value pair."""
        if (cell := self.facets.get(facet)) is None:
            return 0.0, 0.0
        keep = math.exp(cell.clock - self.evidence.clock)
        return keep * (cell.successes + cell.failures), keep * cell.successes

    def fair_sums(self, facet: str, hardness: float) -> tuple[float, float]:
        """Return the weight and the sum of its grades, overall or for one pair, net of its retries' handicaps."""
        weight, total = self.facet_sums(facet) if facet else (self.evidence.weight, self.evidence.successes)
        return weight, total + self.retries.lift(facet, hardness, self.evidence.clock)

    def first_attempt_posterior(self, facet: str, fade: float) -> tuple[float, float]:
        """Return (alpha, beta) from its grades, overall or for one pair, other than those of retries."""
        weight, total = self.facet_sums(facet) if facet else (self.evidence.weight, self.evidence.successes)
        later_weight, later_total = self.retries.sums(facet, self.clock)
        successes, failures = total - later_total, weight - total - (later_weight - later_total)
        return self.prior[0] + fade * max(successes, 0.0), self.prior[1] + fade * max(failures, 0.0)

    def sums(self, hardness: float) -> tuple[float, float, float]:
        """Return the weight, sum and sum of squares of its grades, with its retries restated as first attempts.

        Any prior beyond Beta(1, 1) counts as 0s and 1s.
        """
        evidence, ones, zeros = self.evidence, self.prior[0] - 1, self.prior[1] - 1
        weight, total, squares = evidence.weight + ones + zeros, evidence.successes + ones, evidence.squares + ones
        if not self.retries.grades or weight < 1e-12:
            return weight, total, squares
        variance = squares / weight - (total / weight) ** 2
        more_weight, more_total = self.retries.correction("", hardness, evidence.clock)
        weight, total = weight + more_weight, total + more_total
        return weight, total, weight * variance + total * total / weight

    def context_effect_sum(self, calibration: Calibration) -> float:
        """Return the part of the sum of its grades that is explained by the effects of their contexts."""
        effects, facets, clock, total = calibration.effects, self.facets, self.evidence.clock, 0.0
        for facet in facets if len(facets) < len(effects) else effects:
            if (cell := facets.get(facet)) and (effect := effects.get(facet)):
                total += effect * (cell.successes + cell.failures) * math.exp(cell.clock - clock)
        return total

    def level(self, calibration: Calibration, rounds: int) -> tuple[float, float]:
        """Return the weight and the sum of the grades that reflect its current quality, net of context effects."""
        if self.regime:
            return self.regime.evidence(rounds, self.clock)
        weight, total = self.fair_sums("", calibration.tasks.hardness)
        return weight, total - self.context_effect_sum(calibration)

    def measure(self, name: str) -> Measure | None:
        """Return the decayed sums for a metric, or None if it was never reported or has decayed to nothing."""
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

    def discard_snapshot(self) -> None:
        """Discard the evidence, which must all have come from a snapshot, so that newer data can replace it."""
        self.evidence, self.contexts, self.facets, self.lost = Evidence(clock=self.clock), {}, {}, {}
        self.lose(self.retracted, "retracted")  # those sessions are in this ledger, and may be graded again
        self.selections -= min(self.inherited, self.selections)
        self.grade_sum, self.due, self.inherited, self.inherited_until = 0.0, 0.0, 0, 0.0
        self.measures, self.spend, self.costed, self.estimated = {}, 0.0, 0, 0.0
        self.costs, self.retries = CostRecord(), RetryRecord()

    def merge_from(self, other: "Arm") -> None:
        """Add another arm's evidence and counts to this one's, keeping this one's prior."""
        self.evidence = self.evidence.joined(other.evidence)
        for key in other.contexts:
            self.contexts[key] = self.context(key).joined(other.context(key))
            for facet in facets_of(key):
                self.facets[facet] = self._decayed_cell(self.facets, facet).joined(other.context(key))
        for name, measure in other.measures.items():
            self.add_measure(name, measure.at(other.clock))
        self.costs.merge_from(other.costs, other.clock, self.clock)
        self.retries.merge_from(other.retries, other.clock, self.clock)
        self.taken_back = self.taken_back.plus(other.taken_back.at(other.clock), self.clock)
        for cause, weight in other.lost.items():
            self.lose(weight, cause)
        for reason, count in other.ungraded.items():
            self.tally_ungraded(reason, count)
        for name in ("selections", "pending", "retracted", "grade_sum", "spend", "costed", "due", "inherited"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.estimated += other.estimated
        self.timeline.merge_from(other.timeline)
        self.inherited_until = max(self.inherited_until, other.inherited_until)
        latest = max(self.traffic.at, other.traffic.at)
        self.traffic = Traffic(self.traffic.count_at(latest) + other.traffic.count_at(latest), latest)
