"""Drops and recoveries that the policy detects."""

import pytest

from selector import Selector
from selector.service.creation import init
from selector.store import sqlite
from tests.bandits import RULES, A, B, C
from tests.policies.worlds import TRUTH, belief, coins, drop, judge, play, probabilities, teach, usual
from tests.support import ARMS


def shifts(selector):
    return [(event.arms[0], event.details["change"]) for event in selector.log(type="shifted").events]


@pytest.mark.parametrize("seed", range(3))
def test_it_leaves_an_arm_that_dropped_and_goes_back_to_find_it_recovered(seed):
    selector, truth = usual(seed), dict(TRUTH)
    grade = coins(truth, seed)
    play(selector, grade, 400)
    truth[A] = 0.2
    assert play(selector, grade, 300)[A] < 80
    assert shifts(selector) == [(A, "dropped")]
    truth[A] = 0.8
    play(selector, grade, 900)
    assert shifts(selector) == [(A, "dropped"), (A, "recovered")]
    assert selector.status().changes[0].recovered
    assert play(selector, grade, 100)[A] > 80


def test_a_drop_is_shown_by_status_plateau_explain_and_the_audit():
    selector = usual()
    drop(selector)
    (change,) = selector.status().changes
    assert (change.arm, change.recovered) == (A, None)
    assert (change.before, change.after) == pytest.approx((0.8, 0.3), abs=0.1)
    assert (selector.plateau().changes, selector.plateau().leader) == ([change], B)
    assert any("dropped from" in line for line in selector.explain(A).summary)
    (finding,) = selector.audit().findings
    assert (finding.arm, finding.check in ("change-detected", "declining")) == (A, True)
    assert selector.status().arms[A].mean > 0.6 > 0.45 > belief(selector, A).mean


def test_the_audit_notes_a_drop_before_it_can_call_it_a_fault():
    selector = usual()
    teach(selector, judge(TRUTH), ARMS, 60)
    teach(selector, lambda arm: 0.5, [A], 5)
    assert [(each.check, each.severity, each.arm) for each in selector.audit().findings] == [
        ("change-detected", "note", A)
    ]


@pytest.mark.parametrize("usual_grade", [1.0, 0.8])
def test_one_crash_among_steady_grades_is_not_a_drop(usual_grade):
    selector, grade = usual(), {A: usual_grade, B: 0.7, C: 0.5}.get
    play(selector, grade, 300)
    selector.observe(A, 0)
    assert play(selector, grade, 50)[A] > 45
    assert not shifts(selector)


def test_a_harder_mix_of_tasks_is_not_a_drop():
    selector, easy, hard = usual(), judge(TRUTH), judge({arm: level - 0.25 for arm, level in TRUTH.items()})
    for _ in range(40):
        play(selector, easy, 4, {"category": "easy"})
        play(selector, hard, 1, {"category": "hard"})
    assert play(selector, hard, 200, {"category": "hard"})[A] >= 180  # each other arm gets a trial of 10 there
    assert not shifts(selector)


def test_retracting_the_grades_that_showed_a_drop_withdraws_it():
    selector = usual()
    bad = drop(selector)
    selector.amend(grades=dict.fromkeys(bad), apply=True)
    assert shifts(selector) == [(A, "dropped"), (A, "withdrawn")]
    assert belief(selector, A).mean == pytest.approx(0.8, abs=0.05)


def test_regrading_them_puts_the_belief_right():
    selector = usual()
    selector.amend(grades=dict.fromkeys(drop(selector), 0.8), apply=True)
    assert belief(selector, A).mean == pytest.approx(0.8, abs=0.05)
    assert probabilities(selector)[A] > 0.9
    assert shifts(selector) == [(A, "dropped"), (A, "withdrawn")]


def test_a_drop_is_withdrawn_though_sound_grades_came_after_it_and_stands_while_bad_ones_do():
    selector = usual()
    bad = drop(selector)
    teach(selector, TRUTH.get, [A], 3)
    selector.amend(grades=dict.fromkeys(bad[:3]), apply=True)
    assert selector.status().changes
    selector.amend(grades=dict.fromkeys(bad), apply=True)
    assert not selector.status().changes


def test_a_reset_ends_a_drop():
    selector = usual()
    drop(selector)
    selector.reset_arms(A)
    assert not selector.status().changes
    assert "no evidence" in belief(selector, A).why


@pytest.mark.parametrize("scope", [None, "time", "none"])
def test_a_drop_outlives_a_rebuild(scope):
    selector = usual()
    drop(selector)
    changes = selector.status().changes
    selector.rebuild(**RULES.get(scope, {}), apply=True)
    assert selector.status().changes == changes
    assert belief(selector, A).mean < 0.45


def test_a_drop_outlives_a_renaming():
    selector = usual()
    bad = drop(selector)
    selector.apply_decay(B, rate=1.0)  # changes no evidence, and brings on a refit, as the renaming will
    before = belief(selector, A).mean
    selector.add_arms("claude-code:renamed")
    selector.alias_arm(A, "claude-code:renamed")
    assert belief(selector, "claude-code:renamed").mean == pytest.approx(before, abs=0.01)
    selector.amend(grades=dict.fromkeys(bad), apply=True)
    assert not selector.status().changes


def test_retracting_merged_grades_takes_nothing_from_a_drop_that_never_held_them():
    selector = usual()
    drop(selector)
    merged = teach(selector, lambda arm: 1.0, [C], 10)
    selector.alias_arm(C, A)
    selector.amend(grades=dict.fromkeys(merged), apply=True)
    assert 0.3 < belief(selector, A).mean < 0.7


@pytest.mark.parametrize("snapshot_every", [7, 10_000])
def test_beliefs_and_chances_after_a_restart_are_those_before(snapshot_every, home, monkeypatch):
    monkeypatch.setattr(sqlite, "SNAPSHOT_EVERY", snapshot_every)
    init(home, None, {"arms": ARMS})
    with (home / "selector.toml").open("a") as file:
        file.write("cost_weight = 0.02\n")
    with Selector.open(home) as selector:
        drop(selector)
        for category in ("code", "docs"):
            play(selector, judge(TRUTH | {A: 0.3}), 10, {"category": category}, cost={A: 3, B: 1, C: 2}.get)
        before = selector.status()
        chances_before = probabilities(selector, {"category": "code"})
    after = Selector.open(home).status()
    assert after.changes == before.changes != []
    assert [view.belief for view in after.arms.values()] == [view.belief for view in before.arms.values()]
    assert probabilities(Selector.open(home), {"category": "code"}) == chances_before


def test_a_read_of_a_new_bandit_records_nothing():
    selector = usual()
    events = selector._backend.bandit.view().state.seq
    selector.status()
    assert selector._backend.bandit.view().state.seq == events


def test_a_run_of_the_tasks_that_an_arm_is_weak_at_is_not_a_drop():
    selector, strong, weak = usual(), judge({A: 0.9, B: 0.5}), judge({A: 0.5, B: 0.9})
    for _ in range(40):
        teach(selector, strong, [A, B], 1, context={"language": "go"})
        teach(selector, weak, [A, B], 1, context={"language": "c"})
    teach(selector, weak, [A], 30, context={"language": "c"})
    assert not shifts(selector)
