"""The stage that paces each pool, so that its quota lasts to the end of its period."""

from selector.model.availability import usage_of
from selector.model.state import State
from selector.selection.budget import sessions_until
from selector.selection.pick import Pick, Probabilities
from selector.selection.policy import policy_probabilities


def pace_quotas(pick: Pick) -> None:
    if pick.tx.state.settings.pools and pick.count == 1:
        pick.probabilities = _within_quotas(pick)


def _within_quotas(pick: Pick) -> Probabilities:
    """Keep each pool within its share, by mixing in just enough of what the policy would pick without that pool."""
    state, arms, probabilities = pick.tx.state, pick.arms, pick.probabilities
    shares = _affordable_shares(state, pick.tx.now)
    mixed, left = dict.fromkeys(arms, 0.0), 1.0
    while True:
        members = {name: [arm for arm in arms if state.settings.pools[name].holds(arm)] for name in shares}
        drawn = {name: sum(probabilities[arm] for arm in held) for name, held in members.items()}
        # A pool that holds every remaining arm is not limited, since the session would have nothing else to run on.
        room = {name: shares[name] / drawn[name] for name in shares if drawn[name] and len(members[name]) < len(arms)}
        tightest = min(room, key=room.__getitem__, default=None)
        part = left if tightest is None else min(left, max(room[tightest], 1e-3 * left))
        for arm, probability in probabilities.items():
            mixed[arm] += part * probability
        if tightest is None or part == left:
            return mixed
        left -= part
        shares = {name: share - part * drawn[name] for name, share in shares.items()}
        arms = [arm for arm in arms if arm not in members[tightest]]
        probabilities = policy_probabilities(pick, arms)


def _affordable_shares(state: State, now: float) -> dict[str, float]:
    """Return the share of its period's remaining sessions that each pool can still cover.

    A pool with no configured allowance uses the tightest quota that its harness has reported.
    """
    shares = {}
    for name, pool in state.settings.pools.items():
        if pool.has_allowance:
            to_come = max(sessions_until(state, now, pool.window(now)[1]), 1.0)
            shares[name] = usage_of(state, name, now).sessions_left(pool) / to_come
        elif quotas := [quota for quota in state.quotas.get(name, {}).values() if quota.resets > now]:
            shares[name] = min(
                each.sessions_left / max(sessions_until(state, now, each.resets), 1.0) for each in quotas
            )
    return shares
