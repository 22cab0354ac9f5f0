"""The protocol that every policy implements."""

from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from selector.base.names import Context
from selector.model.calibration import Calibration
from selector.model.posteriors import ArmBelief, PublishedHint
from selector.model.state import State

Floats = NDArray[np.float64]


class WorthEstimates(NamedTuple):
    """Each arm's expected worth, its standard error, and an optimistic upper bound.

    Worth is the grade, plus the weighted cost and metrics if the policy uses them.
    """

    means: Floats
    deviations: Floats
    upper_bounds: Floats


class TaskBeliefs(NamedTuple):
    """What a first attempt at a task would bring, for every arm in the order of `state.arms`.

    The bonuses are the policy's for exploring. Costs are in dollars, and None if none is known.
    """

    grades: Floats
    deviations: Floats
    bonuses: Floats
    costs: Floats | None
    cost_bonuses: Floats | float = 0.0  # what may be hoped to come off the logarithm of each cost
    cost_noise: float = 0.0  # the variance of the logarithm of one session's cost
    extras: Floats | float = 0.0  # the worth that the weighted metrics add
    widths: Floats | float = 1e-3  # how close to the best an arm's ladder must be to share the picks


class SelectionPolicy(Protocol):
    """Callers rely only on these attributes and methods, never on a policy's name or class."""

    default_decay_rate: ClassVar[float]  # under per-arm decay
    explores_by_default: ClassVar[bool]  # the default of `explore.auto`
    weighs_costs: ClassVar[bool]  # whether it uses `cost_weight` and the weights of metrics
    uses_published_scores: ClassVar[bool]
    detects_drops: ClassVar[bool]  # whether it detects drops in an arm's grades, which needs a calibration from `fit`
    plans_ladders: ClassVar[bool]  # if not, a task moves on to its ordinary pick among the arms not yet tried
    seeks_best_arm: ClassVar[bool]  # whether `plateau` should apply the stopping rule
    clearly_worse: ClassVar[float]  # a new arm within this many standard errors of the leader is force-explored at once

    def probabilities(self, state: State, arms: list[str], context: Context, count: int, now: float) -> Floats:
        """Return each arm's probability of being picked. They sum to `count`, which is less than len(arms)."""
        ...

    def estimates(self, state: State, arms: list[str], context: Context, now: float) -> WorthEstimates:
        """Estimate each arm's worth in this context, for forced exploration and budgets."""
        ...

    def task_beliefs(self, state: State, context: Context, now: float) -> TaskBeliefs:
        """Estimate a first attempt at a task in this context, for planning or describing its ladder."""
        ...

    def grades_to_lead(self, state: State, arms: list[str], context: Context, now: float) -> Floats:
        """Return the lowest mean grade with which each arm could be the best in this context, given what it costs."""
        ...

    def busy_facets(self, state: State) -> dict[str, float]:
        """Return the common key=value pairs that it may pick by, each with its share of the sessions."""
        ...

    def reason(self, state: State, arm: str, context: Context, now: float) -> str:
        """Describe what the policy expects of this arm, as a phrase for the decision's `reason`."""
        ...

    def beliefs(self, state: State, context: Context, now: float) -> dict[str, ArmBelief]:
        """Return its estimate of every arm for `status`, or nothing if it uses only each arm's own posterior."""
        ...

    def published_hint(self, state: State, arm: str, now: float) -> PublishedHint | None:
        """Return what the published scores do for this arm, or None if it uses none."""
        ...

    def probability_of_best(self, state: State, arms: list[str], context: Context, now: float) -> Floats:
        """Return the probability that each of these arms is the best of them."""
        ...

    def probability_within(self, state: State, arms: list[str], arm: str, context: Context, now: float) -> float:
        """Return the probability that none of the arms beats this one by more than `explore.tolerance`."""
        ...

    def fit(self, state: State) -> Calibration | None:
        """Refit the model if that is due, or return None. The caller records the result as an event."""
        ...


def posteriors(state: State, arms: list[str], now: float) -> Floats:
    """Return an array with one (alpha, beta) row for each arm, from its first attempts."""
    return np.array(state.posteriors(arms, now))
