"""What every policy provides."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from selector.base.names import Context
from selector.model.state import State

Floats = NDArray[np.float64]


class WorthEstimates(NamedTuple):
    """What each arm is thought to be worth, the standard error of that, and its worth with a bonus for doubt."""

    means: Floats
    deviations: Floats
    upper_bounds: Floats


class SelectionPolicy(Protocol):
    clearly_worse: float  # the standard errors behind the leader at which an arm is not force-explored

    def beliefs(self, state: State, arms: list[str], context: Context, now: float) -> WorthEstimates: ...

    def probabilities(self, state: State, arms: list[str], context: Context, count: int, now: float) -> Floats:
        """Each arm's chance of being among the `count` picked. They sum to `count`, which is below len(arms)."""
        ...

    def reason(self, state: State, arm: str, context: Context, now: float) -> str:
        """What the policy holds of this arm, in a phrase."""
        ...
