"""Fit a Bayesian Bradley-Terry model, in which A beats B with probability expit(A's strength − B's strength).

Strengths have a normal prior whose standard deviation, the spread, is learned from the judgments. For each value of the
spread, the posterior is a Laplace approximation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from selector.policies.base import Floats

_SPREADS = (0.05, 5.0)
_LOG_SPREAD_SD = 0.7  # the log of the spread has a normal prior with mean 0 and this standard deviation
# The prior mean and standard deviation of the strength that one standard deviation of warm-start score adds.
_WARM_SLOPE, _WARM_SLOPE_SD = 0.5, 0.7
_NEWTON_STEPS = 100


def expit(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)


def tally(arms: int, sides: NDArray[np.intp], outcomes: Sequence[bool]) -> Floats:
    """Count how often each row's arm beat each column's arm."""
    wins = np.zeros((arms, arms))
    np.add.at(wins, tuple(np.where(np.array(outcomes, dtype=bool), sides, sides[::-1])), 1)
    return wins


@dataclass(frozen=True, eq=False)
class Strengths:
    """The posterior of the arms' strengths, which are in log odds and sum to 0."""

    mean: Floats
    covariance: Floats

    @property
    def reliability(self) -> float:
        """The share of the variance of the true strengths that the estimates account for."""
        signal = float(np.mean(self.mean**2))
        return signal / (signal + float(np.mean(np.diag(self.covariance))))

    def gaps(self, a: NDArray[np.intp], b: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """For each pair, return the probability that A wins and the variance of the difference in strength."""
        own = np.diag(self.covariance)
        variance = own[a] + own[b] - 2 * self.covariance[a, b]
        # MacKay's approximation: uncertainty about the difference pulls the probability towards 1/2.
        return expit((self.mean[a] - self.mean[b]) / np.sqrt(1 + np.pi * variance / 8)), variance

    def after(self, a: int, b: int, won: bool) -> "Strengths":
        """Add one judgment by a single Newton step, which is good enough to choose pairs until the next full fit."""
        probability = float(expit(self.mean[a] - self.mean[b]))
        weight, towards = probability * (1 - probability), self.covariance[a] - self.covariance[b]
        gain = towards / (1 + weight * (towards[a] - towards[b]))
        return Strengths(self.mean + (won - probability) * gain, self.covariance - weight * np.outer(gain, towards))


def fit(wins: Floats, warm: Floats | None = None) -> Strengths:
    """Fit the posterior to a matrix of win counts.

    `warm` holds a z-score for each arm. Its weight is learned too, so the influence of a wrong warm start fades.
    """
    from scipy.optimize import minimize_scalar

    scores = np.zeros(len(wins)) if warm is None else warm
    mode = _WARM_SLOPE * scores
    curvature = np.eye(len(wins))

    def negative_log_posterior(log_spread: float) -> float:
        nonlocal mode, curvature
        own, shared = np.exp(2 * log_spread), _WARM_SLOPE_SD**2
        along = own + shared * scores @ scores
        precision = (np.eye(len(wins)) - shared / along * np.outer(scores, scores)) / own
        mode, curvature, log_density = _find_mode(wins, _WARM_SLOPE * scores, precision, mode)
        volume = (len(wins) - 1) * np.log(own) + np.log(along) + np.linalg.slogdet(curvature)[1]
        return float(volume / 2 - log_density + (log_spread / _LOG_SPREAD_SD) ** 2 / 2)

    likeliest = minimize_scalar(
        negative_log_posterior, bounds=tuple(np.log(_SPREADS)), method="bounded", options={"xatol": 0.05}
    )
    # With few judgments the spread is uncertain, so average over several values to reflect that in the intervals.
    weights, means, covariances = list[float](), list[Floats](), list[Floats]()
    for offset in np.arange(-2, 3) * min(0.5, 2 / np.sqrt(len(wins))):
        weights.append(np.exp(likeliest.fun - negative_log_posterior(likeliest.x + offset)))
        covariances.append(np.asarray(np.linalg.inv(curvature), dtype=float))
        means.append(mode + _skew(wins, mode, covariances[-1]))
    mean = np.average(means, axis=0, weights=weights)
    covariance = np.average(covariances, axis=0, weights=weights) + np.cov(
        means, rowvar=False, ddof=0, aweights=weights
    )
    covariance -= covariance.mean(axis=0)
    return Strengths(mean - mean.mean(), covariance - covariance.mean(axis=1, keepdims=True))


def _skew(wins: Floats, mode: Floats, covariance: Floats) -> Floats:
    """Return the first-order correction from mode to mean. An unbeaten arm may be far stronger than its mode."""
    probability, own = expit(mode[:, None] - mode), np.diag(covariance)
    pull = (
        (wins + wins.T) * probability * (1 - probability) * (probability - 0.5) * (own[:, None] + own - 2 * covariance)
    )
    return np.asarray(covariance @ pull.sum(axis=1))


def _find_mode(wins: Floats, centre: Floats, precision: Floats, start: Floats) -> tuple[Floats, Floats, float]:
    """Find the posterior mode by Newton's method. Return it with the curvature and the log density there."""
    winners, losers = np.nonzero(wins)
    counts, size = wins[winners, losers], len(wins)

    def log_density(at: Floats) -> float:
        return float(
            -counts @ np.logaddexp(0, at[losers] - at[winners]) - (at - centre) @ precision @ (at - centre) / 2
        )

    at, reached = start, log_density(start)
    for _ in range(_NEWTON_STEPS):
        upset = expit(at[losers] - at[winners])
        slope = np.bincount(winners, counts * upset, size) - np.bincount(losers, counts * upset, size)
        weights = np.zeros((size, size))
        weights[winners, losers] = counts * upset * (1 - upset)
        weights += weights.T
        curvature = precision + np.diag(weights.sum(axis=1)) - weights
        step = np.linalg.solve(curvature, slope - precision @ (at - centre))
        while np.abs(step).max() > 1e-6 and (further := log_density(at + step)) < reached:
            step /= 2
        if np.abs(step).max() <= 1e-6:
            break
        at, reached = at + step, further
    return at, curvature, reached


def ranks(strengths: Floats) -> Floats:
    """Return ranks from 0 for the weakest. Strengths that differ only by rounding share their average rank."""
    _, groups, sizes = np.unique(strengths.round(5), return_inverse=True, return_counts=True)
    return np.asarray((sizes.cumsum() - (sizes + 1) / 2)[groups], dtype=float)


def agreement(one: Floats, other: Floats) -> float:
    """Return Spearman's correlation, or 0 if either ranking has all arms tied."""
    x, y = (each - each.mean() for each in (ranks(one), ranks(other)))
    return float(x @ y / np.sqrt((x @ x) * (y @ y))) if x.any() and y.any() else 0.0
