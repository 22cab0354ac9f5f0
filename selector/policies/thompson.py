"""Thompson sampling (Thompson, 1933): pick each arm with the probability that it is the best.

This is the textbook rule on each arm's overall posterior. It ignores both the context and the cost.
"""

from typing import ClassVar

import numpy as np

from selector.base.names import Context
from selector.config.decay import DEFAULT_RATE
from selector.model.calibration import Calibration
from selector.model.posteriors import ArmBelief
from selector.model.state import State
from selector.policies.base import Floats, WorthEstimates, posteriors
from selector.policies.grid import BetaRace, beta_masses, chance_of_top


class Thompson:
    default_decay_rate: ClassVar[float] = DEFAULT_RATE
    explores_by_default: ClassVar[bool] = False
    weighs_costs: ClassVar[bool] = False
    detects_drops: ClassVar[bool] = False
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

    def reason(self, state: State, arm: str, context: Context, now: float) -> str:
        alpha, beta = state.posterior(arm, state.idle_fade(now))
        return f"its posterior is Beta({alpha:.2f}, {beta:.2f}), mean {alpha / (alpha + beta):.2f}"

    def beliefs(self, state: State, now: float) -> dict[str, ArmBelief]:
        return {}

    def probability_of_best(self, state: State, arms: list[str], now: float) -> Floats:
        return chance_of_top(beta_masses(posteriors(state, arms, now), 4))

    def fit(self, state: State) -> Calibration | None:
        return None
