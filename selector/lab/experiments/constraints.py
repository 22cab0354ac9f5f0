"""Define constraints on what an agent may assign and finally choose. They apply equally to every agent."""

import math

import numpy as np
from numpy.random import Generator

from selector.base.errors import Refused
from selector.base.validation import quoted, suggest
from selector.lab.experiments.design import Counts, Design, Mask, Results
from selector.lab.experiments.models.linear import LinearGaussian
from selector.policies.base import Floats

_SAMPLES = 400
_SLACK = 1e-6  # relative tolerance; without it, the prior would pull a fixed price at the bound just past the bound
_RULED_OUT = 0.05  # an arm gets no units while its probability of meeting a bound is below this


class Constraint:
    """The base class for a limit on what an agent may assign or finally choose.

    Subclass it and override the methods that you need; the defaults impose no limit. Each run works on its own deep
    copy, so a constraint may keep state.
    """

    def start(self, design: Design, rng: Generator) -> None:
        """Prepare for a run. The default stores the arguments as `self.design` and `self.rng`.

        Args:
            design: The design of the experiment.
            rng: The generator to use for any randomness.
        """
        self.design, self.rng = design, rng

    def room(self, used: Counts) -> Floats:
        """Compute the remaining capacity of each arm. The run ends when no arm can take another unit.

        Args:
            used: The number of units that each arm has received so far.

        Returns:
            For each arm, how many more units it could take if no other arm took any. The default is infinity.
        """
        return np.full(len(used), np.inf)

    def adjust(self, probabilities: Floats, allowed: Mask) -> Floats:
        """Modify the agent's assignment probabilities before they are used.

        Args:
            probabilities: The probabilities, with shape (context kinds, arms).
            allowed: Whether each arm can still take units.

        Returns:
            The probabilities to use, with the same shape. The default returns them unchanged.
        """
        return probabilities

    def learn(self, results: Results) -> None:
        """Update the constraint with the outcomes of a batch. The default does nothing.

        Args:
            results: The outcomes of the batch.
        """

    def admitted(self) -> Mask:
        """Decide, from the results so far, which arms may be the final choice.

        Returns:
            A boolean for each arm. The default admits all of them.
        """
        return np.ones(len(self.design.arms), dtype=bool)

    def met_by(self, worth: Floats) -> Mask:
        """Determine which arms truly satisfy the constraint. Regret is measured against the best of them.

        Args:
            worth: The true mean outcomes, with shape (arms, outcomes).

        Returns:
            A boolean for each arm. The default is true for all of them.
        """
        return np.ones(len(worth), dtype=bool)

    def __str__(self) -> str:
        return type(self).__name__


class Once(Constraint):
    """A constraint that lets each arm take at most one unit."""

    def room(self, used: Counts) -> Floats:
        """Compute the remaining capacity of each arm.

        Args:
            used: The number of units that each arm has received so far.

        Returns:
            1 for each arm that has had no unit, and 0 for the others.
        """
        return np.where(used, 0.0, 1.0)

    def __str__(self) -> str:
        return "each arm once"


class Budget(Constraint):
    """A limit on the total cost of a run.

    An arm closes when the remaining budget cannot pay for one unit of it. The run ends when every arm is closed.

    Args:
        total: The budget, in the units of the environment's `costs`.

    Raises:
        Refused: `total` is not a finite number above 0.
    """

    def __init__(self, total: float) -> None:
        if not 0 < total < math.inf:
            raise Refused(f"a budget of {total:g} is out of range; give one above 0")
        self.total = total

    def start(self, design: Design, rng: Generator) -> None:
        """Prepare for a run, and check that the budget pays for at least one unit.

        Args:
            design: The design of the experiment.
            rng: The generator to use for any randomness.

        Raises:
            Refused: The cheapest unit costs more than the budget.
        """
        super().start(design, rng)
        if design.costs.min() > self.total:
            raise Refused(
                f"the cheapest unit costs {design.costs.min():g}, over the budget of {self.total:g}; raise it"
            )

    def room(self, used: Counts) -> Floats:
        """Compute the remaining capacity of each arm.

        Args:
            used: The number of units that each arm has received so far.

        Returns:
            For each arm, the number of units that the remaining budget pays for.
        """
        return np.floor((self.total - used @ self.design.costs) / self.design.costs + 1e-9)

    def __str__(self) -> str:
        return f"a budget of {self.total:,g}"


class MinimumShare(Constraint):
    """A constraint that gives every open arm a minimum assignment probability.

    Args:
        share: The minimum probability, from 0 to 1 divided by the number of arms.
    """

    def __init__(self, share: float) -> None:
        self.share = share

    def start(self, design: Design, rng: Generator) -> None:
        """Prepare for a run, and check that every arm can have the minimum share.

        Args:
            design: The design of the experiment.
            rng: The generator to use for any randomness.

        Raises:
            Refused: The share is negative, or too large for the number of arms.
        """
        super().start(design, rng)
        if not 0 <= self.share <= 1 / len(design.arms):
            count = len(design.arms)
            raise Refused(f"{count:,} arms cannot each have a share of {self.share:g}; give one from 0 to 1/{count}")

    def adjust(self, probabilities: Floats, allowed: Mask) -> Floats:
        """Raise every open arm to the minimum, taking from the arms above it in proportion to their excess.

        Args:
            probabilities: The probabilities, with shape (context kinds, arms).
            allowed: Whether each arm can still take units.

        Returns:
            The adjusted probabilities, with the same shape.
        """
        floor = self.share * allowed
        excess = np.maximum(probabilities - floor, 0)
        spare = max(1 - floor.sum(), 0) / np.maximum(excess.sum(axis=1, keepdims=True), 1e-15)
        raised: Floats = floor + excess * spare
        return raised

    def __str__(self) -> str:
        return f"a share of {self.share:g} or more for each arm"


class Bound(Constraint):
    """A bound on an arm's mean for a secondary outcome, such as cost, which is estimated with a linear model.

    An arm whose probability of meeting the bound is below 5% receives no units, unless that is true of all arms. The
    final choice must be estimated to meet the bound, or if no arm is, to come closest to it.

    Args:
        outcome: The name of the outcome. It cannot be the first one, which agents maximise.
        at_least: The lower bound.
        at_most: The upper bound.

    Raises:
        Refused: `at_least` is greater than `at_most`.
    """

    def __init__(self, outcome: str, *, at_least: float = -math.inf, at_most: float = math.inf) -> None:
        if not at_least <= at_most:
            raise Refused(f"no {outcome} is at least {at_least:g} and at most {at_most:g}; correct the bound")
        self.outcome, self.at_least, self.at_most = outcome, at_least, at_most

    def start(self, design: Design, rng: Generator) -> None:
        """Prepare for a run by creating the model of the bounded outcome.

        Args:
            design: The design of the experiment.
            rng: The generator for posterior samples.

        Raises:
            Refused: The design has no secondary outcome of that name, or is too large for a linear model.
        """
        super().start(design, rng)
        if self.outcome not in design.outcomes[1:]:
            hint = suggest(self.outcome, design.outcomes[1:]) if design.outcomes[1:] else "; this has only one outcome."
            raise Refused(f"there is no second outcome {quoted(self.outcome)} to bound{hint}")
        self._model = LinearGaussian(design, design.outcomes.index(self.outcome))
        self._open = super().admitted()

    def learn(self, results: Results) -> None:
        """Update the model, and with it the set of arms that may still meet the bound.

        Args:
            results: The outcomes of the batch.
        """
        self._model.update(results)
        samples = self._model.belief(pooled=True).draw(_SAMPLES, self.rng)[0]
        self._open = np.mean(self._excess(samples) == 0, axis=0) >= _RULED_OUT

    def room(self, used: Counts) -> Floats:
        """Close the arms that very likely violate the bound, unless all of them do.

        Args:
            used: The number of units that each arm has received so far. It is not needed here.

        Returns:
            Infinity for each open arm, and 0 for each closed one.
        """
        return np.where(self._open | ~self._open.any(), np.inf, 0)

    def admitted(self) -> Mask:
        """Decide which arms may be the final choice.

        Returns:
            True for each arm whose posterior mean meets the bound, or if there is none, for those that come closest.
        """
        excess = self._excess(self._model.belief(pooled=True).mean[0])
        slack = _SLACK * math.sqrt(self.design.scales[self._model.outcome].size)
        return excess <= max(float(excess.min()), slack)

    def met_by(self, worth: Floats) -> Mask:
        """Determine which arms truly meet the bound.

        Args:
            worth: The true mean outcomes, with shape (arms, outcomes).

        Returns:
            A boolean for each arm.
        """
        return self._excess(worth[:, self._model.outcome]) <= 0

    def _excess(self, values: Floats) -> Floats:
        excess: Floats = np.abs(values - values.clip(self.at_least, self.at_most))
        return excess

    def __str__(self) -> str:
        ends = {"least": self.at_least, "most": self.at_most}
        return " and ".join(f"{self.outcome} at {end} {at:g}" for end, at in ends.items() if math.isfinite(at))
