"""What an arm keeps about its costs beyond their overall sums: sums by context, and its most expensive sessions."""

import math

from msgspec import Struct, structs

from selector.base.names import facets_of
from selector.model.measures import Measure

_SESSIONS_KEPT = 3  # more than one, so that the next is known when one is amended


class CostlySession(Struct, frozen=True, array_like=True):
    """A session's cost, with its weight as of the time when its arm's decay clock read `clock`."""

    id: str
    cost: float
    context: str
    weight: float
    clock: float

    def weight_at(self, clock: float) -> float:
        return self.weight * math.exp(self.clock - clock)


class CostRecord(Struct):
    """The sums are decayed lazily. `costliest` is ordered by decayed weight times cost, largest first."""

    facets: dict[str, Measure] = {}
    costliest: list[CostlySession] = []

    def count(self, session: CostlySession, sign: int) -> None:
        """Add a session (sign 1) or remove it (sign -1)."""
        if session.context:
            change = Measure.of(session.cost, sign * session.weight, sign)
            for facet in facets_of(session.context):
                self._add(facet, change, session.clock)
        if sign > 0:
            self._keep_costliest([*self.costliest, session], session.clock)
        else:
            self.costliest = [each for each in self.costliest if each.id != session.id]

    def of_facet(self, facet: str, clock: float) -> Measure | None:
        """Return the decayed sums for one key=value pair, or None if there are none left."""
        measure = self.facets[facet].at(clock) if facet in self.facets else None
        return measure if measure and measure.weight > 1e-9 else None

    def merge_from(self, other: "CostRecord", other_clock: float, clock: float) -> None:
        for facet, measure in other.facets.items():
            self._add(facet, measure.at(other_clock), clock)
        moved = [structs.replace(each, weight=each.weight_at(other_clock), clock=clock) for each in other.costliest]
        self._keep_costliest(self.costliest + moved, clock)

    def _add(self, facet: str, change: Measure, clock: float) -> None:
        self.facets[facet] = self.facets.get(facet, Measure(clock=clock)).at(clock).joined(change)
        if self.facets[facet].count <= 0:
            del self.facets[facet]

    def _keep_costliest(self, sessions: list[CostlySession], clock: float) -> None:
        self.costliest = sorted(sessions, key=lambda each: -each.cost * each.weight_at(clock))[:_SESSIONS_KEPT]
