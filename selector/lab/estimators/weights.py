"""Compute IPS, self-normalised IPS and doubly robust estimates for a target that is uniform over some arms."""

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

# Larger than the usual 1.96, because a bandit stops sampling an arm just when it looks bad. Checked by simulation.
Z = 2.3
_UNKNOWN = Estimate(math.nan, (0.0, 1.0))
_UNSEEN_ERROR = 0.25  # the standard error assumed for a kind of task in which the target was never observed


class Estimates(NamedTuple):
    """The estimates for one target.

    `ess` is the effective sample size of the importance weights, and `support` that of the doubly robust estimate.
    `earned` is the log's own mean reward over the same `sessions`.
    """

    ips: Estimate
    snips: Estimate
    dr: Estimate
    ess: float
    support: float
    earned: float
    sessions: int


class OffPolicyEstimator:
    """Computes off-policy estimates from a log in which every event has a probability."""

    def __init__(self, log: Log) -> None:
        self._log, self._picks, self.rewards = log, np.array(log.picks), np.array(log.rewards)
        self._propensities, self._kinds = np.array(log.probabilities, dtype=float), kinds_of(log.contexts)
        self.noise = float((self.rewards.var() * len(log) + 0.25) / (len(log) + 1))
        self._has_vectors = all(log.vectors)  # whether every arm's probability is known in every session

    def of(self, arms: Sequence[int]) -> Estimates:
        """Evaluate picking uniformly among `arms`. Sessions in which none of them was eligible are left out."""
        offered, spread, modelled = (np.zeros(len(self._log)) for _ in range(3))
        for arm in arms:
            probabilities = self._probabilities_of(arm)
            offered += probabilities > 0
            spread += np.divide(1, probabilities, out=np.zeros(len(probabilities)), where=probabilities > 0)
            modelled += (probabilities > 0) * self._expected(arm)
        if not (usable := offered > 0).any():
            return Estimates(_UNKNOWN, _UNKNOWN, _UNKNOWN, 0.0, 0.0, math.nan, 0)
        offered, rewards = offered[usable], self.rewards[usable]
        weights = (np.isin(self._picks, arms) / self._propensities)[usable] / offered
        # The inverse of each session's variance. It was fixed before the session's arm was drawn.
        precision = offered**2 / spread[usable] if self._has_vectors else np.ones(len(offered))
        scores = modelled[usable] / offered + weights * (rewards - self._expected_of_pick[usable])
        dr, support = _doubly_robust(scores, weights, precision, self._kinds[usable], self.noise)
        ips = Estimate(float((weights * rewards).mean()), betting_interval(weights, rewards, ALPHA))
        ips = ips if weights.any() else _UNKNOWN
        snips = _self_normalised(weights, rewards, self.noise)
        return Estimates(ips, snips, dr, effective_size(weights), support, float(rewards.mean()), len(rewards))

    def _probabilities_of(self, arm: int) -> Floats:
        if not self._has_vectors:
            return np.ones(len(self._log))
        return np.array([vector.get(self._log.arms[arm], 0.0) for vector in self._log.vectors if vector])

    def _expected(self, arm: int) -> Floats:
        """Predict the arm's grade in each session from earlier sessions: its mean plus the task kind's effect."""
        picked = self._picks == arm
        arm_mean: Floats = (_sums_before(picked * self.rewards) + self._overall) / (_sums_before(picked) + 1)
        return np.clip(arm_mean + self._kind_effect, 0, 1)

    @cached_property
    def _expected_of_pick(self) -> Floats:
        expected = np.zeros(len(self._log))
        for arm in np.unique(self._picks):
            expected[self._picks == arm] = self._expected(arm)[self._picks == arm]
        return expected

    @cached_property
    def _overall(self) -> Floats:
        overall: Floats = (_sums_before(self.rewards) + 0.5) / np.arange(1, len(self._log) + 1)
        return overall

    @cached_property
    def _kind_effect(self) -> Floats:
        effect = np.zeros(len(self._log))
        for kind in np.unique(self._kinds) if self._kinds.any() else ():
            in_kind = self._kinds == kind
            effect[in_kind] = _sums_before((self.rewards - self._overall)[in_kind]) / (np.arange(in_kind.sum()) + 5)
        return effect


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


def _sums_before(values: "np.typing.ArrayLike") -> Floats:
    totals = np.cumsum(values, dtype=float)
    return np.concatenate(([0.0], totals[:-1]))


def _around(mean: float, half_width: float, further: float = 0.0) -> Estimate:
    """Build an interval within [0, 1], widened by `further`, the share of sessions that the estimate omits."""
    centre = min(max(mean, 0.0), 1.0)
    low, high = max(centre - half_width, 0.0), min(centre + half_width, 1.0)
    return Estimate(mean, (low * (1 - further), high + further * (1 - high)))


def _self_normalised(weights: Floats, rewards: Floats, noise: float) -> Estimate:
    """Compute the self-normalised IPS estimate.

    The weights average 1 in the long run. A much lower average means that the log has not covered most of what the
    target would do, so the interval is widened.
    """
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
    """Return the doubly robust estimate and its effective sample size.

    Sessions are weighted adaptively within each kind of task (Hadad et al., 2021), and the kinds by their shares. A
    session in which the target's arm had a tiny probability then gets a tiny weight instead of a huge one.
    """
    seen = (weights * precision) > 0
    if not seen.any():
        return _UNKNOWN, 0.0
    total = variance = inverse_size = unseen = 0.0
    for kind in np.unique(kinds):
        in_kind = kinds == kind
        share, adaptive = float(in_kind.mean()), precision[in_kind] / precision[in_kind].sum()
        if not seen[in_kind].any():
            total, unseen = total + share * float(scores[in_kind].mean()), unseen + share
            continue
        mean = min(max(float(adaptive @ scores[in_kind]), 0.0), 1.0)
        total += share * mean
        variance += share**2 * float(adaptive**2 @ (scores[in_kind] - mean) ** 2)
        inverse_size += share**2 / effective_size(adaptive * weights[in_kind])
    half_width = Z * math.sqrt(max(variance, noise * inverse_size) + (_UNSEEN_ERROR * unseen) ** 2)
    return _around(total, half_width), (1 - unseen) ** 3 / inverse_size
