from random import Random

import pytest

from selector import Refused
from selector.lab import Feedback, Log, Policy, Runs, grid, replay
from selector.lab.policies import BUILT_IN
from tests.support import shared

ONCE = Runs(seeds=1)


def uniform_log(size=3000, means=(0.7, 0.4, 0.2), seed=0):
    rng = Random(seed)
    return Log.from_events((f"a{n}", float(rng.random() < means[n])) for n in rng.choices(range(len(means)), k=size))


def scripted(*choices):
    """A policy that asks for these arms in turn, moving on when one runs, and notes all that it hears."""
    heard = []

    class Scripted(Policy):
        starts = 0

        def choose(self, context):
            return self.arms.index(choices[self.starts % len(choices)])

        def start(self, arm, context):
            self.starts += 1

        def learn(self, arm, reward, context):
            heard.append((self.starts, self.arms[arm], reward))

    return Scripted, heard


def row(log, policy, runs=ONCE, **options):
    return replay(log, [policy], runs=runs, **options).results[0]


SMALL = Log.from_events([("a", 0.1), ("b", 0.2), ("a", 0.3), ("b", 0.4), ("a", 0.5), ("b", 0.6)])


def test_rejection_keeps_the_events_that_match_in_one_pass():
    policy, heard = scripted("b", "b", "a")
    result = row(SMALL, policy, method="rejection")
    assert heard == [(1, "b", 0.2), (2, "b", 0.4), (3, "a", 0.5), (4, "b", 0.6)]
    assert (result["rounds"], result["steps"], result["steps_per_round"]) == (4, 6, 1.5)


def test_the_queue_takes_the_first_match_of_a_step_drops_the_rest_and_wraps():
    policy, heard = scripted("a")
    # The first a is due at step 2, with the third event; at step 4 comes only the fifth.
    log = Log.from_events([("a", 0.9), ("b", 0.2), ("a", 0.3), ("b", 0.4), ("a", 0.5)])
    result = row(log, policy, method="queue", rounds=3, feedback=Feedback({"pass": "fixed:2"}))
    assert ([reward for _, _, reward in heard], result["steps"]) == ([0.9, 0.5, 0.9], 8)


def test_per_arm_counts_every_decision_and_a_delay_only_says_when_it_learns():
    policy, heard = scripted("a", "a", "b")
    result = row(SMALL, policy, rounds=6, feedback=Feedback({"a": "fixed:2"}, {"b": 1}))
    assert heard == [(3, "a", 0.1), (4, "a", 0.3), (6, "a", 0.5)]
    assert result["mean_reward"] == pytest.approx((0.1 + 0.3 + 0.2 + 0.5 + 0.1 + 0.4) / 6)
    assert (result["steps_per_round"], result["ran_out"]) == (1, ["a"])


def test_rejection_is_corrected_by_the_probabilities_of_an_uneven_log():
    rng = Random(0)
    events = [("a", 1, 0.8) if rng.random() < 0.8 else ("b", 0, 0.2) for _ in range(5000)]
    assert row(Log.from_events(events), "uniform", method="rejection")["mean_reward"] == pytest.approx(0.5, abs=0.04)
    with pytest.raises(Refused, match=r"not uniform.*no probabilities"):
        row(Log.from_events(event[:2] for event in events), "uniform", method="rejection")
    with pytest.raises(Refused, match="smallest probability is 1e-05"):
        row(Log.from_events([*events, ("b", 0, 1e-5)]), "uniform", method="rejection")


def test_a_log_sorted_by_arm_needs_a_shuffle():
    log = Log.from_events([("a", 1)] * 200 + [("b", 0)] * 200)
    with pytest.raises(Refused, match="--shuffle"):
        row(log, "ucb1", method="rejection")
    assert row(log, "ucb1", method="rejection", shuffle=True)["best_arm_share"] > 0.9


@pytest.mark.parametrize("policy", ["ucb1", "se", "pooled"])
def test_a_run_that_cannot_finish_says_so(policy):
    result = row(uniform_log(300), policy, method="queue", rounds=2000, feedback=Feedback(losses={"best": 1}))
    assert (result["status"], "feedback never arrives" in result["warnings"][0]) == ("stalled", True)


def test_a_run_that_can_finish_does_however_slowly():
    feedback = Feedback({"": "fixed:2000"}, {"best": 1})
    assert row(uniform_log(100), "epsilon-greedy", method="queue", feedback=feedback)["status"] == "finished"
    assert row(SMALL, scripted("a")[0], method="queue", feedback=Feedback(losses={"": 1}))["status"] == "stalled"


def test_a_step_limit_stalls_a_slow_run_and_changes_no_other():
    options = {"method": "queue", "rounds": 200, "feedback": Feedback(losses={"best": 0.9})}
    free = row(uniform_log(), "ucb1", **options)
    assert "drives this result" in free["warnings"][0]
    assert row(uniform_log(), "ucb1", max_steps=int(free["steps"]), **options) == free
    assert row(uniform_log(), "ucb1", max_steps=int(free["steps"]) - 1, **options)["status"] == "stalled"


def test_with_only_a_log_it_compares_every_built_in_policy_the_same_at_any_number_of_jobs():
    alone, together = (replay(uniform_log(), rounds=150, runs=Runs(2, jobs=jobs)).to_dict() for jobs in (1, 2))
    assert alone == together
    assert {each["policy"] for each in alone["results"]} == set(BUILT_IN)


def test_a_policy_that_never_varies_still_has_the_doubt_of_its_log():
    low, high = row(uniform_log(), "se", Runs(seeds=3), method="rejection")["interval"]
    assert 0.04 < high - low < 0.08


def test_a_grid_has_a_cell_for_each_method_delay_and_policy(tmp_path):
    report = grid(
        uniform_log(), ["ucb1", "uniform"], conditions=[Feedback(), Feedback(losses={"best": 1})], rounds=50, runs=ONCE
    )
    assert [each["status"] for each in report.results] == ["finished"] * 2 + ["stalled"] + ["finished"] * 5
    assert report.save(tmp_path)[-1].read_bytes().startswith(b"\x89PNG")


@pytest.mark.long
def test_the_queue_shows_its_artefact_on_the_news_log_and_per_arm_does_not():
    log = Log.read(shared("data/melbourne-news-10k/events.csv"))

    def shares(method, loss):
        feedback = Feedback(losses={"best": loss})
        report = replay(log, ["epsilon-greedy", "ucb1"], method=method, rounds=20_000, feedback=feedback, runs=Runs(3))
        return {each["policy"]: each["best_arm_share"] for each in report.results}

    usual, lossy = shares("queue", 0), shares("queue", 0.9)
    assert usual["epsilon-greedy"] > 0.8 > 0.4 > lossy["epsilon-greedy"]
    assert lossy["ucb1"] == pytest.approx(usual["ucb1"], abs=0.05)
    assert min(shares("per-arm", 0.9).values()) > 0.65
