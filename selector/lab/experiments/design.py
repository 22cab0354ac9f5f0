"""Define the records that an agent receives: before the experiment, before each batch, and after each batch."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selector.base.names import Context
from selector.policies.base import Floats

Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Scales(NamedTuple):
    """The variance components of one outcome, from which a model sets its priors.

    They are the same for every arm, so they do not reveal which arm is best.

    Attributes:
        size: The mean square of the outcome.
        noise: The variance of one unit's outcome, given its arm, context and epoch.
        contexts: The variance between contexts.
        arms: The variance between arms.
        by_context: The variance of an arm's advantage from context to context.
        by_epoch: The variance of an arm's advantage from epoch to epoch.
    """

    size: float
    noise: float
    contexts: float
    arms: float
    by_context: float
    by_epoch: float


@dataclass(frozen=True, eq=False)
class Design:
    """What an agent knows about an experiment before it starts.

    Each experimental unit belongs to one of a finite number of context kinds.

    Attributes:
        arms: The names of the arms.
        outcomes: The names of the outcomes. Agents maximise the first.
        epochs: The number of batches in a run.
        batch: The number of units in a batch.
        contexts: The context of each kind.
        features: The features of the contexts, with one row for each kind.
        weights: The share of the units that is of each kind.
        arm_features: The features of the arms, with one row for each arm, or None.
        costs: The cost of one unit, for each arm.
        scales: The variance components of each outcome.
        drifts: Whether the means differ between epochs.
        graded: Whether the first outcome is always from 0 to 1.
    """

    arms: list[str]
    outcomes: list[str]
    epochs: int
    batch: int
    contexts: list[Context]
    features: Floats
    weights: Floats
    arm_features: Floats | None
    costs: Floats
    scales: list[Scales]
    drifts: bool
    graded: bool

    def blind(self) -> "Design":
        """Reduce the design to what an agent that ignores contexts and epochs sees.

        Returns:
            A copy with one context kind and no drift, in which the variance between contexts counts as noise.
        """
        scales = [each._replace(noise=each.noise + each.contexts) for each in self.scales]
        return replace(self, contexts=[{}], features=np.zeros((1, 0)), weights=np.ones(1), scales=scales, drifts=False)


class Batch(NamedTuple):
    """The units that an agent must assign to arms.

    Attributes:
        epoch: The index of the epoch, from 0.
        units: The number of units of each context kind.
        allowed: Whether the constraints let each arm take units.
    """

    epoch: int
    units: Counts
    allowed: Mask


class Results(NamedTuple):
    """The outcomes of a batch, as sufficient statistics.

    Attributes:
        epoch: The index of the epoch, from 0.
        counts: The number of units, with shape (context kinds, arms).
        sums: The sums of their outcomes, with shape (context kinds, arms, outcomes).
        each: The individual outcomes, with shape (units, outcomes) and in the order of the flattened `counts`. It is
            None unless the environment draws units one by one.
    """

    epoch: int
    counts: Counts
    sums: Floats
    each: Floats | None = None

    def blind(self) -> "Results":
        """Pool the results over the context kinds.

        Returns:
            Results with one context kind and no individual outcomes.
        """
        return Results(self.epoch, self.counts.sum(axis=0, keepdims=True), self.sums.sum(axis=0, keepdims=True))
