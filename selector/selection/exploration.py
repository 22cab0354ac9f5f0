"""The stage that forces exploration: it gives a share of the picks to arms that the policy would leave alone."""

from selector.base.names import Context
from selector.engine.transaction import Transaction
from selector.health.exploration import Need, describe_need, given_up, lacking, worth_a_look
from selector.model.eligibility import unbarred
from selector.model.events import ForcedBy
from selector.selection.pick import ForcedExploration, Pick


def needs(tx: Transaction) -> list[Need]:
    """The exploration targets among the active arms, the neediest first."""
    short = _targets(tx, unbarred(tx.state), {})
    return [describe_need(tx.state, arm, short[arm], tx.now) for arm in sorted(short, key=lambda a: -short[a])]


def force_exploration(pick: Pick) -> None:
    pick.forcing = _forcing(pick.tx, pick.probabilities, pick.context, pick.force_explore)


def _forcing(
    tx: Transaction, probabilities: dict[str, float], context: Context, by_hand: bool
) -> ForcedExploration | None:
    """How this pick among the eligible arms, which `probabilities` lists, is forced. None if it is not."""
    state, settings = tx.state, tx.state.settings.explore
    if state.orders and (ordered := {arm: float(owed) for arm, owed in state.orders.items() if arm in probabilities}):
        return ForcedExploration(1.0, ordered, "ordered")
    if not (settings.auto or by_hand):
        return None
    short = _targets(tx, list(probabilities), context)
    if not (short or by_hand):
        return None
    open_needs = {arm: left for arm, need in short.items() if (left := need - state.arms[arm].pending) > 0}
    if by_hand:
        # With no need open, any target has as many sessions under way as it lacks.
        others = [arm for arm in probabilities if arm not in short] or list(probabilities)
        return ForcedExploration(1.0, open_needs or _least_known(tx, others), "by-hand")
    # What the policy gives these arms of its own accord counts toward their share.
    usual = sum(probabilities[arm] for arm in open_needs)
    if not open_needs or usual >= settings.share:
        return None
    return ForcedExploration((settings.share - usual) / (1 - usual), open_needs, "auto")


def forced_reason(tx: Transaction, arm: str, cause: ForcedBy) -> str:
    state = tx.state
    if cause == "ordered":
        return f"forced by `selector explore`, with {state.orders[arm] - 1:,} more to come"
    short = lacking(state, [arm], tx.now)
    need = describe_need(state, arm, short[arm], tx.now) if short else None
    why = f"is {need.why}: {need.detail}" if need else "is the arm with the least evidence"
    return f"forced{' by --force-explore' * (cause == 'by-hand')}, as it {why}"


def _targets(tx: Transaction, arms: list[str], context: Context) -> dict[str, float]:
    short = lacking(tx.state, arms, tx.now)
    if not short:
        return {}
    beliefs = tx.policy.estimates(tx.state, arms, context, tx.now)
    return worth_a_look(tx.state, arms, short, beliefs, tx.policy.clearly_worse)


def _least_known(tx: Transaction, arms: list[str]) -> dict[str, float]:
    state = tx.state
    hopeful = [arm for arm in arms if not given_up(state.arms[arm])] or arms
    known = {arm: state.arms[arm].evidence.weight + state.arms[arm].pending for arm in hopeful}
    least = min(known.values())
    return {arm: 1.0 for arm, weight in known.items() if weight == least}
