"""The search for ladders, against trying them all."""

import math
from itertools import product

import numpy as np
import pytest

from selector.policies.ladders import difficulty
from selector.policies.ladders.search import Prospects, Rules, best_ladders


def options_of(seed, arms):
    rng = np.random.default_rng(seed)
    rates = rng.uniform(0.2, 0.85, arms)
    dollars = np.exp(3 * rates + rng.normal(-1.5, 0.7, arms))
    return Prospects(difficulty.curves(rates, 2.2), 0.1 * dollars, dollars)


def worth(order, options, rules):
    total, reach, dollars = 0.0, difficulty.PRIOR, 0.0
    for number, arm in enumerate(order):
        curve, growth = (
            options.curves[arm] * rules.repeat ** order[:number].count(arm),
            rules.cost_growth ** bool(number),
        )
        total += reach.dot(curve - growth * options.penalties[arm])
        reach, dollars = reach * rules.caught * (1 - curve), dollars + growth * options.dollars[arm]
    return total if dollars <= rules.dollars or len(order) == 1 else -math.inf


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "rules", [Rules(1, 0.5, 1, 1), Rules(2, 0.9, 0.7, 1.2), Rules(3, 0.6, 0.9, 1.1), Rules(3, 1, 1, 1, 2)]
)
def test_it_finds_the_best_ladder_for_each_first_arm(seed, rules):
    options = options_of(seed, 5)
    tails = [tail for length in range(rules.rungs) for tail in product(range(5), repeat=length)]
    best = [max(worth((first, *tail), options, rules) for tail in tails) for first in range(5)]
    assert best_ladders(difficulty.PRIOR, options, rules).worths == pytest.approx(best)


@pytest.mark.parametrize("seed", range(3))
def test_the_shortlist_loses_next_to_nothing(seed):
    options, rules = options_of(seed, 24), Rules(3, 0.5, 1, 1)
    best = max(worth(order, options, rules) for order in product(range(24), repeat=3))
    assert best_ladders(difficulty.PRIOR, options, rules).worths.max() >= best - 0.002


@pytest.mark.parametrize("spread", [0, 1, 2.2, 7])
def test_curves_keep_each_arms_overall_rate(spread):
    rates = np.array([0.01, 0.3, 0.5, 0.9, 0.99])
    assert difficulty.curves(rates, spread).dot(difficulty.PRIOR) == pytest.approx(rates, abs=0.003)
    assert difficulty.spread_of(difficulty.hardness_of(spread)) == spread
