"""The forced-exploration stage, which gives a share of the picks to arms that the policy would neglect."""

from selector.base.names import Context
from selector.engine.transaction import Transaction
from selector.health.exploration import Need, describe_need, evidence_shortfalls, given_up, plausible_targets
from selector.model.eligibility import arms_within_guardrails
from selector.model.events import ForcedBy
from selector.selection.pick import ForcedExploration, Pick


def needs(tx: Transaction) -> list[Need]:
    """Return the active arms that need exploring, those that need the most sessions first."""
    shortfalls = _targets(tx, arms_within_guardrails(tx.state), {})
    return [
        describe_need(tx.state, arm, shortfalls[arm], tx.now)
        for arm in sorted(shortfalls, key=lambda a: -shortfalls[a])
    ]


def force_exploration(pick: Pick) -> None:
    pick.exploration = _plan_exploration(pick.tx, pick.probabilities, pick.context, pick.force_explore)


def _plan_exploration(
    tx: Transaction, probabilities: dict[str, float], context: Context, by_hand: bool
) -> ForcedExploration | None:
    """Return the forced exploration for a pick among the arms in `probabilities`, or None if there is none."""
    state, settings = tx.state, tx.state.settings.explore
    if state.orders and (
        ordered := {arm: float(remaining) for arm, remaining in state.orders.items() if arm in probabilities}
    ):
        return ForcedExploration(1.0, ordered, "ordered")
    if not (settings.auto or by_hand):
        return None
    shortfalls = _targets(tx, list(probabilities), context)
    if not (shortfalls or by_hand):
        return None
    open_needs = {arm: left for arm, need in shortfalls.items() if (left := need - state.arms[arm].pending) > 0}
    if by_hand:
        # If no need is open, every target already has enough sessions pending, so prefer the other arms.
        others = [arm for arm in probabilities if arm not in shortfalls] or list(probabilities)
        return ForcedExploration(1.0, open_needs or _arms_with_least_evidence(tx, others), "by-hand")
    # The probability that the policy already gives these arms counts toward their share.
    policy_share = sum(probabilities[arm] for arm in open_needs)
    if not open_needs or policy_share >= settings.share:
        return None
    return ForcedExploration((settings.share - policy_share) / (1 - policy_share), open_needs, "auto")


def forced_reason(tx: Transaction, arm: str, cause: ForcedBy) -> str:
    state = tx.state
    if cause == "ordered":
        return f"forced by `selector explore`, with {state.orders[arm] - 1:,} more to come"
    shortfalls = evidence_shortfalls(state, [arm], tx.now)
    need = describe_need(state, arm, shortfalls[arm], tx.now) if shortfalls else None
    why = f"is {need.why}: {need.detail}" if need else "is the arm with the least evidence"
    return f"forced{' by --force-explore' * (cause == 'by-hand')}, as it {why}"


def _targets(tx: Transaction, arms: list[str], context: Context) -> dict[str, float]:
    shortfalls = evidence_shortfalls(tx.state, arms, tx.now)
    if not shortfalls:
        return {}
    beliefs = tx.policy.estimates(tx.state, arms, context, tx.now)
    return plausible_targets(tx.state, arms, shortfalls, beliefs, tx.policy.clearly_worse)


def _arms_with_least_evidence(tx: Transaction, arms: list[str]) -> dict[str, float]:
    state = tx.state
    gradable = [arm for arm in arms if not given_up(state.arms[arm])] or arms
    known = {arm: state.arms[arm].evidence.weight + state.arms[arm].pending for arm in gradable}
    least = min(known.values())
    return {arm: 1.0 for arm, weight in known.items() if weight == least}
