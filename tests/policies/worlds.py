"""Small seeded worlds, played against a bandit in memory that has the default settings."""

from collections import Counter
from random import Random

from selector import Selector
from tests.bandits import A, B, C
from tests.support import ARMS, Clock

TRUTH = {A: 0.8, B: 0.6, C: 0.3}


def usual(seed=0, clock=None, **settings):
    return Selector.in_memory({"arms": ARMS} | settings, seed=seed, clock=clock or Clock())


def coins(truth, seed=0):
    rng = Random(seed)
    return lambda arm: float(rng.random() < truth[arm])


def judge(truth, spread=0.05, seed=0):
    rng = Random(seed)
    return lambda arm: min(max(rng.gauss(truth[arm], spread), 0.0), 1.0)


def play(selector, grade, sessions, context=None, **extras):
    """Counts the picks. `grade` and each of the reward's `extras` are functions of the arm."""
    picks = Counter()
    for _ in range(sessions):
        decision = selector.select(context)
        arm = decision.arm
        selector.reward(decision.id, grade(arm), **{name: of(arm) for name, of in extras.items()})
        picks[arm] += 1
    return picks


def teach(selector, grade, arms, times, **extras):
    """Gives the sessions' ids."""
    return [selector.observe(arm, grade(arm), **extras).id for _ in range(times) for arm in arms]


def belief(selector, arm):
    return selector.status().arms[arm].belief


def width(selector, arm):
    low, high = belief(selector, arm).interval
    return high - low


def probabilities(selector, context=None):
    decision = selector.select(context)
    selector.void(decision.id, "not-run")
    return decision.probabilities


def drop(selector):
    """A does best, and then falls to 0.3. Gives the ids of its bad sessions."""
    teach(selector, judge(TRUTH, 0.1), ARMS, 40)
    return teach(selector, judge({A: 0.3}, 0.1), [A], 12)
