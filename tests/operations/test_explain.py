import pytest

from tests.bandits import DAY, HOUR, A, B, C, bandit, close, every_scope


@every_scope
def test_grades_received_are_those_kept_plus_those_lost(scope, clock):
    selector = bandit(scope, clock)
    for n in range(30):
        selector.select(id=f"s{n}", only=(A, B)[n % 2])
        clock.now += 3 * HOUR
        selector.reward(f"s{n}", n / 30)
        if n == 9:
            selector.reset_arms(A)
    selector.apply_decay(A, rate=0.5)
    selector.void("s28", "crash", amend=True)
    selector.reward("s26", 0, amend=True)
    selector.alias_arm(B, A)
    clock.now += DAY
    story = selector.explain(A).arm
    assert story.received == 30
    assert story.kept + sum(story.lost.values()) == close(30)
    assert set(story.lost) == {scope, "by-hand", "reset", "retracted"} - {"none"}


def test_each_loss_has_its_own_amount():
    selector = bandit("per-arm")
    selector.observe(A, 1)
    selector.observe(A, 1, id="s")
    selector.apply_decay(A, rate=0.5)
    selector.void("s", "crash", amend=True)
    selector.reset_arms(A)
    assert selector.explain(A).arm.lost == close({"per-arm": 0.1, "by-hand": 0.95, "retracted": 0.5, "reset": 0.45})


@pytest.mark.parametrize(
    ("arm", "why"),
    [(A, "No arm is likelier"), (B, f"{A}, with a mean of 0.95, is clearly ahead"), (C, "selector arms restore")],
)
def test_an_arm_is_told_why_it_is_or_is_not_picked(arm, why):
    selector = bandit(policy="thompson")
    for _ in range(20):
        selector.observe(A, 1)
        selector.observe(B, 0)
    selector.retire_arms(C)
    assert why in selector.explain(arm).summary[-1]


def test_a_session_shows_its_decision_the_arms_left_out_and_its_events(clock):
    selector = bandit(clock=clock, limits={C: {"never": {"category": "code"}}})
    decision = selector.select({"category": "code"})
    clock.now += 2 * DAY
    assert selector.explain(decision.id).session.standing == "expired"
    selector.reward(decision.id, 1)
    story = selector.explain(decision.id).session
    assert (story.decision, story.left_out) == (decision, {C: "barred from category=code"})
    assert [event.type for event in story.events] == ["selected", "expired", "graded"]
