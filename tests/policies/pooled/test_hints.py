"""What the pooled policy makes of published scores."""

import pytest

from tests.bandits import figures
from tests.policies.worlds import belief, coins, judge, play, probabilities, teach, usual

ARMS = [f"h{n}:m{n}" for n in range(8)]
TRUTH = {arm: 0.3 + 0.06 * n for n, arm in enumerate(ARMS)}
RIGHT = {"bench": {arm: rate - 0.1 for arm, rate in TRUTH.items()}}
BACKWARD = {"bench": {arm: 1 - rate for arm, rate in TRUTH.items()}}


def test_they_set_the_first_pick_and_no_posterior():
    selector = usual(arms=ARMS, published=RIGHT)
    assert probabilities(selector)[ARMS[-1]] > 0.9
    assert figures(selector) == figures(usual(arms=ARMS))
    assert "published scores" in belief(selector, ARMS[-1]).why


def test_right_scores_save_sessions():
    def regret(**settings):
        runs = (play(usual(seed, arms=ARMS, **settings), coins(TRUTH, seed), 150) for seed in range(6))
        return sum(count * (TRUTH[ARMS[-1]] - TRUTH[arm]) for picks in runs for arm, count in picks.items())

    assert regret(published=RIGHT) < 0.6 * regret()


def test_wrong_scores_are_found_out():
    selector = usual(arms=ARMS, published=BACKWARD)
    play(selector, judge(TRUTH, 0.1), 150)
    assert play(selector, judge(TRUTH, 0.1), 50)[ARMS[-1]] > 40
    explanation = selector.explain(ARMS[-1])
    assert explanation.arm.published.trust < 0.1
    assert "have not held up" in " ".join(explanation.summary)


def test_explain_says_what_they_add_and_that_they_held_up():
    selector = usual(arms=ARMS, published=RIGHT | {"by model": {"M7": 0.9, "M0": 0.2}})
    hint = selector.explain(ARMS[-1]).arm.published
    assert hint.scores == pytest.approx({"bench": 0.62, "by model": 0.9})
    assert (hint.shift > 0.1, hint.trust) == (True, hint.prior_trust)
    teach(selector, judge(TRUTH, 0.1), ARMS, 30)
    explanation = selector.explain(ARMS[-1])
    assert abs(explanation.arm.published.shift) < 0.02  # its own grades have taken over
    assert "have held up" in (text := " ".join(explanation.summary))
    assert "0.90 on by model (as M7)" in text


def test_a_hard_benchmark_does_not_count_against_the_arms_that_ran_it():
    hard = {arm: TRUTH[arm] / 5 for arm in ARMS[5:]}
    selector = usual(arms=ARMS, published=RIGHT | {"hard": hard})
    means = [belief(selector, arm).mean for arm in ARMS]
    assert max(means) == means[-1]
    assert min(means[5:]) > max(means[:4])


def test_near_ties_are_not_taken_for_a_ranking():
    selector = usual(arms=ARMS[:2], published={"bench": {ARMS[0]: 0.801, ARMS[1]: 0.8}})
    assert belief(selector, ARMS[0]).mean == pytest.approx(belief(selector, ARMS[1]).mean, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_an_arm_with_no_score_gets_a_fair_trial(seed):
    selector = usual(seed, arms=[*ARMS, "new:model"], published=RIGHT)
    assert "no published score" in " ".join(selector.explain("new:model").summary)
    play(selector, judge(TRUTH | {"new:model": 0.9}, 0.1, seed), 200)
    assert probabilities(selector)["new:model"] > 0.9


def test_scores_that_cannot_act_say_so():
    lone = usual(arms=ARMS, published={"bench": {ARMS[0]: 0.9}})
    assert "not used" in " ".join(lone.explain(ARMS[0]).summary)
    assert "published scores do nothing" in usual(arms=ARMS, published=RIGHT, policy="thompson").status().warnings[0]
