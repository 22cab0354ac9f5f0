"""The stages of a pick, in order. To add one, write its file and add a line to the list below.

A stage is a function that takes the `Pick` and changes it. It raises `TryLater` if it leaves no arm to pick, and
`TaskSettled` if the pick's task should have no more attempts.
"""

from collections.abc import Callable

from selector.base.errors import TryLater
from selector.base.names import Context
from selector.engine.transaction import Transaction
from selector.selection import budget, eligibility, exploration, ladder, policy, quota
from selector.selection.pick import Pick, Probabilities

STAGES: tuple[Callable[[Pick], None], ...] = (
    eligibility.keep_eligible_arms,
    budget.keep_affordable_arms,
    ladder.climb_ladder,
    policy.ask_policy,
    quota.pace_quotas,
    exploration.force_exploration,
    budget.pace_budget,
)


def run_stages(pick: Pick) -> Pick:
    for stage in STAGES:
        stage(pick)
    return pick


def next_probabilities(tx: Transaction, context: Context) -> Probabilities:
    """Return the probabilities that the next single-arm pick would have, or nothing if no arm is available."""
    try:
        return run_stages(Pick(tx, context)).overall_probabilities
    except TryLater:
        return {}
