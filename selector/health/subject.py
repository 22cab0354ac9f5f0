"""The input to an audit's checks."""

from collections.abc import Callable
from dataclasses import dataclass, field

from selector.health.drops import Drop
from selector.health.window import Sample
from selector.model.events import Configured
from selector.model.state import State


@dataclass(frozen=True)
class Subject:
    state: State
    now: float
    samples: list[Sample] = field(default_factory=list)
    drops: list[Drop] = field(default_factory=list)
    edits: list[Configured] = field(default_factory=list)  # settings changes of the last few days, newest first
    file: str | None = None  # set when auditing another tool's file, which has no history and no decay rule
    grades_of: Callable[[str], dict[str, float]] = lambda session_id: {}  # a session's current grades, by arm

    @property
    def own_samples(self) -> list[Sample]:
        """The recent grades that were not imported."""
        return [sample for sample in self.samples if not sample.outcome.imported]

    def kept(self, arm: str) -> float:
        """Return the arm's current effective sample size."""
        return self.state.arms[arm].evidence.weight * self.state.idle_fade(self.now)

    def lift(self, arm: str) -> float:
        """Return what the arm's mean grade has lost to its retries."""
        held = self.state.arms[arm]
        return held.retries.lift("", self.state.hardness, held.clock) / max(held.evidence.weight, 1e-300)

    def mean(self, arm: str) -> float:
        alpha, beta = self.state.posterior(arm, self.state.idle_fade(self.now))
        return alpha / (alpha + beta)
