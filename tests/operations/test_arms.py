import pytest

from selector import Conflict, Refused, TryLater
from tests.bandits import DAY, A, B, C, bandit, beta_of, close, every_scope


@every_scope
def test_a_new_arm_starts_at_the_prior_and_its_first_grade_counts_in_full(scope, clock):
    selector = bandit(scope, clock)
    selector.observe(A, 1)
    clock.now += 9 * DAY
    assert selector.add_arms(["new", "new", A]).changes == ["added new"]
    assert "new" in selector.select().probabilities
    selector.observe("new", 1)
    assert beta_of(selector, "new") == close((2, 1))


def test_a_retired_arm_is_not_picked_takes_late_grades_and_comes_back_with_them():
    selector = bandit()
    decision = selector.select(only=A)
    assert selector.retire_arms(A).changes == [f"retired {A}"]
    assert list(selector.select().probabilities) == [B, C]
    with pytest.raises(TryLater, match="is retired"):
        selector.select(only=A)
    selector.reward(decision.id, 1)
    view = selector.status().arms[A]
    assert (view.state, view.p_best, view.chance) == ("retired", 0, 0)
    assert selector.restore_arms(A).changes == [f"restored {A}"]
    assert (beta_of(selector, A), selector.select(only=A).arm) == ((2, 1), A)


def test_a_reset_returns_one_arm_and_its_contexts_exactly_to_the_prior():
    selector = bandit("per-arm")
    for arm in (A, B):
        selector.observe(arm, 0.75, context={"category": "code"})
    selector.reset_arms(A)
    assert (beta_of(selector, A), beta_of(selector, B)) == ((1, 1), (1.75, 1.25))
    assert selector.status().arms[A].contexts["category=code"].evidence == 0
    selector.observe(A, 1)
    assert beta_of(selector, A) == close((2, 1))


def test_an_alias_stands_for_its_arm_everywhere_and_is_no_arm_itself():
    selector = bandit()
    selector.alias_arm("opus", A)
    assert selector.select(only="opus").arm == A
    assert list(selector.observe("opus", 1).arms) == [A]
    assert selector.explain("opus").arm.arm == A
    assert "opus" not in selector.status().arms
    with pytest.raises(Conflict, match="stands for"):
        selector.add_arms("opus")


def test_a_merge_adds_evidence_keeps_one_prior_and_takes_over_pending_sessions():
    selector = bandit()
    selector.observe(A, 1, context={"category": "code"}, cost=1)
    selector.observe(B, 0.5, context={"category": "code"}, cost=2)
    decision = selector.select(only=A)
    assert selector.alias_arm(A, B).changes == [f"merged {A} into {B}"]
    view = selector.status().arms[B]
    assert (view.alpha, view.beta, view.rewards, view.pending, view.spend) == (2.5, 1.5, 2, 1, 3)
    assert view.contexts["category=code"].alpha == 2.5
    assert list(selector.reward(decision.id, 1).arms) == [B]
    assert [event.type for event in selector.log(arm=B).events] == ["graded", "graded", "selected", "graded"]


def test_merging_an_active_arm_into_a_retired_one_leaves_it_active():
    selector = bandit()
    selector.retire_arms(B)
    selector.alias_arm(A, B)
    assert sorted(selector.select().probabilities) == [B, C]


def test_limits_and_bars_decide_where_an_arm_may_run():
    selector = bandit()
    selector.limit_arm(A, only={"category": ["code"]})
    selector.limit_arm(A, only={"category ": ["docs"]})
    selector.limit_arm(B, never={"category": ["code"]})
    for category, arms in {"code": [A, C], "docs": [A, B, C], "ops": [B, C], "": [B, C]}.items():
        assert list(selector.select({"category": category}).probabilities) == arms
    with pytest.raises(TryLater, match="barred from category=code"):
        selector.select({"category": "code"}, only=B)
    selector.limit_arm(A, clear=True)
    assert list(selector.status().limits) == [B]


def test_status_works_when_every_arm_needs_a_context():
    selector = bandit(arms=[A], limits={A: {"only": {"category": "code"}}})
    assert selector.status().arms[A].chance == 0
    with pytest.raises(TryLater, match="limited to category=code"):
        selector.select()


def test_the_last_arm_cannot_be_retired():
    with pytest.raises(Refused, match="no arm to pick"):
        bandit().retire_arms([A, B, C])
