"""Ways in which policies have failed in the field, each with the right result."""

import pytest

from tests.bandits import A, B, C
from tests.policies.worlds import judge, play, teach, usual, width


def test_a_new_version_does_not_inherit_the_old_ones_record():
    selector, new = usual(), "claude-code:opus-4-8"
    teach(selector, judge({A: 0.8}, 0.1), [A], 573, cost=2.0, context={"category": "code"})
    selector.add_arms(new)
    view = selector.status().arms[new]
    assert (view.alpha, view.beta, view.evidence, view.rewards, view.cost, view.contexts) == (1, 1, 0, 0, None, {})
    assert "no evidence of its own" in view.belief.why
    assert width(selector, new) > 5 * width(selector, A)
    assert 0 < play(selector, judge({A: 0.8, B: 0.5, C: 0.5, new: 0.4}, 0.1), 200)[new] < 15


@pytest.mark.parametrize(("cheap", "dear"), [(0.69, 0.68), (0.68, 0.69)])
def test_the_dearest_arm_does_not_win_by_a_hair_and_unknown_is_not_free(cheap, dear):
    selector, grade = usual(cost_weight=0.01), judge({A: dear, B: cheap, C: 0.72})
    cost = {A: 200.0, B: 0.18, C: None}.get
    play(selector, grade, 100, cost=cost)
    assert play(selector, grade, 100, cost=cost)[B] > 90
    arms = selector.status().arms
    assert arms[C].belief.worth < arms[C].belief.mean - 0.5
    assert (arms[C].cost, arms[C].uncosted) == (None, arms[C].rewards)
