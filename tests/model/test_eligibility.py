"""Guardrails."""

import pytest

from selector import TryLater
from selector.policies import POLICIES
from tests.bandits import A, B, C
from tests.policies.worlds import TRUTH, coins, judge, play, teach, usual
from tests.support import ARMS

HARM = {"harm": {"max": 0.1}}


def harmed(**settings):
    """A has the best grades, and does harm in most sessions."""
    selector, harm = usual(metrics=HARM, **settings), coins({A: 0.8, B: 0.02, C: 0.0}, 1)
    play(selector, judge(TRUTH), 200, metrics=lambda arm: {"harm": harm(arm)}, cost={A: 3, B: 2, C: 1}.get)
    return selector


@pytest.mark.parametrize("policy", POLICIES)
def test_an_arm_that_clearly_breaks_a_guardrail_stops_being_picked_even_by_force(policy):
    selector = harmed(policy=policy)
    assert selector.status().arms[A].selections < 25
    selector.explore(A)
    decision = selector.select(force_explore=True)
    assert set(decision.probabilities) == {B, C}
    assert "guardrail of 0.1 on harm" in selector.explain(decision.id).session.left_out[A]


def test_the_audit_says_so_and_its_fix_gives_the_arm_a_new_trial():
    selector = harmed()
    (finding,) = selector.audit().findings
    assert (finding.check, finding.severity, finding.fix) == ("guardrail", "fault", f"selector arms reset {A}")
    selector.reset_arms(A)
    assert A in selector.select().probabilities
    assert not selector.audit().findings
    teach(selector, TRUTH.get, [A], 9, metrics={"harm": 1})
    assert selector.status().arms[A].barred.endswith("at 1 over 9 sessions")


@pytest.mark.parametrize("policy", POLICIES)
def test_a_barred_arm_is_never_shown_as_the_best(policy):
    selector = harmed(policy=policy)
    status = selector.status()
    assert (status.arms[A].p_best, status.arms[A].chance) == (0, 0)
    assert [point.arm for point in status.frontier] == [C, B]
    assert selector.plateau().leader == B
    assert selector.explain(B).summary[-1].startswith("No arm is likelier")


@pytest.mark.parametrize(("rule", "rate"), [({"max": 0.1}, 0.1), ({"min": 0.05}, 0.15), ({"max": 0.95}, 0.85)])
def test_an_arm_that_keeps_a_guardrail_is_not_barred_by_a_run_of_bad_luck(rule, rate):
    for seed in range(10):
        selector, value = usual(arms=[A], metrics={"event": rule}), coins({A: rate}, seed)
        play(selector, TRUTH.get, 60, metrics=lambda arm, value=value: {"event": value(arm)})
        assert selector.status().arms[A].barred is None


def test_with_every_arm_barred_a_pick_says_why_and_the_reads_still_answer():
    selector = usual(metrics={"tests": {"min": 10}})
    teach(selector, judge(TRUTH), ARMS, 8, metrics={"tests": 3})
    with pytest.raises(TryLater, match="under the guardrail of 10 on tests"):
        selector.select()
    assert {view.chance for view in selector.status().arms.values()} == {0}
    assert selector.plateau().leader in ARMS
    assert "not picked" in " ".join(selector.explain(A).summary)
