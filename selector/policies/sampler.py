"""Draws arms from their probabilities. All of a pick's arms are drawn here."""

from bisect import bisect_right
from itertools import accumulate
from random import Random


def draw(probabilities: dict[str, float], count: int, rng: Random) -> list[str]:
    """Draw `count` distinct arms, each included with exactly its probability (Madow's systematic sampling, 1949)."""
    arms = list(probabilities)
    if count > 1:
        rng.shuffle(arms)  # otherwise neighbours in the list would seldom be picked together
    ends = list(accumulate(map(probabilities.__getitem__, arms) if count > 1 else probabilities.values()))
    start, step = rng.random(), ends[-1] / count
    if count == 1:
        return [arms[bisect_right(ends, start * step, 0, len(arms) - 1)]]
    picks = [-1]
    for n in range(count):
        # The bounds only matter where rounding puts a point on the very edge of an arm's interval.
        picks.append(bisect_right(ends, (start + n) * step, picks[-1] + 1, len(arms) - count + n))
    return sorted((arms[i] for i in picks[1:]), key=lambda arm: -probabilities[arm])
