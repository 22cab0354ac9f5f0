"""How the pooled policy picks."""

from collections import Counter
from random import Random

import pytest

from selector import Selector
from selector.history import gptme_format
from selector.model.calibration import Calibration
from selector.model.events import Calibrated
from tests.bandits import A, B, C, take_over
from tests.policies.worlds import TRUTH, belief, coins, judge, play, probabilities, teach, usual
from tests.support import ARMS, shared


def test_it_is_the_default_with_force_explore_and_per_arm_decay():
    selector = usual()
    assert (selector.select().policy, selector.status().decay.scope) == ("pooled", "per-arm")
    assert selector.plateau().exploring


def test_it_wastes_far_fewer_sessions_than_thompson_on_a_judges_grades():
    truth = {f"h{n % 3}:m{n // 3}": 0.4 + 0.08 * (n // 3) + 0.02 * (n % 3) for n in range(12)}

    def regret(policy):
        picks = play(usual(arms=list(truth), policy=policy), judge(truth, 0.1), 500)
        return sum(count * (max(truth.values()) - truth[arm]) for arm, count in picks.items())

    assert regret("pooled") < 0.5 * regret("thompson")


def test_sessions_that_start_together_spread_over_doubtful_arms_but_not_over_known_bad_ones():
    doubtful, sure = usual(explore={"auto": False}), usual(explore={"auto": False})
    teach(doubtful, {A: 1.0, B: 0.0, C: 1.0}.get, ARMS, 1)
    assert len({doubtful.select().arm for _ in range(10)}) > 1
    teach(sure, judge(TRUTH), ARMS, 20)
    assert {sure.select().arm for _ in range(10)} == {A}


def test_a_newcomer_does_not_take_every_session_while_its_grades_are_pending():
    selector = usual(explore={"auto": False})
    teach(selector, coins(dict.fromkeys(ARMS, 0.5)), ARMS, 50)
    selector.add_arms("new:model")
    picks = [selector.select().arm for _ in range(100)]
    assert picks[0] == "new:model"
    assert picks.count("new:model") < 70


def test_a_hopeless_arms_chance_shrinks_with_evidence_and_stays_above_zero():
    selector, grade = usual(), judge(TRUTH)
    teach(selector, grade, ARMS, 20)
    early = probabilities(selector)[C]
    teach(selector, grade, ARMS, 200)
    assert early / 2 > probabilities(selector)[C] > 1e-5


def test_a_many_of_bandit_comes_to_include_the_arms_that_help():
    worth, rng = {"a": 0.25, "b": 0.25, "c": 0.0, "d": 0.0, "e": -0.1, "f": 0.0}, Random(0)
    selector, late = usual(kind="many-of", arms=list(worth)), Counter()
    for number in range(400):
        decision = selector.select(count=2)
        assert len(set(decision.arms)) == 2
        selector.reward(decision.id, min(max(rng.gauss(0.3 + sum(map(worth.get, decision.arms)), 0.1), 0), 1))
        late.update(decision.arms * (number >= 200))
    assert min(late["a"], late["b"]) > 150


@pytest.mark.parametrize("seed", range(5))
def test_the_arm_that_global_decay_erased_in_the_sample_file_gets_its_evidence_back(seed, home, cli):
    cli("import", shared("samples/forgetful.json"))
    status = Selector.open(home).status()
    assert (status.policy, status.decay.scope) == ("pooled", "per-arm")
    assert status.arms["gptme:gpt-5.4"].evidence < 1
    selector = usual(seed, arms=list(status.arms))
    take_over(selector, gptme_format.read(shared("samples/forgetful.json")).snapshot)
    play(selector, coins({arm: view.lifetime_mean or 0.5 for arm, view in status.arms.items()}, seed), 300)
    assert selector.status().arms["gptme:gpt-5.4"].evidence >= 10


def test_a_bandit_whose_last_fit_is_of_format_1_gets_the_corrected_policy_before_any_write():
    selector = usual()
    selector.observe(A, 0)
    teach(selector, judge({B: 0.7, C: 0.65}, 0.02), [B, C], 100)
    expected, bandit = belief(selector, A), selector._backend.bandit
    with bandit.ledger.transaction():
        tx = bandit.view()
        tx.emit(Calibrated(calibration=Calibration(0.67, 0.0004, 0.002, 1e-4, 1e-3, 1e-3)))
        bandit.ledger.append(tx.events)
    assert belief(selector, A).interval == pytest.approx(expected.interval, abs=0.05)
    assert bandit.view().state.calibration.is_outdated
    assert play(selector, judge({A: 0.85, B: 0.7, C: 0.65}, 0.02), 100)[A] > 70
    assert not bandit.view().state.calibration.is_outdated
