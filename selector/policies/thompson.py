"""Thompson sampling (Thompson, 1933): pick each arm with the probability that it is the best.

This is the textbook rule on each arm's overall posterior. It ignores both the context and the cost, and leaves out
the grades of retries, whose tasks are harder than the rest.
"""

from typing import ClassVar

import numpy as np

from selector.base.names import Context, context_key
from selector.config.decay import DEFAULT_RATE
from selector.model.calibration import Calibration
from selector.model.posteriors import ArmBelief, PublishedHint
from selector.model.state import State
from selector.policies.base import Floats, TaskBeliefs, WorthEstimates, posteriors
from selector.policies.costs.by_arm import cost_beliefs
from selector.policies.grid import BetaRace, beta_masses, chance_of_top, probability_within


class Thompson:
    default_decay_rate: ClassVar[float] = DEFAULT_RATE
    explores_by_default: ClassVar[bool] = False
    weighs_costs: ClassVar[bool] = False
    uses_published_scores: ClassVar[bool] = False
    detects_drops: ClassVar[bool] = False
    plans_ladders: ClassVar[bool] = False
    seeks_best_arm: ClassVar[bool] = False
    clearly_worse: ClassVar[float] = 2.5

    def __init__(self) -> None:
        self._race = BetaRace()

    def estimates(self, state: State, arms: list[str], context: Context, now: float) -> WorthEstimates:
        alpha, beta = posteriors(state, arms, now).T
        means = alpha / (alpha + beta)
        deviations = np.sqrt(means * (1 - means) / (alpha + beta + 1))
        return WorthEstimates(means, deviations, means + 2 * deviations)

    def probabilities(self, state: State, arms: list[str], context: Context, count: int, now: float) -> Floats:
        if count == 1:
            return self._race.probabilities(state.posteriors(arms, now))
        return chance_of_top(beta_masses(posteriors(state, arms, now)), count)

    def task_beliefs(self, state: State, context: Context, now: float) -> TaskBeliefs:
        means, deviations, upper_bounds = self.estimates(state, list(state.arms), context, now)
        costs = estimates.means if (estimates := cost_beliefs(state)) else None
        return TaskBeliefs(means, deviations, upper_bounds - means, costs)

    def grades_to_lead(self, state: State, arms: list[str], context: Context, now: float) -> Floats:
        means, deviations, _ = self.estimates(state, arms, context, now)
        return np.full(len(arms), (means - deviations).max())

    def busy_facets(self, state: State) -> dict[str, float]:
        return {}

    def reason(self, state: State, arm: str, context: Context, now: float) -> str:
        [(alpha, beta)] = state.posteriors([arm], now)
        scope = " without its retries" if state.arms[arm].retries.grades else ""
        return f"its posterior{scope} is Beta({alpha:.2f}, {beta:.2f}), mean {alpha / (alpha + beta):.2f}"

    def beliefs(self, state: State, context: Context, now: float) -> dict[str, ArmBelief]:
        return {}

    def published_hint(self, state: State, arm: str, now: float) -> PublishedHint | None:
        return None

    def probability_of_best(self, state: State, arms: list[str], context: Context, now: float) -> Floats:
        return chance_of_top(beta_masses(_posteriors_in(state, arms, context, now), 4))

    def probability_within(self, state: State, arms: list[str], arm: str, context: Context, now: float) -> float:
        masses = beta_masses(_posteriors_in(state, arms, context, now), 4)
        return probability_within(masses, arms.index(arm), state.settings.explore.tolerance)

    def fit(self, state: State) -> Calibration | None:
        return None


def _posteriors_in(state: State, arms: list[str], context: Context, now: float) -> Floats:
    """Return each arm's posterior from its grades for one key=value pair, or from all of them."""
    if len(context) != 1:
        return posteriors(state, arms, now)
    facet, fade = context_key(context), state.idle_fade(now)
    return np.array([state.arms[name].first_attempt_posterior(facet, fade) for name in arms])
