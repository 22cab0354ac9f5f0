"""Define the base class for agents."""

from typing import Literal

import numpy as np
from numpy.random import Generator

from selector.lab.experiments.design import Batch, Design, Results
from selector.lab.experiments.models.base import Belief, Model
from selector.lab.experiments.models.linear import LinearGaussian
from selector.policies.base import Floats


class Agent:
    """The base class for an agent, which assigns batches of units to arms using a statistical model.

    Subclass it and implement `assign`.

    Args:
        design: The design of the experiment, kept as `self.design`.
        rng: The generator to use for all randomness, kept as `self.rng`.

    Attributes:
        form: How the agent treats contexts and epochs. A `plain` agent's model ignores both. A `contextual` agent acts
            on the posterior for each context in the current epoch. A `deconfounded` agent has the same model as a
            contextual one, but acts on the mean over all contexts and epochs.
        model_class: The class of the model. The default is a linear Gaussian model.
        model: The agent's instance of `model_class`.
        updates: The number of equal parts into which a batch is split. The agent learns after each part.
    """

    form: Literal["plain", "contextual", "deconfounded"] = "plain"
    model_class: type[Model] = LinearGaussian
    updates = 1

    def __init__(self, design: Design, rng: Generator) -> None:
        self.design, self.rng = design, rng
        self.model = self.model_class(design.blind() if self.form == "plain" else design)

    def assign(self, batch: Batch) -> Floats:
        """Decide how to split a batch between the arms.

        Args:
            batch: The units to assign, and the arms that are open. Any probability given to a closed arm is
                redistributed to the open ones.

        Returns:
            The assignment probabilities, with shape (arms) or (context kinds, arms). Each row must sum to 1.
        """
        raise NotImplementedError

    def belief(self, batch: Batch) -> Belief:
        """Compute the posterior that an agent of this form acts on.

        Args:
            batch: The batch that is being assigned.

        Returns:
            For a contextual agent, the posterior for each context kind in the batch's epoch. Otherwise, one row that is
            averaged over all contexts and epochs.
        """
        return self.model.belief(batch.epoch) if self.form == "contextual" else self.model.belief(pooled=True)

    def learn(self, results: Results) -> None:
        """Update the model with the outcomes of a batch.

        Args:
            results: The outcomes. A plain agent pools them over the context kinds.
        """
        self.model.update(results.blind() if self.form == "plain" else results)

    def estimates(self) -> Floats:
        """Estimate each arm's mean outcome over all epochs. The final choice is based on this.

        Returns:
            The estimates, in one row or with shape (context kinds, arms). The default is the posterior mean.
        """
        return self.model.belief().mean


def greedy_split(scores: Floats, batch: Batch) -> Floats:
    """Give all probability to the open arm with the highest score, splitting it evenly among near ties."""
    scores = np.where(batch.allowed, scores, -np.inf)
    top = scores.max(axis=-1, keepdims=True)
    best = (scores >= top - 1e-4 * np.abs(top)) & batch.allowed
    shares: Floats = best / best.sum(axis=-1, keepdims=True)
    return shares
