"""Rejection replay: keep the events where the policy chooses the logged arm (Li, Chu, Langford and Wang, 2011)."""

import math
from collections import Counter
from itertools import pairwise
from random import Random

from selector.base.errors import Refused
from selector.lab.logs import Log
from selector.lab.player import Player, Run

_MIN_ROUNDS = 10
_INSTEAD = "so a rejection replay cannot be used. Use --method per-arm, or `selector lab estimate`."


def play(log: Log, player: Player, rounds: int, keep: list[float] | None, rng: Random) -> Run:
    """Make one pass over the log. If `keep` is given, each match counts only with its probability in `keep`."""
    choose, scores, steps = player.policy.choose, player.scores, 0
    player.choice(log.contexts[0])
    for steps, (arm, reward, context) in enumerate(zip(log.picks, log.rewards, log.contexts, strict=True), 1):
        if choose(context) == arm and (keep is None or rng.random() < keep[steps - 1]):
            player.play(arm, reward, context, reward)
            if len(scores) == rounds:
                break
    return player.run(steps, None if scores else "no event of the log matched its choice")


def checked(log: Log, shuffled: bool) -> Log:
    """Return the usable events, or refuse the log. A log without probabilities must look uniformly random."""
    if not any(log.probabilities):
        if problem := unevenness(log, shuffled):
            raise Refused(f"the log is not uniform ({problem}) and has no probabilities to correct it by, {_INSTEAD}")
        return log
    log = log.with_probabilities()
    if problem := log.doubt_of_probabilities():
        raise Refused(f"the log is not random ({problem}), {_INSTEAD}")
    for vector in filter(None, log.vectors):
        if absent := [arm for arm in log.arms if not vector.get(arm)]:
            raise Refused(f"in some sessions {absent[0]} had no chance of being picked, {_INSTEAD}")
    if keep_probabilities(log) and (expected := _min_probability(log) * len(log)) < _MIN_ROUNDS:
        raise Refused(
            f"the log's smallest probability is {_min_probability(log):.2g}. Correcting for that leaves about"
            f" {expected:.2g} of its {len(log):,} events, {_INSTEAD}"
        )
    return log


def keep_probabilities(log: Log) -> list[float] | None:
    """Return the probability of keeping each event that makes the log uniform, or None if it already is.

    That probability is the smallest one in the log divided by the event's own.
    """
    if not any(log.probabilities):
        return None
    least = _min_probability(log)
    keep = [least / (probability or 1.0) for probability in log.probabilities]
    return keep if min(keep) < 1 - 1e-6 else None


def unevenness(log: Log, shuffled: bool) -> str | None:
    """Describe any evidence that the arms were not drawn uniformly at random, or return None."""
    from scipy.special import chdtrc

    size, width, counts = len(log), len(log.arms), Counter(log.picks).values()
    if width > 1 and chdtrc(width - 1, sum((n - size / width) ** 2 for n in counts) * width / size) < 1e-4:
        return f"its arms have from {min(counts):,} to {max(counts):,} events"
    repeats, expected_repeats = sum(a == b for a, b in pairwise(log.picks)), size / width
    if not shuffled and repeats > expected_repeats + 5 * math.sqrt(expected_repeats):
        return "its events come in runs of one arm, which --shuffle would fix"
    return None


def _min_probability(log: Log) -> float:
    logged = min(probability for probability in log.probabilities if probability)
    return min([logged, *(vector[arm] for vector in log.vectors if vector for arm in log.arms)])
