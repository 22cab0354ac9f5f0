"""What an agent is told: before the experiment, before each batch, and after it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selector.base.names import Context
from selector.policies.base import Floats

Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Scales(NamedTuple):
    """The sizes of things in one outcome, as variances. They are alike for every arm, so they name no winner."""

    size: float  # the mean square of an outcome
    noise: float  # of one unit, given its arm, context and epoch
    contexts: float  # between contexts
    arms: float  # between arms
    by_context: float  # of an arm's advantage, from context to context
    by_epoch: float  # and from epoch to epoch


@dataclass(frozen=True, eq=False)
class Design:
    """Units come in a few kinds of context. Each kind has a row of `features`, and its share is in `weights`."""

    arms: list[str]
    outcomes: list[str]
    epochs: int
    batch: int
    contexts: list[Context]
    features: Floats
    weights: Floats
    arm_features: Floats | None
    costs: Floats  # of a unit, by arm
    scales: list[Scales]  # by outcome
    drifts: bool  # whether epochs differ
    graded: bool  # whether the first outcome is always from 0 to 1

    def blind(self) -> "Design":
        """As an agent has it that sees neither contexts nor epochs."""
        scales = [each._replace(noise=each.noise + each.contexts) for each in self.scales]
        return replace(self, contexts=[{}], features=np.zeros((1, 0)), weights=np.ones(1), scales=scales, drifts=False)


class Batch(NamedTuple):
    """The units that wait for an arm, by kind of context, and the arms that the constraints leave open."""

    epoch: int
    units: Counts
    allowed: Mask


class Results(NamedTuple):
    """A batch's sufficient statistics: `counts` by kind and arm, and `sums` by kind, arm and outcome.

    An environment that draws units one by one also gives their outcomes as `each`, in the order of the counts.
    """

    epoch: int
    counts: Counts
    sums: Floats
    each: Floats | None = None

    def blind(self) -> "Results":
        return Results(self.epoch, self.counts.sum(axis=0, keepdims=True), self.sums.sum(axis=0, keepdims=True))
