"""When the search for the best arm may stop: a generalised likelihood ratio test (Garivier and Kaufmann, 2016)."""

import math
from typing import NamedTuple

import numpy as np

from selector.model.eligibility import unbarred
from selector.model.state import State
from selector.policies.costs import cost_beliefs, side_value

RISK = 0.05
_FEWEST = 5.0


class Stop(NamedTuple):
    leader: str
    rival: str
    evidence: float  # against the rival's being more than the tolerance better
    needed: float


def stopping(state: State, now: float) -> Stop | None:
    """Judged on each arm's own grades, with nothing borrowed. None unless guardrails leave two arms."""
    arms, fade = unbarred(state), state.idle_fade(now)
    if len(arms) < 2:
        return None
    held = [state.arms[name].evidence for name in arms]
    weight, total, squares = fade * np.array([(e.weight, e.successes, e.squares) for e in held]).T
    divisor = np.maximum(weight, 1e-12)
    means = total / divisor
    # A made-up 0 and 1 keep a short run of equal grades from looking certain.
    variances = (np.maximum(squares - total * means, 0) + 0.5) / (weight + 1) / divisor
    if side := side_value(state, cost_beliefs(state)):
        order = {name: number for number, name in enumerate(state.arms)}
        rows = [order[name] for name in arms]
        means, variances = means + side[0][rows], variances + side[1][rows]
    lead = int(means.argmax())
    evidence = (means[lead] - means + state.settings.explore.tolerance) ** 2 / (2 * (variances[lead] + variances))
    # The variances are estimates too, which takes most from a lead that rests on a few grades.
    pairs = (divisor + divisor[lead]) / 2
    evidence = pairs * np.log1p(evidence / pairs)
    evidence[np.minimum(weight, weight[lead]) < _FEWEST] = 0
    evidence[lead] = np.inf
    rival = int(evidence.argmin())
    needed = math.log(2 * (1 + math.log(max(weight.sum(), 1))) / RISK)
    return Stop(arms[lead], arms[rival], float(evidence[rival]), needed)
