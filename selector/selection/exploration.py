"""Force-explore: tilting a pick toward arms that the policy would leave alone."""

from typing import NamedTuple

import numpy as np

from selector.base.names import Context
from selector.engine.transaction import Turn
from selector.health.exploration import Need, describe_need, given_up, lacking, worth_a_look
from selector.model.eligibility import unbarred
from selector.model.events import Cause
from selector.policies.grid import capped


class Tilt(NamedTuple):
    """With a chance of `share`, one of the session's arms is drawn from `weights` in place of the policy's."""

    share: float
    weights: dict[str, float]
    cause: Cause

    def forced(self, chances: dict[str, float], count: int) -> dict[str, float]:
        """Each arm's chance of inclusion in a forced session."""
        total = sum(self.weights.values())
        vector = {arm: self.weights.get(arm, 0.0) / total + p * (count - 1) / count for arm, p in chances.items()}
        if count == 1:
            return vector
        return dict(zip(vector, capped(np.array(list(vector.values())), count).tolist(), strict=True))

    def blend(self, chances: dict[str, float], count: int) -> dict[str, float]:
        """Each arm's true chance, forced or not."""
        forced = self.forced(chances, count)
        return {arm: min(p + self.share * (forced[arm] - p), 1.0) for arm, p in chances.items()}


def needs(turn: Turn) -> list[Need]:
    """The exploration targets among the active arms, the neediest first."""
    short = _targets(turn, unbarred(turn.state), {})
    return [describe_need(turn.state, arm, short[arm], turn.now) for arm in sorted(short, key=lambda a: -short[a])]


def tilt(turn: Turn, chances: dict[str, float], context: Context, by_hand: bool) -> Tilt | None:
    """How this pick among the eligible arms, which `chances` lists, is forced. None if it is not."""
    state, settings = turn.state, turn.state.settings.explore
    if state.orders and (ordered := {arm: float(owed) for arm, owed in state.orders.items() if arm in chances}):
        return Tilt(1.0, ordered, "ordered")
    if not (settings.auto or by_hand):
        return None
    short = _targets(turn, list(chances), context)
    if not (short or by_hand):
        return None
    open_needs = {arm: left for arm, need in short.items() if (left := need - state.arms[arm].pending) > 0}
    if by_hand:
        # With no need open, any target has as many sessions under way as it lacks.
        others = [arm for arm in chances if arm not in short] or list(chances)
        return Tilt(1.0, open_needs or _least_known(turn, others), "by-hand")
    # What the policy gives these arms of its own accord counts toward their share.
    usual = sum(chances[arm] for arm in open_needs)
    if not open_needs or usual >= settings.share:
        return None
    return Tilt((settings.share - usual) / (1 - usual), open_needs, "auto")


def forced_reason(turn: Turn, arm: str, cause: Cause) -> str:
    state = turn.state
    if cause == "ordered":
        return f"forced by `selector explore`, with {state.orders[arm] - 1:,} more to come"
    short = lacking(state, [arm], turn.now)
    need = describe_need(state, arm, short[arm], turn.now) if short else None
    why = f"is {need.why}: {need.detail}" if need else "is the arm with the least evidence"
    return f"forced{' by --force-explore' * (cause == 'by-hand')}, as it {why}"


def _targets(turn: Turn, arms: list[str], context: Context) -> dict[str, float]:
    short = lacking(turn.state, arms, turn.now)
    if not short:
        return {}
    beliefs = turn.policy.beliefs(turn.state, arms, context, turn.now)
    return worth_a_look(turn.state, arms, short, beliefs, turn.policy.clearly_worse)


def _least_known(turn: Turn, arms: list[str]) -> dict[str, float]:
    state = turn.state
    hopeful = [arm for arm in arms if not given_up(state.arms[arm])] or arms
    known = {arm: state.arms[arm].evidence.weight + state.arms[arm].pending for arm in hopeful}
    least = min(known.values())
    return {arm: 1.0 for arm, weight in known.items() if weight == least}
