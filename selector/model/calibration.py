"""The pooled model's hyperparameters, which are refitted periodically and recorded as an event."""

from msgspec import Struct

from selector.base.names import facets_of

MIN_NOISE = 1e-5
_PRIOR_WEIGHT = 25.0  # pseudo-observations of the overall mean, added to an arm's mean when estimating its noise


class Calibration(Struct, frozen=True):
    """The fitted hyperparameters. `harness`, `model` and `arm` are the variances of those random effects."""

    mean: float
    noise: float  # the variance of one grade
    dispersion: float  # an arm's variance, as a share of the Bernoulli variance at its mean
    harness: float
    model: float
    arm: float
    effects: dict[str, float] = {}  # the effect of each key=value pair on the grade; positive means easier
    interactions: dict[str, float] = {}  # by context key: the variance of the arm-by-context interaction

    def noise_of(self, weight: float, total: float) -> float:
        """Return the variance of one grade, for an arm whose grades have this weight and sum."""
        mean = (total + self.mean * _PRIOR_WEIGHT) / (weight + _PRIOR_WEIGHT)
        return self.dispersion * mean * (1 - mean) + MIN_NOISE

    def context_effect(self, context: str) -> float:
        """Return how much this context key adds to the expected grade. It is positive for easy tasks."""
        total = 0.0
        for facet in facets_of(context):
            total += self.effects.get(facet, 0.0)
        return total
