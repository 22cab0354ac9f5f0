"""Each rung obeys what any pick does, and the user's own rules for a ladder."""

import pytest

from selector import TaskSettled, TryLater
from tests.bandits import HOUR
from tests.tasks import SKILLS, Skill, fail, ladder_bandit, taught

PAIR = {"cheap": Skill(0.6, 0.1), "strong": Skill(0.9, 3.0)}
QUIET = {"explore": {"auto": False}}


def arms_in(decision):
    return [step.arm for step in decision.plan.steps]


def reason_for_stopping(selector, **request):
    with pytest.raises(TaskSettled) as caught:
        selector.select(task="t", **request)
    return caught.value.reason


def test_a_pinned_ladder_is_followed_whatever_the_grades_say():
    selector = taught(ladder={"pin": ["strong", "middling", "middling", "cheap"]})
    decisions = [fail(selector) for _ in range(4)]
    assert [each.arm for each in decisions] == arms_in(decisions[0]) == ["strong", "middling", "middling", "cheap"]
    assert {each.probability for each in decisions} == {1}
    assert reason_for_stopping(selector, rungs=9) == "out-of-rungs"


def test_a_pinned_arm_that_rests_is_passed_over_and_keeps_its_turn(clock):
    selector = taught(ladder={"pin": ["cheap", "strong"]}, clock=clock)
    selector.block("cheap", "1h")
    assert fail(selector).arm == "strong"
    with pytest.raises(TryLater, match="cheap is"):
        selector.select(task="t")
    clock.now += 2 * HOUR
    assert fail(selector).arm == "cheap"


def test_thompson_moves_on_to_an_arm_not_yet_tried():
    selector = taught(policy="thompson", ladder={"rungs": 5})
    decisions = [fail(selector) for _ in range(3)]
    assert sorted(each.arm for each in decisions) == sorted(SKILLS)
    assert [len(each.probabilities) for each in decisions] == [3, 2, 1]
    assert reason_for_stopping(selector) == "out-of-rungs"


def test_a_task_stops_when_no_attempt_is_worth_its_price():
    selector = taught({"a": Skill(0.5, 4.0), "b": Skill(0.5, 4.0)}, grades=200, **QUIET)
    assert len(fail(selector, cost=4).plan.steps) == 1
    with pytest.raises(TaskSettled, match=r"for about \$\d.*worth \$10.00") as caught:
        selector.select(task="t")
    assert caught.value.reason == "not-worth-it"


def test_a_task_always_gets_its_first_attempt():
    assert taught({"a": Skill(0.2, 50.0), "b": Skill(0.2, 90.0)}, **QUIET).select(task="t").arm == "a"


def test_a_task_waits_for_a_resting_arm_that_is_worth_a_try():
    selector = taught({"poor": Skill(0.1, 2.0), "strong": Skill(0.9, 1.0)}, **QUIET)
    fail(selector, only="poor", cost=2)
    selector.block("strong", "1h")
    with pytest.raises(TryLater) as caught:
        selector.select(task="t")
    assert caught.value.available_at
    assert reason_for_stopping(selector, exclude="strong") == "not-worth-it"


def test_a_cap_shapes_the_plan_and_ends_the_task():
    assert "strong" in arms_in(taught(PAIR, **QUIET).select(task="t"))
    selector = taught(PAIR, ladder={"max_cost": 2}, **QUIET)
    assert set(arms_in(fail(selector, cost=0.1))) == {"cheap"}
    selector.finish(selector.select(task="t").id, reason="cancelled", cost=1.95)
    assert reason_for_stopping(selector) == "max-cost"


def test_an_attempt_with_no_reported_cost_counts_toward_the_cap_at_its_usual():
    selector = taught({"a": Skill(0.8, 1.0), "b": Skill(0.8, 1.0)}, ladder={"max_cost": 1.5}, **QUIET)
    fail(selector)
    assert reason_for_stopping(selector) == "max-cost"


def test_one_expensive_session_does_not_lock_a_bandit_out():
    selector = ladder_bandit(["a"], ladder={"max_cost": 1})
    decisions = [fail(selector, f"t{n}", cost=5) for n in range(3)]
    assert "not yet sure" in decisions[-1].warnings[0]
    assert reason_for_stopping(selector) == "max-cost"


def test_a_guess_above_the_cap_does_not_bar_every_arm():
    scores = {"b": {arm: {"score": 0.5, "cost": 9.0} for arm in PAIR}}
    assert ladder_bandit(PAIR, published=scores, ladder={"max_cost": 1}).select(task="t").rung == 1


@pytest.mark.parametrize("bar", ["limit", "rest", "guardrail", "pool", "exclude"])
def test_an_arm_that_may_not_run_is_on_no_rung(bar):
    settings = {
        "limit": {"limits": {"strong": {"never": {"repo": "pay"}}}},
        "guardrail": {"metrics": {"harm": {"max": 0.1}}},
        "pool": {"pools": {"plan": {"members": ["strong"], "sessions": 1}}},
    }
    selector = taught(PAIR, **settings.get(bar, {}))
    request = {"context": {"repo": "pay"}, "exclude": ["strong"] * (bar == "exclude")}
    if bar == "rest":
        selector.block("strong", "1h")
    for _ in range(20 * (bar == "guardrail")):
        selector.observe("strong", 1, metrics={"harm": 1})
    for _ in range(2):
        decision = fail(selector, cost=0.1, **request)
        assert "strong" not in [*decision.probabilities, *arms_in(decision)]


def test_a_spent_budget_stops_a_later_rung_without_settling_the_task():
    selector = taught(PAIR, grades=10, budget={"daily": 40})
    fail(selector, cost=10)
    with pytest.raises(TryLater, match="budget"):
        selector.select(task="t")
    assert selector.explain("t").task.status == "open"


def test_status_has_a_ladder_for_each_busy_context():
    selector = ladder_bandit(PAIR, ladder={"rungs": 2}, **QUIET)
    for n in range(60):
        for category, rates in {"docs": (0.9, 0.9), "kernel": (0.0, 0.9)}.items():
            for (arm, skill), rate in zip(PAIR.items(), rates, strict=True):
                selector.observe(arm, float(n % 10 < 10 * rate), cost=skill.cost, context={"category": category})
    firsts = {each.context.get("category"): each.plan.steps[0].arm for each in selector.status().ladders}
    assert firsts == {None: "cheap", "docs": "cheap", "kernel": "strong"}
