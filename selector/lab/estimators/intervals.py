"""Compute a betting confidence interval for the IPS estimate, which is valid however the log was collected.

It follows Waudby-Smith, Wu, Ramdas, Karampatziakis and Mineiro, "Anytime-valid off-policy inference for contextual
bandits". It needs no bound on the importance weights, at the cost of being wider.
"""

import math

import numpy as np

from selector.policies.base import Floats

_STAKES = 0.9 * 0.5 ** np.arange(12)[:, None]  # the fraction of its wealth that each bettor in the mixture risks


def betting_interval(weights: Floats, rewards: Floats, alpha: float) -> tuple[float, float]:
    return _lower_bound(weights * rewards, alpha / 2), 1 - _lower_bound(weights * (1 - rewards), alpha / 2)


def _lower_bound(values: Floats, alpha: float) -> float:
    """Return a lower confidence bound on the mean of non-negative values.

    A candidate mean is ruled out if betting that the values exceed it would have multiplied the wealth by 1 / alpha.
    """
    distinct, counts = np.unique(values, return_counts=True)
    low, high = 0.0, min(float(values.mean()), 1.0)
    for _ in range(30 if high else 0):
        mean = (low + high) / 2
        wealth = np.log1p(_STAKES * (distinct / mean - 1)) @ counts
        ruled_out = np.logaddexp.reduce(wealth) > math.log(len(_STAKES) / alpha)
        low, high = (mean, high) if ruled_out else (low, mean)
    return low
