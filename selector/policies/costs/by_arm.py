"""Estimates each arm's mean cost per session, whatever the context."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from selector.model.arms import Arm
from selector.model.measures import CENT, COST
from selector.model.state import State
from selector.policies.arm_table import ArmTable, Row
from selector.policies.base import Floats

# Variances of the logarithm of a cost: between arms, between arms with the same guess, and between one arm's sessions.
_ARM_VARIANCE, _GUESS_VARIANCE, PRIOR_NOISE = 1.4, 0.7, 0.5
PRIOR_NOISE_WEIGHT = 3.0
_PLAIN_MEAN_SESSIONS = 50.0  # the sample size at which the plain mean and the log-based estimate weigh the same
# An arm's costliest session counts for at most this many usual ones, plus this share of all its others together.
_CAP, _CAP_SHARE = 4.0, 0.15
_MAX_SHARED_SKEW = 1.0  # so that one erratic arm does not make all the others look expensive
_TYPICAL_WEIGHT = 0.3  # pseudo-observations of a typical arm's cost, in what is usual for an arm


class CostEstimates(NamedTuple):
    """Figures for every arm, in the order of `state.arms`."""

    means: Floats  # in dollars
    log_variances: Floats  # the variance of the logarithm of each mean
    weights: Floats  # the effective number of reported costs
    excess: Floats  # the dollars by which the arm's costliest session was capped


class CostsByArm:
    """Costs have a long tail, so the plain mean of a few is unreliable.

    The estimate therefore starts from the mean logarithm, and moves to the plain mean as costs come in. One runaway
    session is capped, so it takes two to make an arm look expensive.
    """

    def __init__(self, state: State, guesses: Mapping[str, float]) -> None:
        self._table = ArmTable(len(state.arms), 6, _row_of)
        self._has_guesses = bool(guesses)
        given = np.log(np.array([guesses.get(name, np.nan) for name in state.arms]) + CENT)
        self._guesses = np.nan_to_num(given, nan=float(np.nanmean(given)) if np.isfinite(given).any() else 0.0)
        self._prior_variances = np.where(np.isnan(given), _ARM_VARIANCE, _GUESS_VARIANCE)
        settings = state.settings
        self._paid = (
            np.array([not settings.is_prepaid(name) for name in state.arms]) if settings.has_prepaid_pools else None
        )

    def estimates(self, state: State) -> CostEstimates | None:
        """Return None if there is neither a reported cost nor a guess. A prepaid arm is expected to cost nothing."""
        self._table.refresh(state)
        weights, *_, is_silent = self._table.columns
        if weights.any():
            levels, variances, excess = self._posterior()
        elif self._has_guesses:
            levels, variances, excess = self._guesses, self._prior_variances, weights
        else:
            return None
        means = np.maximum(np.exp(levels) - CENT, 0.0)
        # An arm that runs but never reports a cost is not free, and exploring it will not reveal its cost.
        if is_silent.any() and weights.any():
            usual_ratio = np.exp(levels - self._guesses)[weights > 0].mean()
            means = np.where(is_silent, np.maximum(usual_ratio * np.exp(self._guesses) - CENT, 0.0), means)
        variances = variances * (1 - is_silent)
        return CostEstimates(means if self._paid is None else means * self._paid, variances, weights.copy(), excess)

    def _posterior(self) -> tuple[Floats, Floats, Floats]:
        """Return the mean and variance of the logarithm of each arm's mean cost, and what was capped."""
        weights, totals, logs, top, top_weight, _ = self._table.columns
        known, divisor = weights > 0, np.maximum(weights, 1e-300)
        offsets = np.sort((logs / divisor - self._guesses)[known])
        typical = np.exp(self._guesses + offsets[(len(offsets) - 1) // 2])
        others = np.maximum(weights - top_weight, 0.0)
        usual = (np.maximum(totals - top_weight * top, 0.0) + _TYPICAL_WEIGHT * typical) / (others + _TYPICAL_WEIGHT)
        capped = np.minimum(top, usual * (_CAP + _CAP_SHARE * weights))
        excess = top_weight * (top - capped)
        mean_logs = (logs + top_weight * np.log(capped / top)) / divisor
        # For a log-normal cost, this gap between the log of the mean and the mean log is half the variance of the log.
        skews = np.maximum(np.log(np.maximum((totals - excess) / divisor, CENT)) - mean_logs, 0.0) * known
        freedom = np.maximum(weights - 1, 0.0)
        all_freedom = float(freedom.sum()) + PRIOR_NOISE_WEIGHT
        skew = float(freedom.dot(np.minimum(skews, _MAX_SHARED_SKEW))) / all_freedom
        noise = np.maximum(2 * skews, 2 * skew + PRIOR_NOISE * PRIOR_NOISE_WEIGHT / all_freedom)
        # A few costs seldom show their tail, so an arm takes the usual one, unless its own are far steadier.
        usual_skews = np.minimum(
            skew, (PRIOR_NOISE_WEIGHT * skew + 2 * freedom * skews) / (PRIOR_NOISE_WEIGHT + freedom)
        )
        own = mean_logs + usual_skews + weights / (weights + _PLAIN_MEAN_SESSIONS) * (skews - usual_skews)
        prior = self._guesses + float((own - self._guesses)[known].sum()) / len(offsets)
        shrinkage = noise / (noise + weights * self._prior_variances)
        return own + shrinkage * (prior - own), shrinkage * self._prior_variances, excess


def without_retry_excess(state: State, costs: CostEstimates, slope: float) -> CostEstimates:
    """Take out what each arm's costs owe to its retries having met expensive tasks."""
    signals = np.array(
        [arm.retries.costs.at(arm.clock).x if arm.retries.costs.count else 0.0 for arm in state.arms.values()]
    )
    return costs._replace(means=costs.means * np.exp(-slope * signals / (costs.weights + _TYPICAL_WEIGHT)))


def cost_beliefs(state: State) -> CostEstimates | None:
    """Estimate each arm's cost, or return None if none was reported. Only an arm with no cost goes by its guess."""
    reported = CostsByArm(state, {}).estimates(state)
    if reported is None or reported.weights.all() or not (state.calibration and state.calibration.costs.guesses):
        return reported
    guessed = CostsByArm(state, state.calibration.costs.guesses).estimates(state) or reported
    return reported._replace(means=np.where(reported.weights > 0, reported.means, guessed.means))


def _row_of(arm: Arm, fade: float) -> Row:
    """Return the weight, sum and sum of logs of the arm's costs, its costliest with its weight, and 1 if it is silent.

    Each cost has a cent added, so that it has a logarithm.
    """
    if (measure := arm.measure(COST)) is None:
        return 0.0, 0.0, 0.0, CENT, 0.0, float(arm.evidence.grades > 0 and not arm.costed)
    top = arm.costs.costliest[0] if arm.costs.costliest else None
    cost, weight = (top.cost, min(top.weight_at(arm.clock), measure.weight)) if top else (0.0, 0.0)
    return measure.weight, measure.total + CENT * measure.weight, measure.logs, cost + CENT, weight, 0.0
