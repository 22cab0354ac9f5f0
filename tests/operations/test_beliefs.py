"""Beliefs and the frontier, as they are shown."""

from tests.bandits import A, B, C
from tests.policies.worlds import TRUTH, belief, judge, teach, usual
from tests.support import ARMS


def test_a_belief_has_a_reason_only_where_it_differs_from_the_posterior():
    selector = usual()
    teach(selector, judge({B: 0.8}), [B], 100)
    assert belief(selector, B).why is None
    assert belief(selector, C).why.endswith("its estimate comes from 1 other arm with its harness or model")
    assert belief(selector, A).why.endswith("its estimate comes from the other arms")
    assert any(belief(selector, C).why in line for line in selector.explain(C).summary)
    teach(selector, judge({A: 0.9}), [A], 4)
    assert "Beta prior" in belief(selector, A).why


def test_thompson_has_no_belief_beside_the_posterior():
    assert belief(usual(policy="thompson"), A) is None


def test_the_frontier_holds_the_arms_that_none_beats_on_both_cost_and_grade():
    selector = usual(arms=[*ARMS, "dominated", "unpriced"])
    grade = judge(TRUTH | {"dominated": 0.5, "unpriced": 0.9})
    for arm, cost in {A: 5.0, B: 1.0, C: 0.0, "dominated": 2.0, "unpriced": None}.items():
        teach(selector, grade, [arm], 15, cost=cost)
    assert [(point.arm, point.cost) for point in selector.status().frontier] == [(C, 0), (B, 1), (A, 5)]
    selector.retire_arms(B)
    assert [point.arm for point in selector.status().frontier] == [C, "dominated", A]
