"""The pooled model's hyperparameters, which are refitted periodically and recorded as an event."""

import math

from msgspec import Struct

from selector.base.names import facets_of

MIN_NOISE = 1e-5
_PRIOR_WEIGHT = 25.0  # pseudo-observations of the overall mean, added to an arm's mean when estimating its noise


class CostCalibration(Struct, frozen=True, omit_defaults=True):
    """What is known of costs across arms. `factors` are for the context key that best explains their spread."""

    guesses: dict[str, float] = {}  # by arm: the dollars for a session that published costs or list prices suggest
    relative: dict[str, float] = {}  # by arm: the logarithm of its expected cost, less the mean of those
    factors: dict[str, float] = {}  # by key=value pair: its cost as a multiple of the usual
    noise: float = 0.0  # the variance of the logarithm of one arm's cost, within one of those pairs
    are_factors_weak: bool = False  # the key explains too little to sway a single pick, so only ladders use it


class TaskCalibration(Struct, frozen=True, omit_defaults=True):
    """What a failed attempt says of the next. The defaults are about what public benchmarks show."""

    hardness: float = 1.0  # what a failure takes off another arm's grade, as a multiple of the usual
    hardness_variance: float = 0.09
    repeat: float = 0.5  # an arm's chance on a task that it has failed, as a share of an equal arm's
    cost_slope: float = 0.6  # of the logarithm of a retry's cost, on that of the failures before it
    cost_signal: float = 0.2  # how far the logarithm of a failure's cost is above the usual, on average
    leak: float = 0.0  # the share of failures that were first graded as passes
    softness: float = 0.0  # 0 if grades are all 0 or 1, and 1 if an arm always gets the same grade in between

    @property
    def cost_growth(self) -> float:
        """How much more than a first attempt a retry is expected to cost."""
        return math.exp(self.cost_slope * self.cost_signal)

    def cost_factor(self, signal: float, noise: float) -> float:
        """Return a retry's expected cost as a multiple of the usual, given the variance of the logarithm of a cost."""
        return math.exp(self.cost_slope * signal - self.cost_slope**2 * noise / 2)


class Calibration(Struct, frozen=True):
    """The fitted hyperparameters. `harness`, `model`, `arm` and `effort` are the variances of those random effects."""

    mean: float
    noise: float  # the variance of one grade
    dispersion: float  # an arm's variance, as a share of the Bernoulli variance at its mean
    harness: float
    model: float
    arm: float
    effects: dict[str, float] = {}  # the effect of each key=value pair on the grade; positive means easier
    interactions: dict[str, float] = {}  # by context key: the variance of the arm-by-context interaction
    effort: float = 0.0
    shares: dict[str, float] = {}  # each key=value pair's share of the evidence
    max_sample_ratio: float = 1.0  # the most that decayed grades count for, as a multiple of their weight
    trust: float = 0.0  # the probability that the published scores predict the grades
    costs: CostCalibration = CostCalibration()
    tasks: TaskCalibration = TaskCalibration()

    @property
    def is_outdated(self) -> bool:
        """Whether it comes from a ledger of format 1, whose fits lack the fields from `effort` on."""
        return not self.effort

    @property
    def main_key(self) -> str | None:
        """The context key by which the arms differ most."""
        return max(self.interactions, key=self.interactions.__getitem__, default=None)

    def bernoulli_variance(self, weight: float, total: float) -> float:
        """Return the variance of pass-or-fail grades with this weight and sum. No grade can vary more."""
        mean = (min(total, weight) + self.mean * _PRIOR_WEIGHT) / (weight + _PRIOR_WEIGHT)
        return mean * (1 - mean)

    def noise_of(self, weight: float, total: float) -> float:
        """Return the usual variance of one grade, for an arm whose grades have this weight and sum."""
        return self.dispersion * self.bernoulli_variance(weight, total) + MIN_NOISE

    def context_effect(self, context: str) -> float:
        """Return how much this context key adds to the expected grade. It is positive for easy tasks."""
        total = 0.0
        for facet in facets_of(context):
            total += self.effects.get(facet, 0.0)
        return total
