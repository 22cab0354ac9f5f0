"""Define the ground truth of an experiment, and draw outcomes from it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from selector.base.errors import Refused
from selector.base.names import Context
from selector.lab.experiments.design import Counts, Design, Results, Scales
from selector.lab.plugins import load_class
from selector.policies.base import Floats

MAX_ARMS = 1000
_MAX_VALUE = 1e100  # its square must be finite
_DIGITS = 12
_MIN_VARIANCE = 1e-11  # relative to an outcome's mean square; a smaller variance would be lost to rounding


class Environment:
    """The ground truth of an experiment: the true means, and how outcomes are drawn from them.

    Outcomes are Gaussian if `variances` is given, and Bernoulli otherwise. Override `observe` for other distributions.
    The arguments are kept as attributes of the same names, with `means` and `variances` expanded to four dimensions.

    Args:
        means: The true means, with shape (arms), (context kinds, arms), (epochs, context kinds, arms) or (epochs,
            context kinds, arms, outcomes). There must be 2 to 1,000 arms.
        variances: The variance of one unit's outcome, as a number or in any of the shapes of `means`.
        arms: The names of the arms. The default is `arm1`, `arm2` and so on.
        outcomes: The names of the outcomes. Agents maximise the first. The default is `outcome1` and so on.
        contexts: The context of each kind. The default numbers the kinds.
        features: The features of the contexts, with one row for each kind. The default is a one-hot encoding.
        weights: The relative frequency of each context kind. The default is equal frequencies.
        arm_features: The features of the arms, with one row for each arm. The linear and logistic models expect arms
            with similar features to have similar means.
        costs: The cost of one unit, as a number or with one entry for each arm.

    Raises:
        Refused: The shapes do not agree, a name is repeated, or a value is missing or out of range.
    """

    def __init__(
        self,
        means: ArrayLike,
        variances: ArrayLike | None = None,
        *,
        arms: Sequence[str] | None = None,
        outcomes: Sequence[str] | None = None,
        contexts: Sequence[Context] | None = None,
        features: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        arm_features: ArrayLike | None = None,
        costs: ArrayLike = 1.0,
    ) -> None:
        self.means = _table("means", means)
        _, kinds, count, measures = self.means.shape
        if not 2 <= count <= MAX_ARMS:
            raise Refused(f"an experiment takes 2 to {MAX_ARMS:,} arms, and this has {count:,}")
        self.graded = self._bernoulli = variances is None
        spread = self.means * (1 - self.means) if variances is None else _table("variances", variances)
        self.variances = _broadcast("variances", spread, self.means.shape)
        if self.variances.min() < 0:
            raise Refused("give variances of 0 or more, or for outcomes that pass or fail, means from 0 to 1")
        self.arms = _names("arm", arms, count)
        self.outcomes = _names("outcome", outcomes, measures)
        self.contexts = list(contexts or [{"kind": str(n)} if kinds > 1 else {} for n in range(kinds)])
        self.features = np.eye(kinds) if features is None else _rows("features", features, kinds)
        self.arm_features = None if arm_features is None else _rows("arm_features", arm_features, count)
        shares, self.costs = (
            _broadcast("weights", 1 if weights is None else weights, kinds),
            _broadcast("costs", costs, count),
        )
        if min(shares.min(), self.costs.min()) <= 0 or len(self.contexts) != kinds:
            raise Refused("each kind of context needs a context and a weight above 0, and each arm a cost above 0")
        self.weights: Floats = shares / shares.sum()

    def observe(self, epoch: int, counts: Counts, rng: Generator) -> Results:
        """Draw the outcomes of a batch.

        The sums are drawn directly, not unit by unit, so the running time does not depend on the size of the batch.

        Args:
            epoch: The index of the epoch, from 0.
            counts: The number of units, with shape (context kinds, arms).
            rng: The generator to use for all randomness.

        Returns:
            The counts, and the sums of the outcomes.
        """
        now, units = epoch % len(self.means), counts[..., None]
        if self._bernoulli:
            return Results(epoch, counts, rng.binomial(units, self.means[now]).astype(float))
        noise = np.sqrt(units * self.variances[now]) * rng.standard_normal(self.means.shape[1:])
        return Results(epoch, counts, units * self.means[now] + noise)

    @cached_property
    def worth(self) -> Floats:
        """The true mean outcomes over all epochs and contexts, with shape (arms, outcomes).

        They are rounded, so that floating-point error in the sums does not break a tie between arms.
        """
        worth = np.tensordot(self.weights, self.means.mean(axis=0), 1)
        places = [_DIGITS - math.ceil(math.log10(size or 1)) for size in np.abs(self.means).max(axis=(0, 1, 2))]
        return np.array([list(map(round, arm, places)) for arm in worth.tolist()])

    def design(self, epochs: int, batch: int) -> Design:
        """Describe an experiment in this environment as an agent sees it, without the true means.

        Args:
            epochs: The number of batches in a run.
            batch: The number of units in a batch.

        Returns:
            The design of the experiment.

        Raises:
            Refused: The means vary by epoch, and `epochs` is not their number of epochs.
        """
        drifts = len(self.means) > 1
        if drifts and epochs != len(self.means):
            raise Refused(f"this environment has {len(self.means)} epochs of its own, not {epochs}; ask for that many")
        return Design(
            arms=self.arms,
            outcomes=self.outcomes,
            epochs=epochs,
            batch=batch,
            contexts=self.contexts,
            features=self.features,
            weights=self.weights,
            arm_features=self.arm_features,
            costs=self.costs,
            scales=[self._scales(outcome) for outcome in range(len(self.outcomes))],
            drifts=drifts,
            graded=self.graded,
        )

    def _scales(self, outcome: int) -> Scales:
        def mean(table: Floats) -> float:
            return float(table.mean(axis=(0, 2)) @ self.weights)

        means, noise = self.means[..., outcome], mean(self.variances[..., outcome])
        size = mean(means**2) + noise or 1.0
        advantage = means - means.mean(axis=2, keepdims=True)
        overall = self.weights @ advantage.mean(axis=0)
        parts = (
            noise,
            mean((means - (self.weights @ means)[:, None]) ** 2),
            float(np.mean(overall**2)),
            mean((advantage.mean(axis=0, keepdims=True) - overall) ** 2),
            float(np.mean((self.weights @ advantage - overall) ** 2)),
        )
        return Scales(size, *(max(part, size * _MIN_VARIANCE) for part in parts))


Setting = Environment | Callable[[Generator], Environment]


@dataclass(frozen=True)
class Source:
    """One or more environments built from a data set, ready to be passed to `compare`.

    Attributes:
        name: A description of the data, for the title of the report.
        settings: The environments. Every seed runs all of them, and the scores are averaged. Each is an `Environment`,
            or a function that builds one for each seed from a NumPy generator.
        notes: Remarks on how the data were read. The report shows them as warnings.
    """

    name: str
    settings: Sequence[Setting]
    notes: list[str] = field(default_factory=list)


def load_environment(where: str, rng: Generator) -> Environment:
    """Create a user's environment. The class is loaded by name, so that this works in each worker process."""
    found = load_class(where, Environment, takes=["rng"])
    if found.__init__ is Environment.__init__:
        raise Refused(f"{where} needs an __init__(self, rng) that gives Environment its means; write one")
    make: Callable[..., Environment] = found
    return make(rng)


def _numbers(what: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise Refused(f"the {what} are not an array of numbers; give rows of equal length") from None
    if not (np.abs(array) < _MAX_VALUE).all():
        raise Refused(f"the {what} hold a value that is missing or over {_MAX_VALUE:g}; correct it")
    return array


def _table(what: str, values: ArrayLike) -> Floats:
    array = _numbers(what, values)
    if array.ndim > 4 or not array.size:
        raise Refused(f"the {what} have the shape {array.shape}; give them by epoch, kind, arm and outcome at most")
    return array if array.ndim == 4 else array.reshape((1,) * (3 - array.ndim) + array.shape + (1,))


def _broadcast(what: str, values: ArrayLike, shape: int | tuple[int, ...]) -> Floats:
    array = _numbers(what, values)
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise Refused(f"the {what} have the shape {array.shape}, but the means require {shape}") from None


def _rows(what: str, values: ArrayLike, count: int) -> Floats:
    array = _numbers(what, values)
    if array.ndim != 2 or len(array) != count:
        raise Refused(f"the {what} have the shape {array.shape}; give a table of {count} rows")
    return array


def _names(noun: str, names: Sequence[str] | None, count: int) -> list[str]:
    if names is None:
        return [f"{noun}{n}" for n in range(1, count + 1)]
    if not len(set(names)) == len(names) == count:
        raise Refused(f"the means require {count} {noun} names, all different; give that many")
    return list(names)
