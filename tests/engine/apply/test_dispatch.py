from random import Random

import pytest

from selector import Refused
from tests.bandits import DAY, HOUR, RULES, A, B, C, Reference, bandit, beta_of, close, every_scope, figures
from tests.support import ARMS


@every_scope
@pytest.mark.parametrize("kind", ["one-of", "many-of"])
def test_posteriors_and_contexts_follow_the_written_rule(scope, kind, clock):
    selector, reference, rng = bandit(scope, clock, kind=kind), Reference(scope), Random(1)
    for step in range(300):
        grades = {arm: rng.random() for arm in rng.sample(ARMS, rng.randint(1, 3) if kind == "many-of" else 1)}
        category = rng.choice(["", "code", "docs"])
        selector.observe(grades, grades, context={"category": category})
        reference.update(grades, category and f"category={category}")
        if step % 70 == 69:
            selector.apply_decay(B, rate=0.5)
            reference.decay([B], 0.5)
        gap = rng.random() * 3 * HOUR
        clock.now += gap
        reference.wait(gap)
    assert figures(selector) == close(dict(reference.cells))


def rare_arm_after_4290_updates(scope):
    """The evidence of an arm that had 261 of them, evenly spread, and the ages of its grades."""
    selector = bandit(decay={"scope": scope, "rate": 0.99})
    ages = {round(n * 4290 / 261) + 8 for n in range(261)}
    for age in reversed(range(4290)):
        selector.observe(A if age in ages else B, 0.6)
    view = selector.status().arms[A]
    assert view.rewards == 261
    return view.alpha + view.beta - 2, ages


def test_per_arm_decay_keeps_92_7_of_261_grades_among_4290():
    kept, _ = rare_arm_after_4290_updates("per-arm")
    assert kept == close((1 - 0.99**261) / 0.01)
    assert round(kept, 1) == 92.7


def test_global_decay_keeps_about_6_of_261_grades_among_4290():
    kept, ages = rare_arm_after_4290_updates("global")
    assert kept == close(sum(0.99**age for age in ages))
    assert round(kept) == 6


def test_per_arm_decay_leaves_other_arms_and_their_contexts_bit_identical(clock):
    selector = bandit("per-arm", clock)
    for n in range(20):
        selector.observe(B, n / 21, context={"category": n % 3})
    before = {cell: x.hex() for cell, x in figures(selector).items() if cell[0] == B}
    for n in range(50):
        clock.now += HOUR
        selector.reward(selector.select({"category": n % 3}, only=A).id, 0.3)
    assert len(before) == 8
    assert {cell: x.hex() for cell, x in figures(selector).items() if cell[0] == B} == before


def test_a_context_is_one_cell_whatever_its_key_order_or_spelling_and_makes_no_arm():
    selector = bandit()
    selector.observe(A, 1, context={"repo": "café", "size": 3})
    selector.observe(A, 1, context={"size": "3", " repo": "cafe\u0301 "})
    selector.observe(A, 1, context={"size": 3.0, "unset": "", "missing": float("nan"), "repo": "café"})
    arms = selector.status().arms
    assert list(arms) == ARMS
    assert {key: cell.rewards for key, cell in arms[A].contexts.items()} == {"repo=café,size=3": 3}


def test_contexts_that_differ_never_share_a_cell():
    selector = bandit()
    for context in ({"a": "1,b=2"}, {"a": "1", "b": "2"}, {"a": "1%2Cb%3D2"}, {"a=1,b": "2"}):
        selector.observe(A, 1, context=context)
    assert len(selector.status().arms[A].contexts) == 4


def test_global_decay_acts_once_a_session_however_many_arms_were_active():
    selector = bandit("global", kind="many-of")
    selector.observe(C, 1)
    selector.observe([A, B], 1)
    assert [beta_of(selector, arm)[0] for arm in ARMS] == close([2, 2, 1.95])


def test_time_decay_counts_from_when_the_session_began(clock):
    selector = bandit("time", clock)
    decision = selector.select(only=A)
    clock.now += 2 * DAY
    selector.reward(decision.id, 1)
    assert beta_of(selector, A) == close((1.5, 1))
    clock.now += 2 * DAY
    assert beta_of(selector, A) == close((1.25, 1))
    clock.now += 10_000 * DAY
    assert beta_of(selector, A) == (1, 1)


def test_a_clock_that_steps_back_revives_no_evidence(clock):
    selector = bandit("time", clock)
    selector.observe(A, 1)
    clock.now -= 30 * DAY
    selector.observe(A, 1)
    assert beta_of(selector, A) == close((3, 1))
    times = [event.at for event in selector.log().events]
    assert times == sorted(times)


def test_a_new_rule_acts_from_then_on(clock):
    selector = bandit("none", clock)
    selector.observe(A, 1)
    clock.now += 100 * DAY
    selector.set_decay(**RULES["time"])
    assert beta_of(selector, A) == (2, 1)
    clock.now += 2 * DAY
    selector.set_decay("global", rate=0.5)
    clock.now += 100 * DAY
    assert beta_of(selector, A) == close((1.5, 1))
    selector.observe(B, 1)
    assert beta_of(selector, A) == close((1.25, 1))


def test_a_new_rule_keeps_what_the_request_leaves_out():
    selector = bandit("per-arm")
    selector.set_decay("global")
    assert str(selector.status().decay) == "global 0.9"
    selector.set_decay(rate=0.8)
    assert str(selector.status().decay) == "global 0.8"
    assert selector.set_decay(rate=0.8).changes == []


def test_global_decay_warns_of_its_cost_on_a_one_of_bandit_only():
    (warning,) = bandit().set_decay("global", rate=0.99).warnings
    assert "share 100 effective observations" in warning
    assert bandit("global").status().warnings
    assert not bandit("global", kind="many-of").status().warnings


def test_decay_by_hand_shows_before_and_after_and_is_on_the_record():
    selector = bandit("per-arm")
    selector.observe(A, 1)
    selector.observe(B, 0)
    (shift,) = selector.apply_decay(A).arms.values()
    assert (shift.before.alpha, shift.after.alpha) == close((2, 1.9))
    assert beta_of(selector, B) == (1, 2)
    assert list(selector.apply_decay(all=True, rate=0.5).arms) == ARMS
    assert beta_of(selector, B) == close((1, 1.5))
    assert [event.arms for event in selector.log(type="decayed").events] == [[A], ARMS]


def test_decay_by_hand_needs_a_rate_where_the_rule_has_none():
    with pytest.raises(Refused, match="--rate"):
        bandit("time").apply_decay(all=True)
