from collections import Counter
from random import Random

import pytest

from selector import SelectorError
from selector.history import gptme_format
from selector.model.snapshots import ArmSnapshot, Cell, Snapshot
from tests.bandits import DAY, A, B, C, bandit, take_over
from tests.policies.worlds import judge, play, usual
from tests.support import Clock, shared

AUTO = {"auto": True}


def settled(clock=None, grade=0.95, explore=AUTO, **settings):
    """A and B are well known and good, so Thompson sampling seldom tries C, which the default policy would."""
    selector = bandit(clock=clock, explore=explore, **{"policy": "thompson"} | settings)
    for _ in range(60):
        selector.observe(A, grade)
        selector.observe(B, grade)
    return selector


def test_the_targets_are_the_arms_that_retain_too_little_however_many_grades_they_had():
    selector = settled(grade=0.6)
    selector.apply_decay(B, rate=0.05)
    needs = selector.plateau().needs
    assert [(need.arm, need.why) for need in needs] == [(C, "under-explored"), (B, "under-explored")]
    assert [need.sessions for need in needs] == pytest.approx([10, 7])


def test_an_arm_is_stale_until_one_new_grade_comes_and_the_leader_never_is(clock):
    selector = settled(clock, grade=0.7, arms=[A, B])
    selector.observe(A, 1)
    clock.now += 13 * DAY
    assert selector.plateau().targets == []
    clock.now += 2 * DAY
    assert [(need.arm, need.why) for need in selector.plateau().needs] == [(B, "stale")]
    decision = selector.select(force_explore=True)
    assert (decision.arm, "15.0 days old" in decision.reason) == (B, True)
    selector.reward(decision.id, 0.7)
    assert selector.plateau().targets == []


def test_an_arm_that_is_clearly_worse_is_left_alone():
    selector = settled()
    selector.observe(C, 0)
    selector.observe(C, 1)
    assert selector.plateau().targets == [C]
    for _ in range(4):
        selector.observe(C, 0)
    assert selector.plateau().targets == []
    assert not any(selector.select().forced for _ in range(50))


@pytest.mark.parametrize("share", [0.15, 0.5, 1])
def test_the_targets_together_get_their_share_and_no_more(share):
    decision = settled(grade=1, arms=[A, B, C, "d"], explore=AUTO | {"share": share}).select()
    assert decision.probabilities[C] + decision.probabilities["d"] == pytest.approx(share)
    assert sum(decision.probabilities.values()) == pytest.approx(1)


def test_nothing_is_forced_where_the_policy_gives_the_targets_their_share():
    on, off = (settled(grade=0.5, explore={"auto": auto}).select() for auto in (True, False))
    assert on == off


def test_thompson_forces_nothing_unless_asked():
    selector = settled(explore={})
    assert (selector.plateau().targets, selector.plateau().exploring) == ([C], False)
    assert not any(selector.select().forced for _ in range(100))
    decision = selector.select(force_explore=True)
    assert (decision.arm, decision.probability, decision.forced) == (C, 1, True)
    assert "--force-explore" in decision.reason
    assert selector.log(limit=1).events[0].details["forced"] == "by-hand"


@pytest.mark.parametrize("by_hand", [False, True])
def test_twenty_parallel_starts_do_not_all_land_on_one_newcomer(by_hand):
    selector = settled(explore={"auto": not by_hand, "share": 1})
    decisions = [selector.select(force_explore=by_hand) for _ in range(20)]
    assert sum(decision.forced and decision.arm == C for decision in decisions) == 10


def test_forcing_ends_once_the_arm_has_enough():
    selector, forced = settled(explore=AUTO | {"share": 1}), []
    for _ in range(30):
        selector.reward((decision := selector.select()).id, 0.95)
        forced.append(decision.forced)
    assert forced == [True] * 10 + [False] * 20


def test_an_order_takes_the_next_sessions_for_which_the_arm_is_eligible():
    selector = settled(explore={})
    selector.explore(C, 3)
    assert not selector.select(exclude=C).forced
    decisions = [selector.select(id=name) for name in "aabcd"]
    assert [(each.arm, each.probability) for each in decisions if each.forced] == [(C, 1)] * 4
    assert "2 more to come" in decisions[0].reason
    assert selector.status().arms[C].ordered == 0


def test_an_order_ends_when_it_is_called_off_or_its_arm_is_retired():
    selector = settled(explore={})
    selector.explore(B)
    selector.explore(C)
    selector.explore(B, 0)
    selector.retire_arms(C)
    with pytest.raises(SelectorError, match="arms restore"):
        selector.explore(C)
    selector.restore_arms(C)
    assert not selector.select().forced


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("how", ["auto", "by-hand", "ordered"])
def test_pick_rates_match_the_logged_vector_under_forcing(how, count):
    explore = {"auto": how == "auto", "share": 0.6, "min_evidence": 10_000}
    selector = bandit(policy="thompson", arms=[A, B, C, "d", "e"], kind="many-of", explore=explore, seed=count)
    known = ArmSnapshot(Cell(18_001.0, 2001.0, 20_000, 18_000, None))
    take_over(selector, Snapshot(dict.fromkeys([A, B, "e"], known), 20_000))
    if how == "ordered":
        selector.explore(C, 90_000)
        selector.explore("d", 30_000)
    picks, expected, variance, forced = Counter(), Counter(), Counter(), 0
    for _ in range(700):
        decision = selector.select(count=count, force_explore=how == "by-hand")
        assert len(set(decision.arms)) == count
        forced += decision.forced
        picks.update(decision.arms)
        expected.update(decision.probabilities)
        variance.update({arm: p * (1 - p) for arm, p in decision.probabilities.items()})
    assert forced > 100
    for arm in expected:
        assert abs(picks[arm] - expected[arm]) <= 4 * variance[arm] ** 0.5 + 1e-6


def test_asking_for_every_arm_gives_every_arm_under_forcing():
    selector = settled(kind="many-of")
    selector.explore(C, 1)
    for _ in range(2):
        decision = selector.select(count=5, force_explore=True)
        assert dict.fromkeys(decision.arms, 1) == pytest.approx(decision.probabilities)


@pytest.mark.parametrize("ending", ["void", "silence", "fallback"])
def test_forcing_stops_for_an_arm_that_never_yields_a_grade(ending, clock):
    selector, forced = settled(clock, explore=AUTO | {"share": 0.5}), 0
    for _ in range(200):
        clock.now += DAY / 20
        decision = selector.select()
        forced += decision.forced
        if decision.arm != C or ending == "fallback":
            selector.reward(decision.id, 0.95, ran=A if decision.arm == C else None)
        elif ending == "void":
            selector.void(decision.id, "crash")
    assert 5 <= forced <= 18
    assert C not in selector.plateau().targets
    assert selector.select(force_explore=True).arm != C
    assert ("never-graded", C) in [(finding.check, finding.arm) for finding in selector.audit().findings]
    selector.observe(C, 0.95)
    assert selector.plateau().targets == [C]


def test_only_eligible_arms_are_forced():
    selector = settled(explore=AUTO | {"share": 1}, limits={C: {"never": {"category": "code"}}})
    for request in ({"context": {"category": "code"}}, {"exclude": C}, {"only": [A, B]}):
        assert not selector.select(**request).forced
        assert C not in selector.select(force_explore=True, **request).probabilities
    assert selector.select().arm == C
    selector.retire_arms(C)
    assert selector.plateau().targets == []


def recovers(snapshot, seed, explore=AUTO):
    """Whether the forgotten arm retains 10 observations within 300 sessions. Each arm is as good as its record."""
    clock, rng = Clock(), Random(seed)
    selector = bandit(arms=list(snapshot.arms), decay="per-arm", clock=clock, seed=seed, explore=explore)
    take_over(selector, snapshot)
    assert {C, "gptme:deepseek-v4-flash", "gptme:deepseek-v4-pro"} <= set(selector.plateau().targets)
    for _ in range(300):
        clock.now += DAY / 300
        record = snapshot.arms[(decision := selector.select()).arm].whole
        receipt = selector.reward(decision.id, float(rng.random() < record.wins / record.grades))
        if decision.arm == C and receipt.arms[C].after.evidence >= 10:
            return True
    return False


def test_the_forgotten_arm_of_an_import_regains_its_evidence():
    snapshot = gptme_format.read(shared("samples/forgetful.json")).snapshot
    assert sum(recovers(snapshot, seed) for seed in range(20)) >= 19


def test_an_arm_that_looks_worse_still_gets_its_trial_in_each_busy_context():
    selector, grade = usual(), judge({A: 0.8, B: 0.6, C: 0.55}, 0.02)
    for number in range(600):
        play(selector, grade, 1, {"category": "rare" if number % 50 == 0 else "ab"[number % 2]})
    for arm in (B, C):
        cells = selector.status().arms[arm].contexts
        assert [cells[f"category={name}"].rewards for name in "ab"] == pytest.approx([11, 11], abs=1)
        assert "category=rare" not in cells or cells["category=rare"].rewards < 4
    reasons = [event.details["reason"] for event in selector.log(limit=1000).events if event.type == "selected"]
    assert any("grades wanted where category=a" in reason for reason in reasons)


def test_an_arm_that_is_hopeless_by_its_grades_or_its_cost_gets_no_more():
    selector = usual(cost_weight=0.1)
    picks = play(selector, judge({A: 0.95, B: 0.02, C: 0.95}, 0.01), 400, cost={A: 1, B: 1, C: 40}.get)
    assert max(picks[B], picks[C]) < 8
    assert (selector.plateau().state, selector.plateau().targets) == ("converged", [])


def test_trials_wait_in_a_large_pool_and_convergence_waits_for_them():
    truth = {f"h{n}:m{n}": 0.8 if n == 0 else 0.55 for n in range(40)}
    selector, grade = usual(arms=list(truth)), judge(truth, 0.02)
    assert play(selector, grade, 800)["h0:m0"] > 700
    plateau = selector.plateau()
    assert (plateau.state, len(plateau.targets), "on schedule" in plateau.evidence) == ("learning", 39, True)
    assert not selector.audit().findings
    assert selector.select(force_explore=True).arm in plateau.targets
