"""Costs and further metrics, weighed into the grade."""

import pytest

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


def test_an_amended_cost_replaces_the_wrong_one():
    selector = usual(cost_weight=0.1)
    (session,) = teach(selector, CLOSE.get, [A], 1, cost=90_000.0)
    teach(selector, CLOSE.get, ARMS, 15, cost=1.0)
    assert probabilities(selector)[B] > 0.9
    selector.reward(session, CLOSE[A], cost=1.0, amend=True)
    assert belief(selector, A).worth == pytest.approx(0.6, abs=0.01)


def test_status_warns_of_weights_that_cannot_act():
    assert "grades alone" in usual(policy="thompson", cost_weight=0.1).status().warnings[0]
    selector = usual(cost_weight=0.1)
    selector.observe(A, 1)
    assert "--cost" in selector.status().warnings[0]
    selector.observe(A, 1, cost=1)
    assert not selector.status().warnings
