from random import Random

import pytest

from benchmarks import budget_runs, policy, policy_runs
from benchmarks.world import read_world


@pytest.fixture
def table(tmp_path):
    arms = {"h,dear": (1, 4), "h,fair": (0.9, 1.5), "g,cheap": (0.1, 0.1)}
    rows = [f"t{task},{arm},{grade},{cost}" for task in range(3) for arm, (grade, cost) in arms.items()]
    path = tmp_path / "outcomes.csv"
    path.write_text("\n".join(["task,harness,model,reward,cost", *rows]) + "\n")
    return path


@pytest.mark.parametrize(("section", "rows"), [("regret", 28), ("budget", 6), ("stopping", 4)])
def test_each_section_prints_a_row_for_each_case(table, capsys, section, rows):
    policy.main([section, str(table), "--seeds", "1", "--shrink", "300"])
    printed = capsys.readouterr().out
    assert printed.count("\n| ") + 1 - 2 * printed.count("\n| ---") == rows


@pytest.mark.parametrize(("factor", "verdict"), [(1.0, "met"), (1.25, "undecided"), (1.5, "MISSED")])
def test_a_ratio_is_judged_by_its_whole_interval(factor, verdict):
    theirs = list(range(10, 110))
    ours = [factor * regret + (-1) ** regret * 5 for regret in theirs]
    assert policy.at_most(policy.ratio_interval(ours, theirs), 1.25) == verdict


def test_seeds_are_doubled_until_the_interval_decides():
    bench = policy.Bench(world=None)
    assert bench.sample("row", lambda seed: seed, 3, lambda seeds: len(seeds) > 7) == list(range(12))


def test_regret_is_the_gap_times_the_sessions_given_to_the_worse_arm():
    make = policy_runs.one_ahead(2, 0.3, 0.4)
    stage = make(Random("5/stage"))
    _, picks = policy_runs.play(stage, {}, 5)
    wasted = sum(stage.rates[next(picks)] == 0.3 for _ in range(100))
    assert wasted
    assert policy_runs.earn(make, 100, {}, 5).regret == pytest.approx(0.4 * wasted)


def test_a_search_that_stops_on_a_worse_arm_counts_as_wrong():
    def stage(winner):
        return lambda rng: policy_runs.Stage({"a": 0.9, "b": 0.1}, lambda arm, rng: float(arm == winner))

    assert [policy_runs.search(stage(winner), 200, "top-two", 0)[1:] for winner in "ab"] == [
        (True, False),
        (True, True),
    ]


def test_pacing_beats_dropping_to_the_cheapest_where_a_good_arm_is_affordable(table):
    market = budget_runs.market_of(read_world(table))
    free, paced, dropping = budget_runs.compare(market, budget_runs.Plan("monthly", 30, 10), 0)
    assert free.shares[0] > 1.5
    assert (free.binding, paced.binding) == ([False], [True])
    assert paced.shares + dropping.shares == pytest.approx([1, 1], abs=0.02)
    assert paced.grade > dropping.grade + 0.1


def test_a_table_without_costs_is_refused_for_a_budget(tmp_path, capsys):
    (path := tmp_path / "outcomes.csv").write_text("task,harness,model,reward\nt,h,a,1\nt,h,b,0\n")
    with pytest.raises(SystemExit, match="2"):
        policy.main(["budget", str(path)])
    assert "give a table with costs" in capsys.readouterr().err
