"""IPS, self-normalised IPS and the doubly robust estimate of a target that picks evenly among some arms."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selector.health.window import kinds_of
from selector.lab.comparison import ALPHA, Estimate
from selector.lab.estimators.intervals import betting_interval
from selector.lab.logs import Log
from selector.policies.base import Floats

# More than the normal 1.96, because a bandit stops sampling an arm just when it looks bad. Checked by simulation.
Z = 2.3
_UNKNOWN = Estimate(math.nan, (0.0, 1.0))
_BLIND = 0.25  # the standard error of a grade in a kind of task where the target was never seen


class Estimates(NamedTuple):
    """`support` is the effective sample size behind the doubly robust estimate.

    `earned` is the log's own mean over the same `sessions`.
    """

    ips: Estimate
    snips: Estimate
    dr: Estimate
    ess: float
    support: float
    earned: float
    sessions: int


class Weighing:
    """A log in which every event has its probability."""

    def __init__(self, log: Log) -> None:
        self._log, self._picks, self.rewards = log, np.array(log.picks), np.array(log.rewards)
        self._chances, self._kinds = np.array(log.probabilities, dtype=float), kinds_of(log.contexts)
        self.noise = float((self.rewards.var() * len(log) + 0.25) / (len(log) + 1))
        self._whole = all(log.vectors)  # every arm's probability is known, in every session

    def of(self, arms: Sequence[int]) -> Estimates:
        """Sessions for which none of these arms was eligible are left out."""
        offered, spread, modelled = (np.zeros(len(self._log)) for _ in range(3))
        for arm in arms:
            chances = self._chances_of(arm)
            offered += chances > 0
            spread += np.divide(1, chances, out=np.zeros(len(chances)), where=chances > 0)
            modelled += (chances > 0) * self._expected(arm)
        if not (usable := offered > 0).any():
            return Estimates(_UNKNOWN, _UNKNOWN, _UNKNOWN, 0.0, 0.0, math.nan, 0)
        offered, rewards = offered[usable], self.rewards[usable]
        weights = (np.isin(self._picks, arms) / self._chances)[usable] / offered
        # The inverse of each session's variance, which was settled before its arm was drawn.
        precision = offered**2 / spread[usable] if self._whole else np.ones(len(offered))
        scores = modelled[usable] / offered + weights * (rewards - self._expected_of_pick[usable])
        dr, support = _doubly_robust(scores, weights, precision, self._kinds[usable], self.noise)
        ips = Estimate(float((weights * rewards).mean()), betting_interval(weights, rewards, ALPHA))
        ips = ips if weights.any() else _UNKNOWN
        snips = _self_normalised(weights, rewards, self.noise)
        return Estimates(ips, snips, dr, effective_size(weights), support, float(rewards.mean()), len(rewards))

    def _chances_of(self, arm: int) -> Floats:
        if not self._whole:
            return np.ones(len(self._log))
        return np.array([vector.get(self._log.arms[arm], 0.0) for vector in self._log.vectors if vector])

    def _expected(self, arm: int) -> Floats:
        """The arm's grade in each session, going by earlier sessions only: its own mean, plus that kind's ease."""
        mine = self._picks == arm
        usual: Floats = (_before(mine * self.rewards) + self._overall) / (_before(mine) + 1)
        return np.clip(usual + self._ease, 0, 1)

    @cached_property
    def _expected_of_pick(self) -> Floats:
        expected = np.zeros(len(self._log))
        for arm in np.unique(self._picks):
            expected[self._picks == arm] = self._expected(arm)[self._picks == arm]
        return expected

    @cached_property
    def _overall(self) -> Floats:
        overall: Floats = (_before(self.rewards) + 0.5) / np.arange(1, len(self._log) + 1)
        return overall

    @cached_property
    def _ease(self) -> Floats:
        ease = np.zeros(len(self._log))
        for kind in np.unique(self._kinds) if self._kinds.any() else ():
            alike = self._kinds == kind
            ease[alike] = _before((self.rewards - self._overall)[alike]) / (np.arange(alike.sum()) + 5)
        return ease


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


def _before(values: "np.typing.ArrayLike") -> Floats:
    totals = np.cumsum(values, dtype=float)
    return np.concatenate(([0.0], totals[:-1]))


def _around(mean: float, reach: float, further: float = 0.0) -> Estimate:
    """`further` is the share of sessions about which the estimate says nothing."""
    centre = min(max(mean, 0.0), 1.0)
    low, high = max(centre - reach, 0.0), min(centre + reach, 1.0)
    return Estimate(mean, (low * (1 - further), high + further * (1 - high)))


def _self_normalised(weights: Floats, rewards: Floats, noise: float) -> Estimate:
    """Weights average 1 in the long run. Far less means that the log has not seen most of what the target would do."""
    if not weights.any():
        return _UNKNOWN
    mean = float(weights @ rewards / weights.sum())
    variance = max(
        float(((weights * (rewards - mean)) ** 2).sum() / weights.sum() ** 2), noise / effective_size(weights)
    )
    unseen = max(1 - weights.mean() - 2 * weights.std() / math.sqrt(len(weights)), 0.0)
    return _around(mean, Z * math.sqrt(variance), float(unseen))


def _doubly_robust(
    scores: Floats, weights: Floats, precision: Floats, kinds: "np.typing.NDArray[np.intp]", noise: float
) -> tuple[Estimate, float]:
    """Adaptively weighted (after Hadad and others, 2021) within each kind of task, and then by the kinds' shares.

    A session in which the target's arm had almost no chance then counts for almost nothing, and not for thousands.
    """
    seen = (weights * precision) > 0
    if not seen.any():
        return _UNKNOWN, 0.0
    total = variance = least = unseen = 0.0
    for kind in np.unique(kinds):
        alike = kinds == kind
        share, trust = float(alike.mean()), precision[alike] / precision[alike].sum()
        if not seen[alike].any():
            total, unseen = total + share * float(scores[alike].mean()), unseen + share
            continue
        mean = min(max(float(trust @ scores[alike]), 0.0), 1.0)
        total += share * mean
        variance += share**2 * float(trust**2 @ (scores[alike] - mean) ** 2)
        least += share**2 / effective_size(trust * weights[alike])
    reach = Z * math.sqrt(max(variance, noise * least) + (_BLIND * unseen) ** 2)
    return _around(total, reach), (1 - unseen) ** 3 / least
