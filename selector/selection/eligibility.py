"""The stage that keeps the arms that may run now, in this context, and that the request allows."""

import math

from selector.base.errors import TryLater
from selector.base.times import iso
from selector.model.availability import resting_arms
from selector.model.eligibility import eligible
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
    wanted = set(state.settings.arms if pick.only is None else map(state.known_arm, pick.only))
    return wanted - set(map(state.known_arm, pick.exclude))


def no_arm_error(pick: Pick, wanted: set[str]) -> TryLater:
    state = pick.tx.state
    causes = [f"{arm} is {pick.left_out.get(arm, 'retired')}" for arm in sorted(wanted)[:8]]
    resting = resting_arms(state, pick.tx.now)
    ends = [resting[arm][1].until for arm in eligible(state, pick.context)[0] if arm in wanted]
    available_at = iso(math.ceil(min(ends))) if ends else None
    fix = f"The first is back at {available_at}; see" if available_at else "Widen the request, or see"
    return TryLater(
        f"no arm is available: {'; '.join(causes) or 'the request leaves out every arm'}. {fix} `selector status`."
    ).until(available_at)
