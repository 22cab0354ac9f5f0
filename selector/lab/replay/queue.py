"""The queue replay of published work on delayed feedback.

It is here for parity. A choice whose feedback does not come is simply forgotten, so late and lost feedback decide
which rounds count, and the result can say more of the replay than of the policy.
"""

from collections import defaultdict
from itertools import cycle
from random import Random

from selector.lab.feedback import Lag
from selector.lab.logs import Log
from selector.lab.player import NO_CONTEXT, Player, Run

_HOPELESS = 1e-3  # a policy that keeps less of its chance for arms that can answer would need millions of passes


def play(log: Log, player: Player, rounds: int, lag: Lag, max_steps: int | None, rng: Random) -> Run:
    """The delays are this loop's, so `player` must have none of its own."""
    due: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
    choose, scores, events = player.policy.choose, player.scores, cycle(zip(log.picks, log.rewards, strict=True))
    choice = player.choice(NO_CONTEXT)
    step, check_at = 0, len(log)
    while len(scores) < rounds:
        if step == max_steps:
            return player.run(step, f"it reached the limit of {step:,} steps")
        if step == check_at:  # a whole pass with no match
            player.checked(choice)
            if why := _cannot_finish(log, player, lag):
                return player.run(step, why)
            check_at += len(log)
        event = next(events)
        if (delay := lag.steps(*event, rng)) is not None:
            due[step + delay].append(event)
        choice = choose(NO_CONTEXT)
        for arm, reward in due.pop(step, ()):
            if arm == choice:
                player.play(arm, reward, NO_CONTEXT, reward)
                check_at = step + 1 + len(log)
                break
        step += 1
    return player.run(step)


def _cannot_finish(log: Log, player: Player, lag: Lag) -> str | None:
    """A policy changes only on a match, so one that asks only for arms that never answer will do so for ever."""
    silent = [all(lag.always_lost(arm, reward) for reward in set(rewards)) for arm, rewards in enumerate(log.by_arm)]
    if all(silent):
        return "no feedback ever arrives"
    chances = player.policy.chances(NO_CONTEXT)
    if chances is None or (hope := sum(p for p, mute in zip(chances, silent, strict=True) if not mute)) >= _HOPELESS:
        return None
    wanted = log.arms[max(range(len(silent)), key=chances.__getitem__)]
    return f"it {'all but always' if hope else 'only'} chooses arm {wanted}, whose feedback never arrives"
