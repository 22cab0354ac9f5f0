"""Limits on what an agent may assign, and on what it may choose in the end. They bind every agent alike."""

import math

import numpy as np
from numpy.random import Generator

from selector.base.errors import Refused
from selector.base.validation import quoted, suggest
from selector.lab.experiments.design import Counts, Design, Mask, Results
from selector.lab.experiments.models.linear import LinearGaussian
from selector.policies.base import Floats

_SAMPLES = 400
_SLACK = 1e-6  # of an outcome's size, or the prior would pull a fixed price that is at the bound just past it
_RULED_OUT = 0.05  # the chance of meeting a bound under which an arm gets no more units


class Constraint:
    """Subclass this, and write the methods that you need. Each run works on a copy of its own."""

    def start(self, design: Design, rng: Generator) -> None:
        self.design, self.rng = design, rng

    def room(self, used: Counts) -> Floats:
        """Given the units that each arm has had, how many more it could take if no other took any.

        The run ends when no arm has room.
        """
        return np.full(len(used), np.inf)

    def adjust(self, probabilities: Floats, allowed: Mask) -> Floats:
        """The agent's probabilities, by kind of context and arm, as they are to be used."""
        return probabilities

    def learn(self, results: Results) -> None:
        """A batch's outcomes have arrived."""

    def admitted(self) -> Mask:
        """The arms that may be the final choice."""
        return np.ones(len(self.design.arms), dtype=bool)

    def met_by(self, worth: Floats) -> Mask:
        """The arms that truly qualify, given their mean outcomes. Regret is counted against the best of them."""
        return np.ones(len(worth), dtype=bool)

    def __str__(self) -> str:
        return type(self).__name__


class Once(Constraint):
    """Each arm takes one unit at most."""

    def room(self, used: Counts) -> Floats:
        return np.where(used, 0.0, 1.0)

    def __str__(self) -> str:
        return "each arm once"


class Budget(Constraint):
    """An arm closes when what is left would not pay for a unit of it, and the experiment ends with the last."""

    def __init__(self, total: float) -> None:
        if not 0 < total < math.inf:
            raise Refused(f"a budget of {total:g} is out of range; give one above 0")
        self.total = total

    def start(self, design: Design, rng: Generator) -> None:
        super().start(design, rng)
        if design.costs.min() > self.total:
            raise Refused(
                f"the cheapest unit costs {design.costs.min():g}, over the budget of {self.total:g}; raise it"
            )

    def room(self, used: Counts) -> Floats:
        return np.floor((self.total - used @ self.design.costs) / self.design.costs + 1e-9)

    def __str__(self) -> str:
        return f"a budget of {self.total:,g}"


class MinimumShare(Constraint):
    """Every open arm has at least this probability. The arms above it pay, in proportion to their excess."""

    def __init__(self, share: float) -> None:
        self.share = share

    def start(self, design: Design, rng: Generator) -> None:
        super().start(design, rng)
        if not 0 <= self.share <= 1 / len(design.arms):
            count = len(design.arms)
            raise Refused(f"{count:,} arms cannot each have a share of {self.share:g}; give one from 0 to 1/{count}")

    def adjust(self, probabilities: Floats, allowed: Mask) -> Floats:
        floor = self.share * allowed
        excess = np.maximum(probabilities - floor, 0)
        spare = max(1 - floor.sum(), 0) / np.maximum(excess.sum(axis=1, keepdims=True), 1e-15)
        raised: Floats = floor + excess * spare
        return raised

    def __str__(self) -> str:
        return f"a share of {self.share:g} or more for each arm"


class Bound(Constraint):
    """On an arm's mean of a second outcome, which a linear model follows.

    An arm that very likely breaks it gets no units, unless all do. The final choice must be estimated to meet it.
    """

    def __init__(self, outcome: str, *, at_least: float = -math.inf, at_most: float = math.inf) -> None:
        if not at_least <= at_most:
            raise Refused(f"no {outcome} is at least {at_least:g} and at most {at_most:g}; correct the bound")
        self.outcome, self.at_least, self.at_most = outcome, at_least, at_most

    def start(self, design: Design, rng: Generator) -> None:
        super().start(design, rng)
        if self.outcome not in design.outcomes[1:]:
            hint = suggest(self.outcome, design.outcomes[1:]) if design.outcomes[1:] else "; this has only one outcome."
            raise Refused(f"there is no second outcome {quoted(self.outcome)} to bound{hint}")
        self._model = LinearGaussian(design, design.outcomes.index(self.outcome))
        self._open = super().admitted()

    def learn(self, results: Results) -> None:
        self._model.update(results)
        samples = self._model.belief(pooled=True).draw(_SAMPLES, self.rng)[0]
        self._open = np.mean(self._excess(samples) == 0, axis=0) >= _RULED_OUT

    def room(self, used: Counts) -> Floats:
        return np.where(self._open | ~self._open.any(), np.inf, 0)

    def admitted(self) -> Mask:
        excess = self._excess(self._model.belief(pooled=True).mean[0])
        slack = _SLACK * math.sqrt(self.design.scales[self._model.outcome].size)
        return excess <= max(float(excess.min()), slack)

    def met_by(self, worth: Floats) -> Mask:
        return self._excess(worth[:, self._model.outcome]) <= 0

    def _excess(self, values: Floats) -> Floats:
        excess: Floats = np.abs(values - values.clip(self.at_least, self.at_most))
        return excess

    def __str__(self) -> str:
        ends = {"least": self.at_least, "most": self.at_most}
        return " and ".join(f"{self.outcome} at {end} {at:g}" for end, at in ends.items() if math.isfinite(at))
