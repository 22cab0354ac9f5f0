"""The forced-exploration stage, which gives a share of the picks to arms that the policy would neglect."""

from selector.engine.transaction import Transaction
from selector.health.exploration import Need, all_targets, describe_need, given_up, targets
from selector.model.events import ForcedBy
from selector.selection.pick import ForcedExploration, Pick


def needs(tx: Transaction) -> list[Need]:
    """Return the active arms that need exploring, those that need the most sessions first."""
    found = all_targets(tx.state, tx.policy, tx.now, only_due=False)
    return sorted((describe_need(tx.state, *each, tx.now) for each in found.items()), key=lambda need: -need.sessions)


def force_exploration(pick: Pick) -> None:
    pick.exploration = _plan_exploration(pick)


def _plan_exploration(pick: Pick) -> ForcedExploration | None:
    """Return the forced exploration for the pick, or None if there is none."""
    tx, probabilities, by_hand = pick.tx, pick.probabilities, pick.force_explore
    state, settings = tx.state, tx.state.settings.explore
    if state.orders and (
        ordered := {arm: float(remaining) for arm, remaining in state.orders.items() if arm in probabilities}
    ):
        return ForcedExploration(1.0, ordered, "ordered")
    # A first attempt is the place for a trial: its task is of the usual kind, and later rungs make up for a failure.
    is_retry = pick.task is not None and bool(pick.task.failures)
    if not (by_hand or (settings.auto and not is_retry)):
        return None
    found = targets(state, tx.policy, list(probabilities), pick.context, tx.now, only_due=not by_hand)
    if not (found or by_hand):
        return None
    open_needs = {arm: left for arm, need in found.items() if (left := need.sessions - state.arms[arm].pending) > 0}
    if by_hand:
        # If no need is open, every target already has enough sessions pending, so prefer the other arms.
        others = [arm for arm in probabilities if arm not in found] or list(probabilities)
        return ForcedExploration(1.0, open_needs or _arms_with_least_evidence(tx, others), "by-hand")
    # The probability that the policy already gives these arms counts toward their share.
    policy_share = sum(probabilities[arm] for arm in open_needs)
    if not open_needs or policy_share >= settings.share:
        return None
    return ForcedExploration((settings.share - policy_share) / (1 - policy_share), open_needs, "auto")


def forced_reason(pick: Pick, arm: str, cause: ForcedBy) -> str:
    tx, state = pick.tx, pick.tx.state
    if cause == "ordered":
        return f"forced by `selector explore`, with {state.orders[arm] - 1:,} more to come"
    found = targets(state, tx.policy, list(pick.probabilities), pick.context, tx.now, only_due=cause == "auto")
    need = describe_need(state, arm, found[arm], tx.now) if arm in found else None
    why = f"is {need.why}: {need.detail}" if need else "is the arm with the least evidence"
    return f"forced{' by --force-explore' * (cause == 'by-hand')}, as it {why}"


def _arms_with_least_evidence(tx: Transaction, arms: list[str]) -> dict[str, float]:
    state = tx.state
    gradable = [arm for arm in arms if not given_up(state.arms[arm])] or arms
    known = {arm: state.arms[arm].evidence.weight + state.arms[arm].pending for arm in gradable}
    least = min(known.values())
    return {arm: 1.0 for arm, weight in known.items() if weight == least}
