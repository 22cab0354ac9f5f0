import numpy as np
import pytest

from selector.base.errors import Refused
from selector.lab import Runs
from selector.lab.experiments import Agent, Bound, Budget, Environment, Objective, Once, compare


def test_drift_makes_plain_thompson_worse_than_uniform_and_epoch_features_fix_it():
    # Each epoch is worse than the last, so whichever arm is given the most units next comes to look worst.
    falling = Environment(-5.0 * np.arange(6)[:, None, None] + [0, 0.1, 0.2, 0.5], 1.0)
    report = compare(falling, ["thompson", "deconfounded-thompson"], batch=200, runs=Runs(25))
    assert [row["agent"] for row in report.results] == ["contextual-uniform", "thompson", "deconfounded-thompson"]
    assert report.results[1]["simple_regret_gap_interval"][0] > 0.05
    assert report.results[2]["simple_regret"] < 0.02
    assert "Worse than contextual-uniform in simple-regret: thompson." in report.summary


def test_a_users_objective_gives_the_verdict_in_its_own_direction():
    class OnBest(Objective):
        lower_is_better = False

        def score(self, trial):
            return trial.counts[..., trial.worth.argmax()].sum()

    report = compare(Environment([0.2, 0.8]), ["thompson", "ucb"], objectives=[OnBest], runs=Runs(5))
    assert report.summary == ["Better than uniform in OnBest: thompson, ucb."]
    assert report.results[0]["OnBest"] == pytest.approx(250, abs=20)


def test_every_agent_meets_the_same_world_on_a_seed_and_a_seed_gives_one_result():
    def run(seed):
        agents = ["uniform", "uniform:model=linear", "top-two"]
        return compare(lambda rng: Environment(rng.random(5)), agents, batch=5, runs=Runs(4, seed)).results

    assert run(0)[1]["cumulative_regret_gap_interval"] == [0, 0]
    assert run(0) == run(0) != run(4)


def test_a_tie_in_the_final_choice_favours_no_arm():
    class Choice(Objective):
        def score(self, trial):
            return trial.ranking[0]

    # One unit, which fails, leaves the two other arms level.
    report = compare(
        Environment([0, 0, 0]), "uniform:model=beta", epochs=1, batch=1, objectives=[Choice], runs=Runs(200)
    )
    assert report.results[0]["Choice"] == pytest.approx(1, abs=0.2)


def test_sums_have_the_mean_and_variance_of_as_many_units():
    rng, counts = np.random.default_rng(0), np.array([[400, 0]])
    for environment, variance in ((Environment([0.3, 0.5]), 0.21), (Environment([0.3, 0.5], [4, 1]), 4)):
        sums = np.array([environment.observe(0, counts, rng).sums.ravel() for _ in range(2000)])
        assert sums.mean(axis=0) == pytest.approx([120, 0], abs=3)
        assert sums.var(axis=0) == pytest.approx([400 * variance, 0], rel=0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Environment([0.5]), "2 to 1,000 arms"),
        (lambda: Environment([0.5, 2]), "means from 0 to 1"),
        (lambda: Environment([0.5, np.nan], 1), "missing"),
        (lambda: Environment([[1, 2], [3]], 1), "equal length"),
        (lambda: Environment([1, 2], [1, 2, 3]), "the means require"),
        (lambda: Environment([1, 2], 1, costs=[1, 0]), "cost above 0"),
        (lambda: Environment([1, 2], 1, arms=["a", "a"]), "all different"),
        (lambda: Environment([1, 2], 1, features=[1, 2]), "a table of 1 rows"),
        (lambda: compare(Environment(np.zeros((3, 1, 2)), 1), epochs=4), "3 epochs of its own"),
        (lambda: compare(lambda rng: [0.2, 0.5]), "give an Environment"),
        (lambda: compare(Environment([0, 1]), constraints=Once), "as an instance"),
        (lambda: compare(Environment([0, 1]), objectives=[Objective()]), "not an instance of Objective"),
        (lambda: compare(Environment([0, 1]), [type("Own", (Agent,), {}) for _ in "ab"]), "two classes are called"),
    ],
)
def test_an_environment_that_does_not_add_up_is_refused(make, message):
    with pytest.raises(Refused, match=message):
        make()


def test_constraints_that_empty_the_comparison_of_meaning_are_pointed_out():
    def warnings(constraint):
        priced = Environment([[[[0.2, 1], [0.8, 2]]]], 0.1, outcomes=["grade", "cost"])
        return " ".join(compare(priced, "thompson", batch=10, constraints=[constraint], runs=Runs(1)).warnings)

    assert "100% of the uniform runs the constraints allowed one batch" in warnings(Budget(10))
    assert "no arm truly meets" in warnings(Bound("cost", at_most=0.5))
    assert warnings(Budget(11)) == warnings(Bound("cost", at_most=1.5)) == ""


def test_the_added_uniform_agent_has_the_model_that_all_others_name():
    def added(*agents):
        return compare(Environment([0.2, 0.8]), agents, epochs=1, runs=Runs(1)).results[0]["agent"]

    assert added("thompson:model=beta", "ucb:1,model=beta,updates=2") == "uniform:model=beta"
    assert added("thompson:model=beta", "ucb") == "uniform"


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_report_with_no_rival_is_saved_quietly(tmp_path):
    assert compare(Environment([0.2, 0.8]), "uniform", runs=Runs(1)).save(tmp_path)
