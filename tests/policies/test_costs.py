"""Costs and further metrics, weighed into the grade."""

from collections import Counter
from random import Random

import pytest

from selector.operations.overview import GetOverview, overview
from tests.bandits import A, B, C
from tests.policies.worlds import belief, judge, play, probabilities, teach, usual
from tests.support import ARMS

CLOSE = {A: 0.7, B: 0.6, C: 0.3}


@pytest.mark.parametrize(("weight", "best"), [(0, A), (0.005, A), (0.05, B)])
def test_the_cost_weight_says_whether_a_better_grade_is_worth_its_price(weight, best):
    assert play(usual(cost_weight=weight), judge(CLOSE), 200, cost={A: 6, B: 1, C: 1}.get)[best] > 160


@pytest.mark.parametrize(("weight", "best"), [(0, A), (-0.001, B), (0.001, A)])
def test_a_metrics_weight_counts_with_its_sign(weight, best):
    selector = usual(metrics={"duration": {"weight": weight}})
    assert play(selector, judge(CLOSE), 200, metrics=lambda arm: {"duration": 500 if arm == A else 100})[best] > 160


def test_worth_is_the_grade_less_the_weighted_cost_and_the_posterior_is_of_grades_alone():
    selector = usual(cost_weight=0.1, decay="none")
    teach(selector, lambda arm: 0.75, ARMS, 40, cost=2.0)
    view = selector.status().arms[A]
    assert (view.alpha, view.beta, view.cost) == (31, 11, 2)
    assert (view.belief.mean, view.belief.worth) == pytest.approx((0.75, 0.55), abs=0.005)


def test_amended_costs_replace_the_wrong_ones():
    selector = usual(cost_weight=0.1)
    sessions = teach(selector, CLOSE.get, [A], 2, cost=90_000.0)
    teach(selector, CLOSE.get, ARMS, 15, cost=1.0)
    assert probabilities(selector)[B] > 0.9
    for session in sessions:
        selector.reward(session, CLOSE[A], cost=1.0, amend=True)
    assert belief(selector, A).worth == pytest.approx(0.6, abs=0.01)


def test_status_warns_of_weights_that_cannot_act():
    assert "grades alone" in usual(policy="thompson", cost_weight=0.1).status().warnings[0]
    selector = usual(cost_weight=0.1)
    selector.observe(A, 1)
    assert "--cost" in selector.status().warnings[0]
    selector.observe(A, 1, cost=1)
    assert not selector.status().warnings


@pytest.mark.parametrize("earlier", [0, 1, 30])
def test_one_runaway_cost_is_capped_but_counts_in_full_as_spending(earlier):
    selector = usual(cost_weight=0.1)
    teach(selector, CLOSE.get, [A], earlier, cost=1.0)
    selector.observe(A, CLOSE[A], cost=5000.0)
    teach(selector, CLOSE.get, ARMS, 20, cost=1.0)
    assert belief(selector, A).worth == pytest.approx(0.6, abs=0.04)
    assert selector.status().arms[A].spend == 5020 + earlier


def test_an_arm_that_often_runs_away_is_as_expensive_as_its_mean_says():
    selector = usual(cost_weight=0.1, decay="none")
    for number in range(400):
        teach(selector, CLOSE.get, [A], 1, cost=40.0 if number % 20 == 0 else 1.0)
    assert belief(selector, A).mean - belief(selector, A).worth == pytest.approx(0.1 * 2.95, rel=0.15)


@pytest.mark.parametrize(
    "costs",
    [
        {"short": {A: 0.2, B: 0.05}, "long": {A: 8.0, B: 2.0}},
        {"short": {A: 0.3, B: 3.0}, "long": {A: 4.0, B: 0.3}},
    ],
    ids=["the context sets the cost", "each arm has an expensive context"],
)
def test_it_pays_for_the_better_arm_only_in_the_contexts_where_that_is_cheap(costs):
    selector, rng, grade = usual(arms=[A, B], cost_weight=0.1), Random(0), judge({A: 0.75, B: 0.6}, 0.1)
    late = Counter()
    for number in range(500):
        size = rng.choice(list(costs))
        arm = (decision := selector.select({"size": size, "day": number % 3})).arm
        selector.reward(decision.id, grade(arm), cost=costs[size][arm] * rng.lognormvariate(0, 0.4))
        late[size, arm] += number >= 200
    assert late["short", A] + late["long", B] > 285
    slices = overview(selector._backend.bandit.view(), GetOverview()).contexts
    shown = {each.value: each.arms[A].cost for each in slices if each.key == "size"}
    assert shown == pytest.approx({size: 1.08 * by_arm[A] for size, by_arm in costs.items()}, rel=0.3)


def guessed_costs(**settings):
    views = usual(cost_weight=0.1, **settings).status().arms
    return {arm: (view.belief.mean - view.belief.worth) / 0.1 for arm, view in views.items()}


def test_list_prices_are_a_first_guess_that_reported_costs_overrule():
    large, small = "claude-code:claude-opus-4-1", "codex:gpt-5-nano"
    guesses = guessed_costs(arms=[large, small])
    assert guesses[large] > 20 * guesses[small] > 0
    selector = usual(arms=[large, small], cost_weight=0.2)
    assert probabilities(selector)[small] > 0.9
    assert "suggest $" in " ".join(selector.explain(large).summary)
    teach(selector, lambda arm: 0.5, [large, small], 1)
    assert "guesses from prices" in selector.status().warnings[0]
    teach(selector, lambda arm: 0.5, [large, small], 30, cost=1.0)
    assert belief(selector, large).worth == pytest.approx(belief(selector, small).worth, abs=0.02)


def test_the_users_prices_and_published_costs_come_before_list_prices():
    arms = ["h:claude-opus-4-1", "h:gpt-5-nano"]
    assert guessed_costs(arms=arms, prices={"claude-opus-4-1": 0})[arms[0]] == 0
    published = {"bench": {"claude-opus-4-1": {"score": 0.5, "cost": 0.5}, "gpt-5-nano": {"score": 0.5, "cost": 2}}}
    assert list(guessed_costs(arms=arms, published=published).values()) == pytest.approx([0.5, 2], abs=0.01)


def test_a_budget_counts_no_guess_before_a_cost_is_reported():
    selector = usual(arms=["claude-code:claude-opus-4-1"], budget={"daily": 0.01}, cost_weight=0.1)
    assert [selector.select().arm for _ in range(3)] == ["claude-code:claude-opus-4-1"] * 3
