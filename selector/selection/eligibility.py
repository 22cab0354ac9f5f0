"""The stage that keeps the arms that may run now, in this context, and that the request allows."""

import math
from collections.abc import Sequence

from selector.base.errors import TryLater
from selector.base.times import iso
from selector.model.availability import resting_arms
from selector.model.eligibility import eligible
from selector.model.guards import call_warnings
from selector.model.rests import scopes_named, scopes_of
from selector.model.state import State
from selector.selection.pick import Pick


def keep_eligible_arms(pick: Pick) -> None:
    state = pick.tx.state
    pick.arms, pick.left_out = eligible(state, pick.context, pick.tx.now)
    if pick.only is None and not pick.exclude and pick.arms:
        return
    wanted = requested_arms(pick)
    pick.arms = [arm for arm in pick.arms if arm in wanted]
    if not pick.arms:
        raise no_arm_error(pick, wanted)


def requested_arms(pick: Pick) -> set[str]:
    state = pick.tx.state
    wanted = set(state.settings.arms) if pick.only is None else _arms_named(state, pick.only)
    return wanted - _arms_named(state, pick.exclude)


def _arms_named(state: State, names: Sequence[str]) -> set[str]:
    """Resolve the names of arms, harnesses and pools. An arm's own name or alias wins."""
    pools, resolved = state.settings.pools, dict.fromkeys(state.settings.aliases.get(name, name) for name in names)
    arms = {name for name in resolved if name in state.arms}
    if scopes := {scope for name in resolved if name not in arms for scope in scopes_named(pools, state.arms, name)}:
        arms.update(arm for arm in state.arms if not scopes.isdisjoint(scopes_of(pools, arm)))
    return arms


def no_arm_error(pick: Pick, wanted: set[str]) -> TryLater:
    state = pick.tx.state
    causes = [f"{arm} is {pick.left_out.get(arm, 'retired')}" for arm in sorted(wanted)[:8]]
    causes += call_warnings(state, pick.context)
    resting = resting_arms(state, pick.tx.now)
    ends = [resting[arm][1].until for arm in eligible(state, pick.context)[0] if arm in wanted]
    available_at = iso(math.ceil(min(ends))) if ends else None
    fix = f"The first is back at {available_at}; see" if available_at else "Widen the request, or see"
    return TryLater(
        f"no arm is available: {'; '.join(causes) or 'the request leaves out every arm'}. {fix} `selector status`."
    ).until(available_at)
