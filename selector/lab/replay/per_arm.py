"""Per-arm replay: serve each arm's events in order. Every decision counts, and delays only affect learning."""

from selector.lab.logs import Log
from selector.lab.player import NO_CONTEXT, Player, Run


def play(log: Log, player: Player, rounds: int) -> Run:
    """Play `rounds` rounds. An arm whose events run out starts again from its first one."""
    for _ in range(rounds):
        arm = player.choice(NO_CONTEXT)
        reward = log.by_arm[arm][player.picks[arm] % len(log.by_arm[arm])]
        player.play(arm, reward, NO_CONTEXT, reward)
    return player.run(rounds)


def ran_out(log: Log, runs: list[Run]) -> dict[str, float]:
    """Return the arms whose events ran out, each with the largest number of passes that a run made over them."""
    passes = {name: max(run.picks[arm] for run in runs) / len(log.by_arm[arm]) for arm, name in enumerate(log.arms)}
    return {name: passes[name] for name in sorted(passes, key=lambda name: -passes[name]) if passes[name] > 1}
