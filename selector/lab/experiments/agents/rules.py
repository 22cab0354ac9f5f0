"""The built-in rules. Each works with any model, and in any form."""

from copy import deepcopy

import numpy as np
from scipy.special import log_ndtr, ndtr, softmax

from selector.lab.experiments.agents.base import Agent, to_the_best
from selector.lab.experiments.design import Batch, Results
from selector.lab.experiments.models.base import Belief
from selector.policies.base import Floats

_DESIGN_STEPS = 20


class UniformAgent(Agent):
    def assign(self, batch: Batch) -> Floats:
        return to_the_best(np.zeros(len(batch.allowed)), batch)


class ThompsonAgent(Agent):
    """Each arm's chance of being the best, from posterior samples."""

    def assign(self, batch: Batch) -> Floats:
        belief = self.belief(batch)
        return self._wins(belief, batch, min(_samples(belief), int(batch.units.sum())))

    def _valued(self, samples: Floats) -> Floats:
        return samples

    def _wins(self, belief: Belief, batch: Batch, count: int) -> Floats:
        samples = self._valued(belief.draw(count, self.rng))
        winners = (samples if batch.allowed.all() else np.where(batch.allowed, samples, -np.inf)).argmax(axis=2)
        kinds, arms = belief.mean.shape
        cells = winners + arms * np.arange(kinds)[:, None]
        return np.bincount(cells.ravel(), minlength=kinds * arms).reshape(kinds, arms) / count


class BudgetedThompson(ThompsonAgent):
    """By sampled reward over cost. A loss is multiplied instead, or the dearest arm would seem to lose least."""

    def _valued(self, samples: Floats) -> Floats:
        return np.where(samples > 0, samples / self.design.costs, samples * self.design.costs)


class TopTwoAgent(ThompsonAgent):
    """A sample's best arm with the chance `parameter`, and otherwise the best of a sample in which it is not."""

    parameter = 0.5

    def assign(self, batch: Batch) -> Floats:
        if batch.allowed.sum() == 1:
            return batch.allowed.astype(float)
        belief = self.belief(batch)
        count = _samples(belief)
        wins = self._wins(belief, batch, count)
        # A leader that won every sample still needs a challenger, so one more sample is shared among the likeliest.
        wins = (wins * count + _challengers(belief, batch, wins.argmax(axis=1)[:, None])) / (count + 1)
        odds = wins / (1 - wins)
        chances: Floats = wins * (self.parameter + (1 - self.parameter) * (odds.sum(axis=1, keepdims=True) - odds))
        return chances


class UpperBound(Agent):
    """The whole batch goes to the highest mean plus `parameter` deviations."""

    parameter = 2.0

    def assign(self, batch: Batch) -> Floats:
        belief = self.belief(batch)
        return to_the_best(_behind(belief) + self.parameter * belief.deviation, batch)


class ExpectedImprovement(Agent):
    """The whole batch goes to the arm that is expected to exceed the best mean by most."""

    def assign(self, batch: Batch) -> Floats:
        belief = self.belief(batch)
        z = _behind(belief) / belief.deviation
        return to_the_best(belief.deviation * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)), batch)


class DOptimal(Agent):
    """The split that leaves the least doubt, by the determinant of the posterior covariance, whatever it earns.

    At that split every arm in use is left equally in doubt, so each step moves units towards the more doubtful.
    """

    def assign(self, batch: Batch) -> Floats:
        now = self.model.belief(batch.epoch)
        units = batch.units[:, None] if len(now.mean) > 1 else batch.units.sum(keepdims=True)[:, None]
        if units.sum() == 1:
            return to_the_best(now.deviation, batch)
        shares = to_the_best(np.zeros_like(now.mean), batch)
        for _ in range(_DESIGN_STEPS):
            after, planned = deepcopy(self.model), units * shares
            after.update(Results(batch.epoch, planned, (planned * now.mean)[..., None]))  # type: ignore[arg-type]
            doubt = after.belief(batch.epoch).deviation ** 2
            shares = shares * (doubt if self.form == "contextual" else np.sum(units * doubt, axis=0))
            shares /= shares.sum(axis=1, keepdims=True)
        return shares


def _samples(belief: Belief) -> int:
    """Fewer where there are many kinds of context, each of which has few units."""
    return min(max(1_000_000 // belief.mean.size, 100), 1000 if belief.mean.shape[1] <= 20 else 300)


def _behind(belief: Belief) -> Floats:
    gaps: Floats = belief.mean - belief.mean.max(axis=1, keepdims=True)
    return gaps


def _challengers(belief: Belief, batch: Batch, leaders: np.ndarray) -> Floats:
    """In proportion to each other arm's chance of beating the leader."""
    mean, deviation = (np.take_along_axis(each, leaders, axis=1) for each in (belief.mean, belief.deviation))
    chances = log_ndtr((belief.mean - mean) / np.hypot(belief.deviation, deviation))
    others = batch.allowed & (np.arange(len(batch.allowed)) != leaders)
    shares: Floats = softmax(np.where(others, chances, -np.inf), axis=1)
    return shares
