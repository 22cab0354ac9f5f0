"""Ways in which bandits have failed in the field, each with the right result."""

from collections import Counter

import pytest

from selector import Conflict, NotFound
from selector.policies import POLICIES
from tests.bandits import A, B, C, bandit, beta_of, close, every_scope
from tests.support import ARMS


def test_a_retried_reward_does_not_count_twice():
    selector = bandit("per-arm")
    decision = selector.select(only=A)
    assert [selector.reward(decision.id, 0.8).result for _ in range(2)] == ["graded", "unchanged"]
    with pytest.raises(Conflict, match="--amend"):
        selector.reward(decision.id, 0.2)
    assert beta_of(selector, A) == close((1.8, 1.2))
    selector.reward(decision.id, 0.2, amend=True)
    assert beta_of(selector, A) == close((1.2, 1.8))
    assert selector.status().arms[A].rewards == 1


def test_the_wrong_arm_does_not_get_the_credit():
    selector = bandit("per-arm")
    selector.observe(A, 1)
    decision = selector.select(only=A)
    selector.reward(decision.id, 0.75, ran=B)
    assert (beta_of(selector, A), beta_of(selector, B)) == ((2, 1), (1.75, 1.25))
    picked, graded = selector.log(id=decision.id).events
    assert (picked.arms, graded.details["picked"], graded.details["grades"]) == ([A], [A], {B: 0.75})


def test_a_typo_or_placeholder_does_not_become_an_arm():
    selector = bandit()
    decision = selector.select()
    before = selector.status()
    with pytest.raises(NotFound, match=f"'<synthetic>'; the nearest known are .*{B}"):
        selector.reward(decision.id, 1, ran="<synthetic>")
    with pytest.raises(NotFound, match=f"did you mean '{B}'"):
        selector.observe("codex:gpt5.4", 1)
    assert selector.status() == before


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("seed", range(5))
def test_ties_do_not_go_to_the_first_arm_while_grades_are_pending(policy, seed):
    selector = bandit(policy=policy, seed=seed)
    assert {selector.select().arm for _ in range(30)} == set(ARMS)


@every_scope
def test_learning_does_not_stop_silently(scope):
    selector = bandit(scope)
    for _ in range(9_999):
        selector.observe(A, 0.5)
    rate = selector.status().decay.rate or 1
    kept = 9_999 if rate == 1 else rate / (1 - rate)
    selector.observe(A, 1)
    assert beta_of(selector, A) == close((2 + kept / 2, 1 + kept / 2))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(("kind", "count"), [("one-of", 1), ("many-of", 2), ("many-of", 3)])
@pytest.mark.long
def test_the_logged_probability_is_the_real_one(policy, kind, count):
    selector, draws = bandit(policy=policy, kind=kind, arms=[*ARMS, "new"]), 3000
    for arm, grade in [(A, 0.8), (B, 0.6), (C, 0.3)] * 6:
        selector.observe(arm, grade)
    picks, logged = Counter(), Counter()
    for _ in range(draws):
        decision = selector.select(count=count)
        picks.update(decision.arms)
        selector.void(decision.id, "not-run")
    for event in selector.log(draws, type="selected").events:
        logged.update(event.details["probabilities"])
    assert max(logged.values()) - min(logged.values()) > 0.2 * draws
    for arm, expected in logged.items():
        assert abs(picks[arm] - expected) <= 4 * (expected * (1 - expected / draws)) ** 0.5 + 1
