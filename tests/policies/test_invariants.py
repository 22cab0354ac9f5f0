"""What must hold of every policy."""

import re
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selector import Selector
from selector.policies import POLICIES
from tests.bandits import RULES, A, B, C, bandit, figures
from tests.policies.worlds import play, usual
from tests.support import ARMS

every_policy = pytest.mark.parametrize("policy", POLICIES)
histories = st.lists(st.tuples(st.sampled_from(ARMS), st.floats(0, 1), st.sampled_from(["", "code"])), max_size=30)


def taught(policy, history, scope="per-arm", **more):
    selector = bandit(scope, policy=policy, **more)
    for arm, grade, category in history:
        selector.observe(arm, grade, context={"category": category})
    return selector


def test_every_policy_that_settings_may_name_exists():
    assert [Selector.in_memory({"arms": ["a"], "policy": name}).status().policy for name in POLICIES] == list(POLICIES)


@every_policy
@settings(max_examples=40)
@given(history=histories, scope=st.sampled_from(list(RULES)), count=st.integers(1, 2), only=st.permutations(ARMS))
def test_chances_cover_the_eligible_arms_and_sum_to_the_count(policy, history, scope, count, only):
    selector = taught(policy, history, scope, kind="many-of", arms=[*ARMS, "new"])
    decision = selector.select({"category": "code"}, only=[*only[:2], "new"], count=count)
    assert set(decision.probabilities) == {*only[:2], "new"}
    assert all(0 < chance <= 1 for chance in decision.probabilities.values())
    assert sum(decision.probabilities.values()) == pytest.approx(count)
    assert decision.probability == decision.probabilities[decision.arm] > 0
    assert decision.policy == policy


@every_policy
@settings(max_examples=20)
@given(history=histories)
def test_the_order_of_the_arms_does_not_matter(policy, history):
    forward, backward = (taught(policy, history, arms=arms).select() for arms in (ARMS, ARMS[::-1]))
    assert forward.probabilities == pytest.approx(backward.probabilities, abs=1e-6)


@every_policy
@settings(max_examples=20)
@given(history=histories)
def test_neither_the_policy_nor_its_picks_move_a_posterior(policy, history):
    selector = taught(policy, history)
    for _ in range(3):
        selector.select({"category": "code"})
    assert figures(selector) == figures(taught("thompson", history))


@every_policy
def test_a_better_grade_raises_an_arms_chance(policy):
    history = [(arm, 0.5, "") for arm in ARMS] * 3
    low, high = (taught(policy, [*history, (A, grade, "")]).select().probabilities[A] for grade in (0, 1))
    assert low < high


@every_policy
def test_the_same_seed_gives_the_same_picks(policy):
    runs = [bandit(policy=policy, seed=seed) for seed in (1, 1, 2)]
    first, again, other = ([selector.select().arm for _ in range(30)] for selector in runs)
    assert first == again != other


@every_policy
def test_the_best_arm_comes_to_get_most_picks(policy):
    selector, rng, truth = bandit(policy=policy), Random(0), {A: 0.3, B: 0.8, C: 0.5}
    for _ in range(400):
        decision = selector.select()
        selector.reward(decision.id, float(rng.random() < truth[decision.arm]))
    arms = selector.status().arms
    assert arms[B].p_best > 0.9
    assert arms[B].selections > (170 if policy == "top-two" else 300)  # top-two gives half to the challengers
    assert arms[B].selections == max(view.selections for view in arms.values())


EXTREMES = {
    "all 0": ({}, lambda n: {"grade": 0.0}),
    "all 1": ({}, lambda n: {"grade": 1.0}),
    "constant": ({}, lambda n: {"grade": 0.3}),
    "one arm": ({"arms": [A]}, lambda n: {"grade": n % 2, "cost": 1.0, "context": {"k": n % 3}}),
    "huge costs": ({"cost_weight": 1e6}, lambda n: {"grade": n % 2, "cost": 1e6 * (n % 3 > 0)}),
    "no costs": ({"cost_weight": 1.0, "budget": {"daily": 1}}, lambda n: {"grade": n % 2, "cost": 0.0}),
    "huge metrics": (
        {"metrics": {"m": {"weight": -1e15, "max": 1e15}}},
        lambda n: {"grade": 0.5, "metrics": {"m": (-1) ** n * 1e15}},
    ),
    "every context new": ({}, lambda n: {"grade": n % 2, "context": {"task": n, "repo": n // 2}}),
    "no memory": ({"decay": {"scope": "global", "rate": 1e-300}}, lambda n: {"grade": n % 2, "context": {"k": n % 3}}),
    "long idle": ({"decay": {"half_life": "1s"}}, lambda n: {"grade": n % 2, "cost": 1.0, "context": {"k": n % 3}}),
}


@every_policy
@pytest.mark.parametrize("extreme", EXTREMES)
@pytest.mark.parametrize("kind", ["one-of", "many-of"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_extreme_outcomes_leave_every_arm_a_chance_and_every_figure_a_number(policy, extreme, kind, clock):
    (written, outcome), count = EXTREMES[extreme], 1 + (kind == "many-of")
    selector = usual(clock=clock, policy=policy, kind=kind, **written)
    for number in range(150 if extreme == "every context new" else 50):
        clock.now += 700
        decision = selector.select(outcome(number).get("context"), count=count)
        assert all(0 < chance <= 1 for chance in decision.probabilities.values())
        assert sum(decision.probabilities.values()) == pytest.approx(len(decision.arms))
        selector.reward(decision.id, **outcome(number))
    for reply in (selector.status(), selector.explain(A), selector.plateau(), selector.audit()):
        assert not re.search(r"\b(nan|inf)\b", repr(reply))
    assert not selector.status().changes


@every_policy
def test_a_thousand_arms_all_get_a_chance(policy):
    selector = usual(policy=policy, arms=[f"h{n % 10}:m{n // 10}" for n in range(1000)])
    play(selector, lambda arm: float(arm < "h5"), 8)
    probabilities = selector.select().probabilities.values()
    assert (len(probabilities), min(probabilities) > 0, sum(probabilities)) == (1000, True, pytest.approx(1))
