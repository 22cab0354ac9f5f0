from random import Random

import pytest

from selector.client.backends import call
from selector.model.timeline import MOST_BUCKETS, RECENT_BUCKETS, Timeline
from selector.operations.overview import GetOverview, Overview
from tests.bandits import DAY, HOUR, A, B, C, bandit


def overview(selector):
    return call(selector._backend, GetOverview(), Overview)


def totals(course):
    return {
        arm: pytest.approx([sum(column) for column in list(zip(*rows, strict=True))[1:]])
        for arm, rows in course.arms.items()
    }


def test_a_timeline_stays_small_and_keeps_every_grade_in_its_bucket():
    rng, line = Random(0), Timeline()
    moments = [1.7e9 + rng.random() * 900 * DAY for _ in range(3000)]
    for moment in moments:
        line.add(moment, grades=1.0)
    assert (MOST_BUCKETS / 8 < len(line.whole) <= MOST_BUCKETS, len(line.recent)) == (True, RECENT_BUCKETS)
    assert all(cell[1] == sum(m // line.width == number for m in moments) for number, cell in line.whole.items())


def test_the_course_follows_amendments_merges_and_voided_costs(clock):
    selector = bandit(clock=clock)
    selector.reward(selector.select(only=A, id="old").id, 0.2, cost=1)
    clock.now += 30 * DAY
    selector.finish(selector.select(only=B).id, reason="crash", cost=4)
    selector.observe(C, 1, cost=2)
    selector.reward("old", 0.6, cost=3, amend=True)
    selector.alias_arm(C, B)
    selector.add_arms("new")
    clock.now += HOUR
    shown = overview(selector)
    assert totals(shown.whole) == {A: [1, 1, 0.6, 3], B: [2, 1, 1, 6]}
    assert totals(shown.week) == {B: [2, 1, 1, 6]}
    assert [mark.kind for mark in shown.marks] == ["arm", "settings"]
    assert [each.session.standing for each in shown.decisions] == ["voided", "graded"]


def test_a_context_sums_its_cells_and_the_findings_are_the_audits(clock):
    selector = bandit("global", clock)
    for repo in "xy":
        selector.observe(A, 1, context={"kind": "a=b", "repo": repo})
    shown = overview(selector)
    [kind] = (each for each in shown.contexts if each.key == "kind")
    assert (kind.value, kind.arms[A].alpha, kind.arms[A].rewards) == ("a=b", pytest.approx(2.95), 2)
    assert (shown.report, shown.plateau) == (selector.audit(), selector.plateau())


def test_a_barred_arm_is_best_in_no_context(clock):
    selector = bandit(clock=clock, metrics={"harm": {"max": 0.05}})
    for _ in range(20):
        selector.observe(A, 1, context={"kind": "code"}, metrics={"harm": 1})
    selector.observe(B, 0, context={"kind": "code"})
    [code] = overview(selector).contexts
    assert (code.arms[A].p_best, code.arms[B].p_best + code.untried[C].p_best) == (0, pytest.approx(1))


def test_a_task_ends_on_its_first_pass_and_is_left_out_if_a_reset_hides_an_attempt(clock):
    selector = bandit(clock=clock, ladder={"pin": [A, B]})
    for rung, grade in enumerate((0, 1)):
        selector.reward(selector.select(task="t", id=f"s{rung}").id, grade, cost=rung or None)

    def rungs():
        return [(each.solved, each.unsolved, each.spend, each.uncosted) for each in overview(selector).tasks.rungs]

    assert rungs() == [(0, 0, 0, 1), (1, 0, 1, 0)]
    selector.reward("s0", 1, amend=True)
    assert rungs() == [(1, 0, 0, 1), (0, 0, 1, 0)]
    selector.reset_arms(B)
    assert rungs() == []


def test_rests_do_not_push_other_changes_out(clock):
    selector = bandit(clock=clock)
    selector.add_arms("new")
    for minutes in range(1, 50):
        selector.block(A, f"{minutes}m")
    assert [mark.kind for mark in overview(selector).marks] == ["rest"] * 20 + ["arm"]
