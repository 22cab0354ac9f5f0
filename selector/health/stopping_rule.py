"""When the search for the best arm may stop: a generalised likelihood ratio test (Garivier and Kaufmann, 2016)."""

import math
from typing import NamedTuple

import numpy as np

from selector.model.eligibility import arms_within_guardrails
from selector.model.state import State
from selector.policies.adjustment import cost_and_metric_adjustment
from selector.policies.costs.by_arm import cost_beliefs

RISK = 0.05
_MIN_EVIDENCE = 5.0


class Stop(NamedTuple):
    leader: str
    rival: str
    evidence: float  # the evidence, in nats, that the rival is not better by more than the tolerance
    needed: float


def stopping(state: State, now: float) -> Stop | None:
    """Test the leader against its closest rival, using each arm's own grades without pooling.

    Returns None if guardrails leave fewer than two arms.
    """
    arms, fade = arms_within_guardrails(state), state.idle_fade(now)
    if len(arms) < 2:
        return None
    held = [state.arms[name].evidence for name in arms]
    weight, total, squares = fade * np.array([(e.weight, e.successes, e.squares) for e in held]).T
    divisor = np.maximum(weight, 1e-12)
    means = total / divisor
    # Two pseudo-observations, a 0 and a 1, keep a short run of equal grades from looking certain.
    variances = (np.maximum(squares - total * means, 0) + 0.5) / (weight + 1) / divisor
    if adjustment := cost_and_metric_adjustment(state, cost_beliefs(state)):
        order = {name: number for number, name in enumerate(state.arms)}
        rows = [order[name] for name in arms]
        means, variances = means + adjustment.means[rows], variances + adjustment.variances[rows]
    lead = int(means.argmax())
    evidence = (means[lead] - means + state.settings.explore.tolerance) ** 2 / (2 * (variances[lead] + variances))
    # Correct for the variances being estimates, which matters most for a lead that rests on few grades.
    pairs = (divisor + divisor[lead]) / 2
    evidence = pairs * np.log1p(evidence / pairs)
    evidence[np.minimum(weight, weight[lead]) < _MIN_EVIDENCE] = 0
    evidence[lead] = np.inf
    rival = int(evidence.argmin())
    needed = math.log(2 * (1 + math.log(max(weight.sum(), 1))) / RISK)
    return Stop(arms[lead], arms[rival], float(evidence[rival]), needed)
