"""What the policy learns from live tasks, and what it must not hold against an arm."""

from collections import Counter
from statistics import fmean

import pytest

from selector import TaskSettled
from tests.bandits import RULES, close
from tests.tasks import SKILLS, Skill, World, fail, fitted, ladder_bandit, taught

TWINS = {"a": Skill(0.7, 1.0), "b": Skill(0.7, 1.0)}


def beliefs(selector):
    return {arm: view.belief.mean for arm, view in selector.status().arms.items()}


def test_it_learns_to_start_cheap_and_beats_every_single_arm():
    runs = World().run(ladder_bandit(), 400)
    late = runs[200:]
    assert Counter(decisions[0].arm for decisions, _, _ in late)["cheap"] > 180
    worth = fmean(passed - 0.1 * spent for _, passed, spent in runs)
    assert worth > max(skill.rate - 0.1 * skill.cost for skill in SKILLS.values()) + 0.1
    plans = [decisions[0].plan for decisions, _, _ in late]
    assert fmean(plan.chance for plan in plans) == pytest.approx(fmean(run[1] for run in late), abs=0.07)
    assert fmean(plan.cost for plan in plans) == pytest.approx(fmean(run[2] for run in late), rel=0.35)


def test_an_arm_that_only_gets_failed_tasks_is_not_thought_worse():
    selector = ladder_bandit(TWINS, ladder={"pin": ["a", "b"]})
    World(TWINS, shared=0.65).run(selector, 700)
    view = selector.status().arms["b"]
    assert view.mean < 0.5
    assert view.belief.mean == pytest.approx(0.7, abs=0.08)
    assert "had already been failed" in view.belief.why


@pytest.mark.parametrize("policy", ["pooled", "thompson"])
def test_moving_an_arm_to_a_later_rung_raises_no_alarm(policy):
    selector = ladder_bandit(TWINS, policy=policy, ladder={"pin": ["a", "b"]})
    world = World(TWINS, shared=0.9)
    for _ in range(250):
        selector.observe("b", float(world.rng.random() < 0.7), cost=1)
    world.run(selector, 500)
    assert selector.status().arms["b"].mean < 0.6
    assert (selector.status().changes, selector.audit().findings) == ([], [])
    assert selector.plateau().state != "declining"
    assert selector.status().arms["b"].p_best > 0.05


def test_an_arm_that_breaks_on_a_later_rung_is_noticed():
    selector, world = ladder_bandit(TWINS, ladder={"pin": ["a", "b"]}), World(TWINS, shared=0.3)
    world.run(selector, 500)
    world.skills["b"] = Skill(0.05, 1.0)
    world.run(selector, 250)
    assert [change.arm for change in selector.status().changes] == ["b"]
    assert ("declining", "b") in [(finding.check, finding.arm) for finding in selector.audit().findings]


@pytest.mark.parametrize(("shared", "low", "high"), [(0.0, 0.0, 0.6), (0.9, 1.2, 1.6)])
def test_it_learns_how_much_a_failure_says_of_the_task(shared, low, high):
    selector, world = ladder_bandit(TWINS, ladder={"pin": ["a", "b"]}), World(TWINS, shared)
    for _ in range(500):
        world.climb(selector)
        selector.observe("b", float(world.rng.random() < 0.7), cost=1)
    assert low <= fitted(selector)["hardness"] <= high
    assert beliefs(selector)["b"] == pytest.approx(0.7, abs=0.06)


def test_it_tries_one_arm_again_only_where_that_helps():
    lucky, stubborn = (ladder_bandit(["a"], cost_weight=0.1) for _ in range(2))
    skills = {"a": Skill(0.5, 0.7)}
    attempts = [
        fmean(len(decisions) for decisions, _, _ in World(skills, shared).run(selector, 300)[-100:])
        for selector, shared in ((lucky, 0.0), (stubborn, 1.0))
    ]
    assert attempts[0] > 1.5
    assert attempts[1] < 1.1
    assert [beliefs(each)["a"] for each in (lucky, stubborn)] == pytest.approx([0.5, 0.5], abs=0.08)


def test_an_expensive_failure_means_an_expensive_retry():
    skills = {"cheap": Skill(0.5, 0.2), "strong": Skill(0.9, 2.0)}
    selector = ladder_bandit(skills, ladder={"rungs": 2})
    World(skills, size=1.0).run(selector, 400)
    assert fitted(selector)["cost_slope"] > 0.85
    fail(selector, "small", cost=0.05, only="cheap"), fail(selector, "large", cost=3.0, only="cheap")
    assert selector.select(task="small", only="strong").plan.steps[0].cost == pytest.approx(0.6, rel=0.5)
    with pytest.raises(TaskSettled, match="not worth it"):
        selector.select(task="large", only="strong")


def test_published_scores_shape_the_very_first_plan():
    scores = {"a": {"score": 0.2, "cost": 1.0}, "b": {"score": 0.8, "cost": 1.0}, "c": {"score": 0.3, "cost": 1.0}}
    decision = ladder_bandit(scores, published={"bench": scores}).select(task="t")
    assert decision.probabilities["b"] > 0.99
    assert decision.plan.steps[0].cost == pytest.approx(1.0, rel=0.1)


def test_under_a_steady_judge_it_plans_by_who_reaches_the_passing_grade():
    selector = ladder_bandit(["cheap", "strong"], ladder={"solved": 0.7}, explore={"auto": False})
    for n in range(60):
        for arm, grade, cost in (("cheap", 0.55, 0.5), ("strong", 0.8, 3.0)):
            selector.observe(arm, grade + (n % 5 - 2) / 50, cost=cost)
    step = selector.select(task="t").plan.steps[0]
    assert (step.arm, step.chance > 0.9) == ("strong", True)


@pytest.mark.parametrize("scope", RULES)
def test_retracting_every_retry_leaves_no_trace_and_a_rebuild_changes_nothing(scope):
    selector = taught(decay=RULES[scope], grades=5)
    runs = World().run(selector, 40, context={"category": "code", "repo": "r"})
    before = selector.status().arms["strong"].alpha
    selector.rebuild(apply=True)
    assert selector.status().arms["strong"].alpha == close(before)
    arms = selector._backend.bandit.view().state.arms.values()
    assert any(arm.retries.grades and arm.retries.costs.count for arm in arms)
    selector.amend(grades={each.id: None for decisions, _, _ in runs for each in decisions[1:]}, apply=True)
    assert not any(arm.retries.grades or arm.retries.costs.count or arm.retries.repeats.count for arm in arms)
