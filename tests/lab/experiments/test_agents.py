import numpy as np
import pytest
from scipy.stats import norm

from selector.base.errors import Refused
from selector.lab import Runs
from selector.lab.experiments import Agent, Batch, Belief, Environment, Model, Results, compare
from selector.lab.experiments.agents import MODELS, RULES, agent_class


def chances(name, mean, deviation, costs=1.0, closed=()):
    """What a rule does with a given belief."""

    class Fixed(Model):
        def belief(self, epoch=None, pooled=False):
            return Belief(
                np.array([mean]), np.array([deviation]), lambda n, rng: rng.normal(mean, deviation, (1, n, 3))
            )

    agent = agent_class(name, Fixed)(Environment([0, 0, 0], 1, costs=costs).design(1, 1), np.random.default_rng(0))
    batch = Batch(0, np.array([5000]), ~np.isin(range(3), closed))
    return np.mean([np.ravel(agent.assign(batch)) for _ in range(20)], axis=0)


def test_thompson_gives_each_arm_its_chance_of_being_best():
    first = norm.cdf(1 / np.hypot(1, 2))
    assert chances("thompson", [1, 0, -99], [1, 2, 1]) == pytest.approx([first, 1 - first, 0], abs=0.015)
    assert chances("thompson", [1, 0, 99], [1, 2, 1], closed=[2]) == pytest.approx([first, 1 - first, 0], abs=0.015)


@pytest.mark.parametrize("parameter", [0.2, 1])
def test_top_two_matches_sampling_until_another_arm_wins(parameter):
    mean, deviation, rng = [1, 0.3, 0], [0.5, 0.5, 1], np.random.default_rng(1)
    winners = rng.normal(mean, deviation, (20_000, 25, 3)).argmax(axis=2)
    challengers = winners[np.arange(20_000), (winners != winners[:, :1]).argmax(axis=1)]
    picked = np.where(rng.random(20_000) < parameter, winners[:, 0], challengers)
    assert chances(f"top-two:{parameter}", mean, deviation) == pytest.approx(np.bincount(picked) / 20_000, abs=0.015)


def test_top_two_finds_the_challenger_of_a_certain_leader():
    assert chances("top-two:0.3", [100, 0, 50], [1, 1, 1]) == pytest.approx([0.3, 0, 0.7], abs=0.002)


def test_ucb_and_expected_improvement_weigh_doubt_against_the_mean():
    assert list(chances("ucb", [1, 0, 0], [0.1, 1, 0.5])) == [0, 1, 0]
    assert list(chances("ucb:0.5", [1, 0, 0], [0.1, 1, 0.5])) == [1, 0, 0]
    assert list(chances("ei", [1, 0, 0], [0.1, 1, 1])) == [0, 0.5, 0.5]  # 0.083 against 0.040
    assert list(chances("ei", [1, 0, 0], [0.25, 1, 1])) == [1, 0, 0]


@pytest.mark.parametrize("name", ["ucb", "ei", "contextual-ucb", "d-optimal"])
def test_rounding_picks_no_favourite_among_arms_that_barely_differ(name):
    design = Environment(100 + np.arange(3)[:, None, None] + np.linspace(0, 0.01, 10), 5000).design(3, 1000)
    shares = agent_class(name)(design, np.random.default_rng(0)).assign(Batch(0, np.array([1000]), np.ones(10, bool)))
    assert shares[0] == pytest.approx([0.1] * 10, abs=0.001)


def test_budgeted_thompson_goes_by_reward_over_cost_and_never_prefers_a_dear_loss():
    assert list(chances("budgeted-thompson", [10, 6, 1], [0.01] * 3, costs=[4, 2, 1])) == [0, 1, 0]
    assert list(chances("budgeted-thompson", [-5, -5, -5], [0.01] * 3, costs=[4, 2, 1])) == [0, 0, 1]


@pytest.mark.parametrize("model", MODELS)
def test_d_optimal_evens_out_what_is_known(model):
    agent = agent_class("d-optimal", model)(Environment([0.2, 0.5, 0.8]).design(2, 600), np.random.default_rng(0))
    agent.learn(Results(0, np.array([[300, 100, 0]]), np.array([[[150.0], [50.0], [0.0]]])))
    shares = agent.assign(Batch(1, np.array([800]), np.ones(3, dtype=bool)))
    assert shares[0] * 800 == pytest.approx([100, 300, 400], abs=15)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("form", ["", "contextual-", "deconfounded-"])
def test_every_rule_finds_a_clear_winner_with_every_model_and_form(form, model):
    drifting = Environment([[[0.1, 0.7, 0.2], [0.2, 0.8, 0.1]], [[0.2, 0.8, 0.3], [0.3, 0.9, 0.2]]])
    report = compare(drifting, [form + rule for rule in RULES], batch=200, model=model, runs=Runs(1))
    assert [row["best_arm_rate"] for row in report.results] == [1] * len(RULES)


def test_a_contextual_agent_serves_each_context_and_a_deconfounded_one_the_population():
    agents = ["uniform", "thompson", "contextual-thompson", "deconfounded-thompson", "daemon-pooled"]
    crossed = Environment([[0.9, 0.1], [0.2, 0.7]], contexts=[{"category": "code"}, {"category": "docs"}])
    report = compare(crossed, agents, batch=60, objectives=["policy-regret", "cumulative-regret"], runs=Runs(2))
    assert [row["policy_regret"] for row in report.results] == pytest.approx([0.25, 0.25, 0, 0, 0])
    _, _, contextual, deconfounded, daemon = (row["cumulative_regret"] for row in report.results)
    assert max(contextual, daemon) < deconfounded * 0.7


def test_learning_within_a_batch_costs_less_than_waiting_for_its_end():
    agents = ["thompson", "thompson:updates=1000"]
    report = compare(Environment([0.1, 0.9]), agents, epochs=1, batch=100, runs=Runs(3))
    _, waits, eager = (row["cumulative_regret"] for row in report.results)
    assert eager < 8 < 30 < waits


@pytest.mark.parametrize("given", [[0.5, 0.4], [1.5, -0.5], [1, 0, 0], [np.nan, 1], None])
def test_an_agent_that_gives_no_probabilities_is_refused(given):
    class Broken(Agent):
        def assign(self, batch):
            return given

    with pytest.raises(Refused, match=r"Broken\.assign should give"):
        compare(Environment([0.1, 0.9]), [Broken], runs=Runs(1))
