"""What every policy provides."""

from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from selector.base.names import Context
from selector.model.calibration import Calibration
from selector.model.posteriors import ArmBelief
from selector.model.state import State

Floats = NDArray[np.float64]


class WorthEstimates(NamedTuple):
    """For each arm: what it is expected to be worth, the standard error of that, and an optimistic upper bound."""

    means: Floats
    deviations: Floats
    upper_bounds: Floats


class SelectionPolicy(Protocol):
    """Callers go by these attributes and methods, and never by a policy's name or class."""

    default_decay_rate: ClassVar[float]  # under per-arm decay
    explores_by_default: ClassVar[bool]  # the default of `explore.auto`
    weighs_costs: ClassVar[bool]  # it heeds `cost_weight` and the weights of metrics
    detects_drops: ClassVar[bool]  # it watches each arm for a drop, which needs a calibration from `fit`
    seeks_best_arm: ClassVar[bool]  # so `plateau` applies the stopping rule
    clearly_worse: ClassVar[float]  # the standard errors behind the leader at which an arm is not force-explored

    def probabilities(self, state: State, arms: list[str], context: Context, count: int, now: float) -> Floats:
        """Each arm's probability of being among the `count` picked. They sum to `count`, which is below len(arms)."""
        ...

    def estimates(self, state: State, arms: list[str], context: Context, now: float) -> WorthEstimates:
        """What each arm is worth in this context, for forced exploration and for budgets."""
        ...

    def reason(self, state: State, arm: str, context: Context, now: float) -> str:
        """What the policy expects of this arm, as a phrase for the decision's `reason`."""
        ...

    def beliefs(self, state: State, now: float) -> dict[str, ArmBelief]:
        """Its view of every arm, for `status`. Empty if it has none beyond each arm's own posterior."""
        ...

    def chance_of_best(self, state: State, arms: list[str], now: float) -> Floats:
        """The probability that each of these arms is the best of them."""
        ...

    def fit(self, state: State) -> Calibration | None:
        """A new fit of its model if one is due, which the caller records as an event."""
        ...


def posteriors(state: State, arms: list[str], now: float) -> Floats:
    """Each arm's own alpha and beta, as one row."""
    return np.array(state.posteriors(arms, now))
