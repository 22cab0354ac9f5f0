"""An interval for the IPS estimate that holds however the log was collected, by betting against each value.

After Waudby-Smith, Wu, Ramdas, Karampatziakis and Mineiro, "Anytime-valid off-policy inference for contextual bandits".
It needs no bound on the weights, and pays for that with width.
"""

import math

import numpy as np

from selector.policies.base import Floats

_STAKES = 0.9 * 0.5 ** np.arange(12)[:, None]  # the shares of its wealth that each of several bettors risks


def betting_interval(weights: Floats, rewards: Floats, alpha: float) -> tuple[float, float]:
    return _least_mean(weights * rewards, alpha / 2), 1 - _least_mean(weights * (1 - rewards), alpha / 2)


def _least_mean(values: Floats, alpha: float) -> float:
    """The values are never negative. A mean so low that betting on more would have paid 1 / alpha is ruled out."""
    positive, counts = np.unique(values, return_counts=True)
    low, high = 0.0, min(float(values.mean()), 1.0)
    for _ in range(30 if high else 0):
        mean = (low + high) / 2
        wealth = np.log1p(_STAKES * (positive / mean - 1)) @ counts
        ruled_out = np.logaddexp.reduce(wealth) > math.log(len(_STAKES) / alpha)
        low, high = (mean, high) if ruled_out else (low, mean)
    return low
