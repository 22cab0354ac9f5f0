"""Keep the events on which the policy chooses the logged arm (Li, Chu, Langford and Wang, 2011)."""

import math
from collections import Counter
from itertools import pairwise
from random import Random

from selector.base.errors import Refused
from selector.lab.logs import Log
from selector.lab.player import Player, Run

_FEWEST_ROUNDS = 10
_INSTEAD = "so a rejection replay cannot be used. Use --method per-arm, or `selector lab estimate`."


def play(log: Log, player: Player, rounds: int, keep: list[float] | None, rng: Random) -> Run:
    """One pass over the log. With `keep`, each match counts only with that chance."""
    choose, scores, steps = player.policy.choose, player.scores, 0
    player.choice(log.contexts[0])
    for steps, (arm, reward, context) in enumerate(zip(log.picks, log.rewards, log.contexts, strict=True), 1):
        if choose(context) == arm and (keep is None or rng.random() < keep[steps - 1]):
            player.play(arm, reward, context, reward)
            if len(scores) == rounds:
                break
    return player.run(steps, None if scores else "no event of the log matched its choice")


def checked(log: Log, shuffled: bool) -> Log:
    """The events that can be used. A log with no probabilities must look uniform."""
    if not any(log.probabilities):
        if doubt := unevenness(log, shuffled):
            raise Refused(f"the log is not uniform ({doubt}) and has no probabilities to correct it by, {_INSTEAD}")
        return log
    log = log.with_probabilities()
    if doubt := log.doubt_of_probabilities():
        raise Refused(f"the log is not random ({doubt}), {_INSTEAD}")
    for vector in filter(None, log.vectors):
        if absent := [arm for arm in log.arms if not vector.get(arm)]:
            raise Refused(f"in some sessions {absent[0]} had no chance of being picked, {_INSTEAD}")
    if keep_chances(log) and (expected := _least_chance(log) * len(log)) < _FEWEST_ROUNDS:
        raise Refused(
            f"the log's least probability is {_least_chance(log):.2g}. Correcting for that leaves about {expected:.2g}"
            f" of its {len(log):,} events, {_INSTEAD}"
        )
    return log


def keep_chances(log: Log) -> list[float] | None:
    """Thinning each event by the least probability over its own makes the log uniform. None if it already is."""
    if not any(log.probabilities):
        return None
    least = _least_chance(log)
    keep = [least / (chance or 1.0) for chance in log.probabilities]
    return keep if min(keep) < 1 - 1e-6 else None


def unevenness(log: Log, shuffled: bool) -> str | None:
    """What shows that the arms were not drawn evenly and at random, if anything does."""
    from scipy.special import chdtrc

    size, width, counts = len(log), len(log.arms), Counter(log.picks).values()
    if width > 1 and chdtrc(width - 1, sum((n - size / width) ** 2 for n in counts) * width / size) < 1e-4:
        return f"its arms have from {min(counts):,} to {max(counts):,} events"
    repeats, usual = sum(a == b for a, b in pairwise(log.picks)), size / width
    if not shuffled and repeats > usual + 5 * math.sqrt(usual):
        return "its events come in runs of one arm, which --shuffle would mend"
    return None


def _least_chance(log: Log) -> float:
    logged = min(chance for chance in log.probabilities if chance)
    return min([logged, *(vector[arm] for vector in log.vectors if vector for arm in log.arms)])
