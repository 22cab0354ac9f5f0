"""Define the built-in allocation rules. Each works with any model and in any form."""

from copy import deepcopy

import numpy as np
from scipy.special import log_ndtr, ndtr, softmax

from selector.lab.experiments.agents.base import Agent, greedy_split
from selector.lab.experiments.design import Batch, Results
from selector.lab.experiments.models.base import Belief
from selector.policies.base import Floats

_DESIGN_STEPS = 20


class UniformAgent(Agent):
    def assign(self, batch: Batch) -> Floats:
        return greedy_split(np.zeros(len(batch.allowed)), batch)


class ThompsonAgent(Agent):
    """Assigns each arm its probability of being the best, estimated from posterior samples."""

    def assign(self, batch: Batch) -> Floats:
        belief = self.belief(batch)
        return self._wins(belief, batch, min(_samples(belief), int(batch.units.sum())))

    def _values(self, samples: Floats) -> Floats:
        return samples

    def _wins(self, belief: Belief, batch: Batch, count: int) -> Floats:
        samples = self._values(belief.draw(count, self.rng))
        winners = (samples if batch.allowed.all() else np.where(batch.allowed, samples, -np.inf)).argmax(axis=2)
        kinds, arms = belief.mean.shape
        cells = winners + arms * np.arange(kinds)[:, None]
        return np.bincount(cells.ravel(), minlength=kinds * arms).reshape(kinds, arms) / count


class BudgetedThompson(ThompsonAgent):
    """Thompson sampling on reward divided by cost.

    A negative reward is multiplied by the cost instead, or the most expensive arm would seem to lose the least.
    """

    def _values(self, samples: Floats) -> Floats:
        return np.where(samples > 0, samples / self.design.costs, samples * self.design.costs)


class TopTwoAgent(ThompsonAgent):
    """Top-two Thompson sampling.

    With probability `parameter` it picks the best arm of a posterior sample. Otherwise it picks the best arm of a
    sample in which that leader is not the best.
    """

    parameter = 0.5

    def assign(self, batch: Batch) -> Floats:
        if batch.allowed.sum() == 1:
            return batch.allowed.astype(float)
        belief = self.belief(batch)
        count = _samples(belief)
        wins = self._wins(belief, batch, count)
        # A leader that won every sample still needs a challenger, so the likeliest ones share one extra sample.
        wins = (wins * count + _challengers(belief, batch, wins.argmax(axis=1)[:, None])) / (count + 1)
        odds = wins / (1 - wins)
        probabilities: Floats = wins * (
            self.parameter + (1 - self.parameter) * (odds.sum(axis=1, keepdims=True) - odds)
        )
        return probabilities


class UpperBound(Agent):
    """Assigns the whole batch to the arm with the highest mean plus `parameter` standard deviations."""

    parameter = 2.0

    def assign(self, batch: Batch) -> Floats:
        belief = self.belief(batch)
        return greedy_split(_gaps_to_best(belief) + self.parameter * belief.deviation, batch)


class ExpectedImprovement(Agent):
    """Assigns the whole batch to the arm with the largest expected improvement over the best mean."""

    def assign(self, batch: Batch) -> Floats:
        belief = self.belief(batch)
        z = _gaps_to_best(belief) / belief.deviation
        return greedy_split(belief.deviation * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)), batch)


class DOptimal(Agent):
    """Chooses the split that minimises the determinant of the posterior covariance, regardless of reward.

    At the optimum, all arms in use have the same posterior variance, so each step moves units to the more uncertain
    arms.
    """

    def assign(self, batch: Batch) -> Floats:
        now = self.model.belief(batch.epoch)
        units = batch.units[:, None] if len(now.mean) > 1 else batch.units.sum(keepdims=True)[:, None]
        if units.sum() == 1:
            return greedy_split(now.deviation, batch)
        shares = greedy_split(np.zeros_like(now.mean), batch)
        for _ in range(_DESIGN_STEPS):
            after, planned = deepcopy(self.model), units * shares
            after.update(Results(batch.epoch, planned, (planned * now.mean)[..., None]))  # type: ignore[arg-type]
            variance = after.belief(batch.epoch).deviation ** 2
            shares = shares * (variance if self.form == "contextual" else np.sum(units * variance, axis=0))
            shares /= shares.sum(axis=1, keepdims=True)
        return shares


def _samples(belief: Belief) -> int:
    """Choose the number of posterior samples. It is smaller with many context kinds, since each has few units."""
    return min(max(1_000_000 // belief.mean.size, 100), 1000 if belief.mean.shape[1] <= 20 else 300)


def _gaps_to_best(belief: Belief) -> Floats:
    gaps: Floats = belief.mean - belief.mean.max(axis=1, keepdims=True)
    return gaps


def _challengers(belief: Belief, batch: Batch, leaders: np.ndarray) -> Floats:
    """Weight the other open arms in proportion to their probability of beating the leader."""
    mean, deviation = (np.take_along_axis(each, leaders, axis=1) for each in (belief.mean, belief.deviation))
    probabilities = log_ndtr((belief.mean - mean) / np.hypot(belief.deviation, deviation))
    others = batch.allowed & (np.arange(len(batch.allowed)) != leaders)
    shares: Floats = softmax(np.where(others, probabilities, -np.inf), axis=1)
    return shares
