"""Define the base class for models, and the posterior that they return."""

from collections.abc import Callable
from typing import NamedTuple

from numpy.random import Generator

from selector.base.errors import Refused
from selector.lab.experiments.design import Design, Results
from selector.policies.base import Floats


class Belief(NamedTuple):
    """A posterior distribution over the mean outcomes of the arms.

    Attributes:
        mean: The posterior means, with shape (context kinds, arms).
        deviation: The posterior standard deviations, with the same shape. They exclude uncertainty that is common to
            all arms.
        draw: A function `draw(n, rng)` that returns posterior samples with shape (context kinds, n, arms).
    """

    mean: Floats
    deviation: Floats
    draw: Callable[[int, Generator], Floats]


class Model:
    """The base class for a statistical model of one outcome. Subclass it and implement `update` and `belief`.

    Args:
        design: The design of the experiment, kept as `self.design`.
        outcome: The index of the outcome in `design.outcomes`, kept as `self.outcome`.
    """

    def __init__(self, design: Design, outcome: int = 0) -> None:
        self.design, self.outcome = design, outcome

    def update(self, results: Results) -> None:
        """Update the posterior with the outcomes of a batch.

        Args:
            results: The outcomes of the batch.
        """
        raise NotImplementedError

    def belief(self, epoch: int | None = None, pooled: bool = False) -> Belief:
        """Compute the current posterior.

        Args:
            epoch: The index of the epoch to predict, or None for the mean over all epochs.
            pooled: Whether to average over the context kinds.

        Returns:
            The posterior, with one row for each context kind, or a single row if `pooled` is true.
        """
        raise NotImplementedError


def require_grades(design: Design, who: str) -> None:
    if not design.graded:
        raise Refused(
            f"{who} takes outcomes from 0 to 1, and this environment's draws are not held to that range, even if its"
            " data are; use an agent with the linear model"
        )
