"""What the pooled model has learned about a bandit as a whole. It is fitted now and then, and recorded."""

from msgspec import Struct

from selector.base.names import facets_of

LEAST_NOISE = 1e-5
_STEADYING = 25.0  # observations' worth of the overall mean, in the mean from which an arm's noise is worked out


class Calibration(Struct, frozen=True):
    """All spreads are variances."""

    mean: float
    noise: float  # of one grade
    dispersion: float  # an arm's noise, as a share of that of coin flips with its mean
    harness: float
    model: float
    arm: float
    effects: dict[str, float] = {}  # how much easier than usual each key=value is
    interactions: dict[str, float] = {}  # by context key: how much arms differ from their usual selves

    def noise_of(self, weight: float, total: float) -> float:
        mean = (total + self.mean * _STEADYING) / (weight + _STEADYING)
        return self.dispersion * mean * (1 - mean) + LEAST_NOISE

    def ease(self, context: str) -> float:
        """How much easier than usual the context with this key is."""
        total = 0.0
        for facet in facets_of(context):
            total += self.effects.get(facet, 0.0)
        return total
