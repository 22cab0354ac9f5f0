"""A pick in progress: the caller's request, and what the stages have computed so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from selector.base.names import Context
from selector.engine.transaction import Transaction
from selector.model.events import ForcedBy
from selector.model.tasks import Task
from selector.policies.grid import capped
from selector.policies.ladders.planner import Planner
from selector.policies.sampler import draw

Probabilities = dict[str, float]


class ForcedExploration(NamedTuple):
    """With probability `share`, one of the session's arms is drawn from `weights` instead of by the policy."""

    share: float
    weights: dict[str, float]
    cause: ForcedBy

    def forced(self, probabilities: Probabilities, count: int) -> Probabilities:
        """Return each arm's inclusion probability, given that the session is forced."""
        total = sum(self.weights.values())
        vector = {arm: self.weights.get(arm, 0.0) / total + p * (count - 1) / count for arm, p in probabilities.items()}
        if count == 1:
            return vector
        return dict(zip(vector, capped(np.array(list(vector.values())), count).tolist(), strict=True))

    def blend(self, probabilities: Probabilities, count: int) -> Probabilities:
        """Return each arm's overall inclusion probability, across forced and unforced sessions."""
        forced = self.forced(probabilities, count)
        return {arm: min(p + self.share * (forced[arm] - p), 1.0) for arm, p in probabilities.items()}


@dataclass(slots=True)
class Pick:
    """The fields up to `task` are the request. The stages fill in the others."""

    tx: Transaction
    context: Context
    count: int = 1
    only: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    force_explore: bool = False
    task: Task | None = None
    arms: list[str] = field(default_factory=list)  # the arms that may be picked
    left_out: dict[str, str] = field(default_factory=dict)  # why each other arm may not be
    probabilities: Probabilities = field(default_factory=dict)  # before any forced exploration
    exploration: ForcedExploration | None = None
    allowance: float | None = None  # the dollars that a session may cost on average, under a budget
    is_over_budget: bool = False  # the budget has moved the probabilities toward cheaper arms
    planner: Planner | None = None  # for a task
    later_arms: list[str] = field(default_factory=list)  # the arms that the task's plan may use

    @property
    def is_planned(self) -> bool:
        """Whether the policy chooses the task's ladder, as opposed to moving on through pinned or untried arms."""
        return self.task is not None and self.tx.policy.plans_ladders and not self.tx.state.settings.ladder.pin

    @property
    def overall_probabilities(self) -> Probabilities:
        """Each arm's true probability of being picked, which is what the ledger records."""
        return self.exploration.blend(self.probabilities, self.count) if self.exploration else self.probabilities

    def draw(self) -> tuple[list[str], ForcedBy | None]:
        """Draw the arms. Also returns what forced the first of them, if anything did."""
        rng = self.tx.rng
        # Deciding first whether to force, and then drawing, is equivalent to one draw from the blended probabilities.
        if not (self.exploration and rng.random() < self.exploration.share):
            return draw(self.probabilities, self.count, rng), None
        targets = self.exploration.weights
        arms = draw(self.exploration.forced(self.probabilities, self.count), self.count, rng)
        arms.sort(key=lambda arm: arm not in targets)
        return arms, self.exploration.cause if arms[0] in targets else None
