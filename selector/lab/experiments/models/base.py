"""What a model provides."""

from collections.abc import Callable
from typing import NamedTuple

from numpy.random import Generator

from selector.base.errors import Refused
from selector.lab.experiments.design import Design, Results
from selector.policies.base import Floats


class Belief(NamedTuple):
    """`mean` and `deviation` are by kind of context and arm. The latter leaves out doubt that all arms share.

    `draw(n, rng)` gives n posterior samples, by kind, sample and arm.
    """

    mean: Floats
    deviation: Floats
    draw: Callable[[int, Generator], Floats]


class Model:
    """A model of one outcome. Subclass this, and write `update` and `belief`."""

    def __init__(self, design: Design, outcome: int = 0) -> None:
        self.design, self.outcome = design, outcome

    def update(self, results: Results) -> None:
        raise NotImplementedError

    def belief(self, epoch: int | None = None, pooled: bool = False) -> Belief:
        """Of one epoch, or of the mean over all. `pooled` asks for one row: the mean over the kinds of context."""
        raise NotImplementedError


def require_grades(design: Design, who: str) -> None:
    if not design.graded:
        raise Refused(
            f"{who} takes outcomes from 0 to 1, and this environment's draws are not held to that range, even if its"
            " data are; use an agent with the linear model"
        )
