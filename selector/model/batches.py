"""History that is on its way in, and history that has arrived.

An import's sessions enter the ledger in short commits, and add up apart from the live arms, on clocks that start
at zero. Decay is linear, so one last event can fade the live arms and add those sums, and the result is that of
absorbing every session at that moment. Until then, and for ever if it never comes, they count for nothing.
"""

from msgspec import Struct

from selector.config.decay import Decay, Place
from selector.model.arms import Arm
from selector.model.events import Credit, Outcome, Staged


class StagedImport(Struct):
    batch: int  # the number of the event that began it
    began: float
    arms: dict[str, Arm] = {}
    rounds: int = 0


class ImportBatch(Struct):
    """An import that took effect, with where each of its arms stood just before."""

    origin: str
    digest: str
    at: float
    decay: Decay
    places: dict[str, Place]

    def outcome_of(self, event: Staged) -> Outcome:
        """The session as it would have been recorded, had it been graded when the import took effect."""
        credits = []
        for arm, grade, turn in event.grades:
            base = self.places[arm]
            clock = base.clock + self.decay.clock_at(turn, event.round, event.occurred - self.at)
            place = Place(base.seq, clock, base.turns + turn, base.rounds + event.round, base.by_hand)
            credits.append(Credit(arm, grade, place))
        return Outcome(credits, event.occurred, event.context, event.cost, event.metrics, imported=True)
