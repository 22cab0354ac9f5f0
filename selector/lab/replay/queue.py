"""Queue replay, as used in published work on delayed feedback.

It is included for parity with that work. A choice whose feedback does not arrive is discarded, so delays and losses
determine which rounds count, and the result can reflect the replay method more than the policy.
"""

from collections import defaultdict
from itertools import cycle
from random import Random

from selector.lab.feedback import Lag
from selector.lab.logs import Log
from selector.lab.player import NO_CONTEXT, Player, Run

_MIN_PROBABILITY = 1e-3  # with less probability on arms that give feedback, a run needs millions of passes


def play(log: Log, player: Player, rounds: int, lag: Lag, max_steps: int | None, rng: Random) -> Run:
    """Play until `rounds` choices have matched. This loop applies the delays, so `player` must not add any."""
    due: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
    choose, scores, events = player.policy.choose, player.scores, cycle(zip(log.picks, log.rewards, strict=True))
    choice = player.choice(NO_CONTEXT)
    step, check_at = 0, len(log)
    while len(scores) < rounds:
        if step == max_steps:
            return player.run(step, f"it reached the limit of {step:,} steps")
        if step == check_at:  # a whole pass over the log has had no match
            player.checked(choice)
            if reason := _cannot_finish(log, player, lag):
                return player.run(step, reason)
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
    """Return the reason why the run can never finish, or None.

    A policy changes only on a match, so one that chooses only arms whose feedback is always lost will do so forever.
    """
    always_lost = [
        all(lag.always_lost(arm, reward) for reward in set(rewards)) for arm, rewards in enumerate(log.by_arm)
    ]
    if all(always_lost):
        return "no feedback ever arrives"
    probabilities = player.policy.chances(NO_CONTEXT)
    if (
        probabilities is None
        or (viable := sum(p for p, lost in zip(probabilities, always_lost, strict=True) if not lost))
        >= _MIN_PROBABILITY
    ):
        return None
    wanted = log.arms[max(range(len(always_lost)), key=probabilities.__getitem__)]
    return f"it {'almost always' if viable else 'only'} chooses arm {wanted}, whose feedback never arrives"
