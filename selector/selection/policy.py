"""The stage in which the bandit's policy gives each remaining arm a probability."""

from selector.selection.pick import Pick, Probabilities


def ask_policy(pick: Pick) -> None:
    pick.count = min(pick.count, len(pick.arms))
    pick.probabilities = policy_probabilities(pick, pick.arms)


def policy_probabilities(pick: Pick, arms: list[str]) -> Probabilities:
    """Return the probabilities that the policy would give these arms if there were no others."""
    if pick.count >= len(arms):
        return dict.fromkeys(arms, 1.0)
    tx = pick.tx
    if pick.planner and pick.is_planned:
        return dict(zip(arms, pick.planner.probabilities(arms, tx.state.sessions).tolist(), strict=True))
    return dict(
        zip(arms, tx.policy.probabilities(tx.state, arms, pick.context, pick.count, tx.now).tolist(), strict=True)
    )
