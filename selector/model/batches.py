"""Batches of imported history, both staged and completed.

An import writes its sessions to the ledger in short commits. They are summed separately from the live arms, on decay
clocks that start at zero. Decay is linear, so one final event can decay the live arms and add those sums, with the same
result as grading every session at that moment. The sessions have no effect unless that event is written.
"""

from msgspec import Struct

from selector.config.decay import Decay, Place
from selector.model.arms import Arm
from selector.model.events import Credit, FileMark, Outcome, Staged
from selector.model.retries import TaskLessons


class StagedImport(Struct):
    batch: int  # the number of the event that began it
    began: float
    arms: dict[str, Arm] = {}
    rounds: int = 0


class ImportBatch(Struct):
    """A completed import. `places` holds each of its arms' positions just before it took effect."""

    origin: str
    digest: str
    at: float
    decay: Decay
    places: dict[str, Place]
    lessons: TaskLessons | None = None
    mark: FileMark | None = None
    began: float | None = None  # the time that its sessions have if their rows gave none

    def outcome_of(self, event: Staged) -> Outcome:
        """Return the outcome that a staged session would have if it had been graded when the import took effect."""
        credits = []
        for arm, grade, turn in event.grades:
            base = self.places[arm]
            clock = base.clock + self.decay.clock_at(turn, event.round, event.occurred - self.at)
            place = Place(base.seq, clock, base.turns + turn, base.rounds + event.round, base.by_hand)
            credits.append(Credit(arm, grade, place))
        figures = event.occurred, event.context, event.cost, event.metrics
        return Outcome(credits, *figures, imported=True, task=event.task, retry=event.retry)
