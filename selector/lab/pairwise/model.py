"""Bayesian Bradley-Terry: A beats B with the chance expit(A's strength − B's).

Strengths have a normal prior, whose spread is learned from the judgments. At each spread, the posterior is
Laplace's approximation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from selector.policies.base import Floats

_SPREADS = (0.05, 5.0)
_SPREAD_DOUBT = 0.7  # the logarithm of the spread is normal about 0, with this deviation
_WARM_SLOPE, _WARM_DOUBT = 0.5, 0.7  # the strength that one deviation of a warm start's score is expected to bring
_NEWTON_STEPS = 100


def expit(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)


def tally(arms: int, sides: NDArray[np.intp], outcomes: Sequence[bool]) -> Floats:
    """How often each row's arm beat each column's."""
    wins = np.zeros((arms, arms))
    np.add.at(wins, tuple(np.where(np.array(outcomes, dtype=bool), sides, sides[::-1])), 1)
    return wins


@dataclass(frozen=True, eq=False)
class Strengths:
    """Strengths are in log odds, and add up to 0."""

    mean: Floats
    covariance: Floats

    @property
    def reliability(self) -> float:
        """The share of the variance of the true strengths that the estimates account for."""
        signal = float(np.mean(self.mean**2))
        return signal / (signal + float(np.mean(np.diag(self.covariance))))

    def gaps(self, a: NDArray[np.intp], b: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """For each pair, the chance that A wins, and the variance of the difference in strength."""
        own = np.diag(self.covariance)
        variance = own[a] + own[b] - 2 * self.covariance[a, b]
        # MacKay's approximation: doubt about the difference draws the chance towards a half.
        return expit((self.mean[a] - self.mean[b]) / np.sqrt(1 + np.pi * variance / 8)), variance

    def after(self, a: int, b: int, won: bool) -> "Strengths":
        """One Newton step on one more judgment, which serves to choose pairs until the next whole fit."""
        chance = float(expit(self.mean[a] - self.mean[b]))
        weight, towards = chance * (1 - chance), self.covariance[a] - self.covariance[b]
        gain = towards / (1 + weight * (towards[a] - towards[b]))
        return Strengths(self.mean + (won - chance) * gain, self.covariance - weight * np.outer(gain, towards))


def fit(wins: Floats, warm: Floats | None = None) -> Strengths:
    """`warm` has a standard score for each arm. How far to trust them is learned too, so a wrong one fades."""
    from scipy.optimize import minimize_scalar

    scores = np.zeros(len(wins)) if warm is None else warm
    mode = _WARM_SLOPE * scores
    curvature = np.eye(len(wins))

    def surprise(log_spread: float) -> float:
        nonlocal mode, curvature
        own, shared = np.exp(2 * log_spread), _WARM_DOUBT**2
        along = own + shared * scores @ scores
        precision = (np.eye(len(wins)) - shared / along * np.outer(scores, scores)) / own
        mode, curvature, height = _climb(wins, _WARM_SLOPE * scores, precision, mode)
        volume = (len(wins) - 1) * np.log(own) + np.log(along) + np.linalg.slogdet(curvature)[1]
        return float(volume / 2 - height + (log_spread / _SPREAD_DOUBT) ** 2 / 2)

    likeliest = minimize_scalar(surprise, bounds=tuple(np.log(_SPREADS)), method="bounded", options={"xatol": 0.05})
    # Few judgments leave the spread in doubt, and the intervals must allow for that.
    weights, means, covariances = list[float](), list[Floats](), list[Floats]()
    for offset in np.arange(-2, 3) * min(0.5, 2 / np.sqrt(len(wins))):
        weights.append(np.exp(likeliest.fun - surprise(likeliest.x + offset)))
        covariances.append(np.asarray(np.linalg.inv(curvature), dtype=float))
        means.append(mode + _skew(wins, mode, covariances[-1]))
    mean = np.average(means, axis=0, weights=weights)
    covariance = np.average(covariances, axis=0, weights=weights) + np.cov(
        means, rowvar=False, ddof=0, aweights=weights
    )
    covariance -= covariance.mean(axis=0)
    return Strengths(mean - mean.mean(), covariance - covariance.mean(axis=1, keepdims=True))


def _skew(wins: Floats, mode: Floats, covariance: Floats) -> Floats:
    """From the mode to the mean, to first order. An arm that has always won may be far stronger than its mode."""
    chance, own = expit(mode[:, None] - mode), np.diag(covariance)
    pull = (wins + wins.T) * chance * (1 - chance) * (chance - 0.5) * (own[:, None] + own - 2 * covariance)
    return np.asarray(covariance @ pull.sum(axis=1))


def _climb(wins: Floats, centre: Floats, precision: Floats, start: Floats) -> tuple[Floats, Floats, float]:
    """The posterior's mode, its curvature there and the logarithm of its height, by Newton's method."""
    winners, losers = np.nonzero(wins)
    counts, size = wins[winners, losers], len(wins)

    def height(at: Floats) -> float:
        return float(
            -counts @ np.logaddexp(0, at[losers] - at[winners]) - (at - centre) @ precision @ (at - centre) / 2
        )

    at, reached = start, height(start)
    for _ in range(_NEWTON_STEPS):
        upset = expit(at[losers] - at[winners])
        slope = np.bincount(winners, counts * upset, size) - np.bincount(losers, counts * upset, size)
        weights = np.zeros((size, size))
        weights[winners, losers] = counts * upset * (1 - upset)
        weights += weights.T
        curvature = precision + np.diag(weights.sum(axis=1)) - weights
        step = np.linalg.solve(curvature, slope - precision @ (at - centre))
        while np.abs(step).max() > 1e-6 and (further := height(at + step)) < reached:
            step /= 2
        if np.abs(step).max() <= 1e-6:
            break
        at, reached = at + step, further
    return at, curvature, reached


def ranks(strengths: Floats) -> Floats:
    """From 0 for the weakest. Those that differ only by rounding share their places."""
    _, groups, sizes = np.unique(strengths.round(5), return_inverse=True, return_counts=True)
    return np.asarray((sizes.cumsum() - (sizes + 1) / 2)[groups], dtype=float)


def agreement(one: Floats, other: Floats) -> float:
    """Spearman's correlation, or 0 if either puts all arms level."""
    x, y = (each - each.mean() for each in (ranks(one), ranks(other)))
    return float(x @ y / np.sqrt((x @ x) * (y @ y))) if x.any() and y.any() else 0.0
