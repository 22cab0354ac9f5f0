"""What must hold of every policy."""

import re
from collections import Counter, defaultdict
from random import Random
from typing import NamedTuple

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


class Trap(NamedTuple):
    """A world in which a policy that is too sure of itself keeps a worse arm for good."""

    rates: dict  # by category, then by arm
    noise: float | None = None  # of a steady judge; None is pass or fail
    crashes: float = 0.0  # the share of all sessions that get 0
    bad_start: int = 0  # A's first grades that are 0
    costs: dict | None = None
    runaway: int = 0  # the session of A that costs 300 times the usual


CLOSE, APART = {"": {A: 0.9, B: 0.75, C: 0.7}}, {"": {A: 0.85, B: 0.55, C: 0.45}}
TRAPS = {
    "a steady judge, and some crashes": Trap(CLOSE, noise=0.03, crashes=0.08),
    "a steady judge, and a first grade of 0": Trap(CLOSE, noise=0.03, bad_start=1),
    "a steady judge, and two": Trap(CLOSE, noise=0.03, bad_start=2),
    "three failures at the start": Trap(APART, bad_start=3),
    "a first session whose cost runs away": Trap(APART, costs=dict.fromkeys(ARMS, 1.5), runaway=1),
    "a third session whose cost runs away": Trap(APART, costs=dict.fromkeys(ARMS, 1.5), runaway=3),
    "easy tasks suit the cheap arm": Trap(
        {"easy": {A: 0.95, B: 0.92, C: 0.5}, "hard": {A: 0.8, B: 0.25, C: 0.2}}, costs={A: 2.5, B: 0.1, C: 1.0}
    ),
}


def late_picks(policy, trap, seed):
    """Plays 500 sessions, and counts the picks of the last 150 by category."""
    selector, rng = usual(seed, policy=policy, cost_weight=0.1 * bool(trap.costs)), Random(seed)
    runs, late = Counter(), defaultdict(Counter)
    for number in range(500):
        category = rng.choice(list(trap.rates))
        arm = (decision := selector.select({"category": category})).arm
        runs[arm] += 1
        rate = trap.rates[category][arm]
        grade = float(rng.random() < rate) if trap.noise is None else min(rng.gauss(rate, trap.noise), 1.0)
        is_spoiled = rng.random() < trap.crashes or (arm == A and runs[A] <= trap.bad_start)
        cost = trap.costs and trap.costs[arm] * (300 if (arm, runs[A]) == (A, trap.runaway) else 1)
        selector.reward(decision.id, 0.0 if is_spoiled else grade, cost=cost)
        late[category][arm] += number >= 350
    return late


@every_policy
@pytest.mark.parametrize("name", TRAPS)
def test_no_trap_makes_it_give_up_on_the_best_arm(policy, name):
    trap = TRAPS[name]
    for seed in range(2):
        for category, picks in late_picks(policy, trap, seed).items():
            # A policy that looks at grades alone is held to the arm with the best grades.
            costs = trap.costs if trap.costs and POLICIES[policy].weighs_costs else dict.fromkeys(ARMS, 0)
            best = max(ARMS, key=lambda arm: trap.rates[category][arm] - 0.1 * costs[arm])
            assert picks[best] > (0.35 if POLICIES[policy].seeks_best_arm else 0.6) * picks.total(), (seed, category)


@every_policy
@settings(max_examples=20)
@given(history=histories)
def test_the_leader_is_at_least_as_likely_to_be_near_the_best_as_to_be_the_best(policy, history):
    selector = taught(policy, [(arm, grade, "") for arm, grade, _ in history] + [(arm, 0.5, "") for arm in ARMS] * 17)
    plateau, arms = selector.plateau(), selector.status().arms
    assert arms[plateau.leader].p_best == max(view.p_best for view in arms.values())
    if stated := re.search(r"with a probability of (\d+)%", plateau.evidence):
        assert int(stated[1]) >= round(100 * arms[plateau.leader].p_best)
