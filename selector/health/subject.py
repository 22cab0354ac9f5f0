"""All that a check may look at."""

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
    edits: list[Configured] = field(default_factory=list)  # of the last days, newest first
    file: str | None = None  # set where the state is another tool's file, which has no history and names no rule

    @property
    def own_samples(self) -> list[Sample]:
        """The recent grades that were not imported."""
        return [sample for sample in self.samples if not sample.outcome.imported]

    def kept(self, arm: str) -> float:
        return self.state.arms[arm].evidence.weight * self.state.idle_fade(self.now)

    def mean(self, arm: str) -> float:
        alpha, beta = self.state.posterior(arm, self.state.idle_fade(self.now))
        return alpha / (alpha + beta)
