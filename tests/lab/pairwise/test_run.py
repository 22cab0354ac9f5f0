import json

import numpy as np
import pytest

from selector.base.errors import Conflict, Refused, TryLater
from selector.lab import Runs
from selector.lab.pairwise import Plan, Reservoir, compare_strategies, rank, rank_live
from selector.lab.pairwise.model import Strengths
from selector.lab.pairwise.strategies import STRATEGIES

ARMS = [f"h:m{n}" for n in range(5)]


def steps(rows, **plan):
    return [tuple(step) for step in rank(Reservoir.from_rows(rows), Plan(**plan)).details["steps"]]


def test_every_strategy_and_warm_start_shares_the_tree_and_then_uses_each_pair_once_as_stored(judged):
    rows = judged(9, share=0.6)
    warms = ({}, {"h:m00": 5, "h:m08": 1})
    runs = [steps(rows, strategy=name, warm=warm, reliability=1) for name in STRATEGIES for warm in warms]
    assert all(run[:8] == runs[0][:8] and sorted(run) == sorted(rows) for run in runs)
    assert len(Reservoir.from_rows(runs[0][:8]).panel) == 9  # connected, or it would be refused
    assert len(set(map(tuple, runs))) == 7  # only random takes no notice of a warm start
    assert steps(rows, seed=1, budget=8) != runs[0][:8]


def test_a_choice_depends_on_no_outcome_that_is_still_unused(judged):
    used = steps(rows := judged(), budget=15)
    flipped = [row if row in used[:-1] else (*row[:2], 1 - row[2]) for row in rows]
    assert [step[:2] for step in steps(flipped[::-1], budget=15)] == [step[:2] for step in used]


@pytest.mark.parametrize(("name", "partner"), [("even", 1), ("third", 2), ("informative", 3)])
def test_each_strategy_prefers_its_own_kind_of_pair(name, partner):
    belief = Strengths(np.array([0, 0.05, -0.7, 0.4, 3]), np.diag([0.01, 0.01, 0.01, 1, 1]))
    scores = STRATEGIES[name](belief, np.zeros(4, dtype=int), np.arange(1, 5), np.zeros(5))
    assert scores.argmax() + 1 == partner


def test_the_reason_for_stopping_is_reported(judged):
    clear = Reservoir.from_rows(judged(24, gap=1))
    details = rank(clear, Plan()).details
    assert (details["stop"], details["reliability"] >= 0.9, details["judgments"] < 200) == ("reliable", True, True)
    assert rank(clear, Plan(budget=30)).details["stop"] == "budget"
    assert rank(Reservoir.from_rows(judged(gap=0)), Plan()).details["stop"] == "exhausted"
    assert rank(Reservoir.from_rows([("x", "y", 0)]), Plan()).results[0]["arm"] == "y"


def test_reliability_alone_does_not_stop_a_ranking_that_still_moves(judged):
    assert len(steps(judged(16, gap=0.1), reliability=0.001)) > 3 * 16


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_resuming_at_every_step_equals_an_uninterrupted_run(judged, tmp_path, strategy):
    reservoir, plan = Reservoir.from_rows(judged(10, gap=2)), {"warm": {"h:m01": 1, "h:m05": 2}, "reliability": 0.6}
    whole = rank(reservoir, Plan(strategy, **plan))
    assert whole.details["stop"] == "reliable"
    for budget in range(1, whole.details["judgments"] + 2):
        resumed = rank(reservoir, Plan(strategy, budget=budget, **plan), resume=tmp_path / "run.json")
    assert resumed.to_dict() == whole.to_dict()


def test_saved_state_holds_no_unused_outcome_and_refuses_any_change(judged, tmp_path):
    rows, path = judged(), tmp_path / "run.json"
    reservoir = Reservoir.from_rows(rows)
    used = rank(reservoir, Plan(budget=9), resume=path).details["steps"]
    saved = path.read_text()
    assert json.loads(saved)["identity"] == reservoir.identity
    a, b, y = unused = next(row for row in rows if list(row) not in used)
    others = [row for row in rows if row != unused]
    rank(flipped := Reservoir.from_rows([*others, (a, b, 1 - y)]), Plan(budget=9), resume=tmp_path / "flipped.json")
    assert (tmp_path / "flipped.json").read_text() == saved.replace(reservoir.identity, flipped.identity)
    for changed, plan, said in (
        (flipped, Plan(), "outcomes differ"),
        (Reservoir.from_rows([*others, (b, a, 1 - y)]), Plan(), "presentation"),
        (Reservoir.from_rows([*rows, (a, "new", 1)]), Plan(), "panel"),
        (reservoir, Plan("third"), "--strategy even"),
        (reservoir, Plan(warm={a: 1, b: 2}), "warm start"),
    ):
        with pytest.raises(Conflict, match=said):
            rank(changed, plan, resume=path)
    assert path.read_text() == saved


def test_a_file_that_is_no_intact_state_is_refused_and_kept(judged, tmp_path):
    reservoir, path = Reservoir.from_rows(judged()), tmp_path / "run.json"
    rank(reservoir, Plan(budget=9), resume=path)
    for text in (path.read_text().replace("true", "false", 1), path.read_text()[:99], "a,b,y\n"):
        path.write_text(text)
        with pytest.raises(Refused, match="damaged"):
            rank(reservoir, Plan(), resume=path)
        assert path.read_text() == text


def test_a_failed_or_discarded_step_consumes_nothing():
    asked = []

    def flaky(a, b):
        asked.append((a, b))
        return {1: lambda: 1 / 0, 2: lambda: "tie", 0: lambda: a > b}[len(asked) % 3]()

    report, steady = (rank_live(ARMS, judge, Plan(budget=7)) for judge in (flaky, lambda a, b: a > b))
    assert (report.details, report.results) == (steady.details, steady.results)
    assert "14 steps discarded" in report.warnings[0]


def test_an_interrupted_judge_is_asked_nothing_twice(tmp_path):
    asked = []

    def judge(a, b):
        asked.append((a, b))
        if len(asked) == 6:
            with pytest.raises(TryLater, match="another run"):
                rank_live(ARMS, judge, resume=tmp_path / "run.json")
            raise KeyboardInterrupt
        return a > b

    with pytest.raises(KeyboardInterrupt):
        rank_live(ARMS, judge, resume=tmp_path / "run.json")
    assert rank_live(ARMS, judge, resume=tmp_path / "run.json") == rank_live(ARMS, lambda a, b: a > b)
    assert len(asked) == 10 + 1


def test_a_comparison_pairs_each_strategy_with_random(judged):
    report = compare_strategies(Reservoir.from_rows(judged(6)), Runs(seeds=2))
    rows, quality = {row["strategy"]: row for row in report.results}, report.details["quality"]
    assert rows["even"]["fewer"] == pytest.approx(rows["random"]["needed"] - rows["even"]["needed"])
    assert len({quality[name][0] for name in STRATEGIES}) == 1
    assert [quality[name][-1] for name in STRATEGIES] == pytest.approx([1] * 4)
