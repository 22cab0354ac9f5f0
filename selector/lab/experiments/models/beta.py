"""Model each arm in each context kind with an independent Beta posterior, ignoring epochs."""

import numpy as np

from selector.lab.experiments.design import Design, Results
from selector.lab.experiments.models.base import Belief, Model, require_grades


class Beta(Model):
    def __init__(self, design: Design, outcome: int = 0) -> None:
        super().__init__(design, outcome)
        require_grades(design, "the Beta model")
        self._passes, self._total = (np.full((len(design.weights), len(design.arms)), prior) for prior in (1.0, 2.0))

    def update(self, results: Results) -> None:
        self._passes += results.sums[..., self.outcome]
        self._total += results.counts

    def belief(self, epoch: int | None = None, pooled: bool = False) -> Belief:
        mean = self._passes / self._total
        variance = mean * (1 - mean) / (self._total + 1)
        if pooled:
            weights = self.design.weights[None]
            mean, variance = weights @ mean, weights**2 @ variance
        total = mean * (1 - mean) / variance - 1  # alpha + beta of the Beta distribution with these moments
        alpha, beta = (mean * total)[:, None], ((1 - mean) * total)[:, None]
        return Belief(mean, np.sqrt(variance), lambda n, rng: rng.beta(alpha, beta, (len(mean), n, mean.shape[1])))
