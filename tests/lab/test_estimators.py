import pytest

from benchmarks import lab
from selector import Refused, Selector
from selector.lab import Log, estimate
from tests.support import shared


def by_target(log, *targets):
    return {row["target"]: row for row in estimate(log, targets).results}


def test_the_estimates_are_those_of_the_textbook():
    log = Log.from_events([("a", 1, 0.5), ("b", 0.5, 0.25), ("a", 0, 0.8), ("b", 1, 0.5)])
    row = by_target(log)["a"]
    assert (row["ips"], row["snips"], row["ess"]) == pytest.approx((2 / 4, 2 / 3.25, 3.25**2 / (4 + 1.25**2)))
    assert (row["verdict"], row["dr_interval"]) == ("cannot tell", [0, 1])


def test_clear_differences_are_named():
    log = Log.from_events([("a", 0.9, 0.5), ("b", 0.1, 0.5)] * 300)
    assert {name: row["verdict"] for name, row in by_target(log).items()} == {
        "uniform": "within noise",
        "a": "better",
        "b": "worse",
    }


@pytest.mark.parametrize(("policy", "kinds"), lab.LOGGERS.values())
@pytest.mark.long
def test_intervals_cover_the_truth_on_a_bandits_own_log(policy, kinds):
    found = [each for seed in range(8) for each in lab.intervals(policy, kinds, 400, seed)]
    assert len(found) > 12
    for name in lab.ESTIMATORS:
        assert sum(each[name][0] for each in found) >= 0.9 * len(found)
    assert min(each["dr"][1] for each in found) < 0.2


def test_an_arm_that_ran_only_on_easy_tasks_is_not_taken_for_the_best():
    limits = {"picky": {"only": {"k": ["easy"]}}}
    selector = Selector.in_memory({"arms": ["picky", "usual"], "limits": limits, "policy": "thompson"}, seed=0)
    for kind in ["easy", "hard"] * 300:
        selector.reward(selector.select({"k": kind}).id, 0.9 if kind == "easy" else 0.1)
    assert by_target(Log.of(selector))["picky"]["verdict"] != "better"


def test_a_log_with_no_probabilities_is_refused():
    with pytest.raises(Refused, match="no session in the log has the probability of its pick"):
        estimate(Log.from_events([("a", 1)]))


def test_the_open_bandit_figures():
    men, women = (estimate(Log.read(shared(f"data/open-bandit/bts_{who}.csv")), "uniform") for who in ("men", "women"))
    row = men.results[0]
    assert (round(row["ips"], 6), round(row["snips"], 6), round(row["ess"])) == (0.003009, 0.003189, 656)
    assert row["dr_interval"][0] < 0.0046 < row["dr_interval"][1]
    assert (round(women.results[0]["ess"], 1), "cannot tell" in women.summary[0]) == (2.1, True)
