"""What status and explain show of a pooled bandit, and the commands that feed it."""

import pytest

from selector import Selector
from selector.service.creation import init
from tests.bandits import A, B, C
from tests.policies.worlds import TRUTH, drop, teach
from tests.support import ARMS, published

NEW = "claude-code:sonnet-4-6"


@pytest.fixture
def pooled(home):
    init(home, None, {"arms": [*ARMS, NEW]})
    with (home / "selector.toml").open("a") as file:
        file.write("budget = { monthly = 100 }\nmetrics.duration = { max = 600 }\n")
    return home


def test_status_and_explain_fit_80_columns_and_bandit_json_has_the_same_beliefs(pooled, cli, monkeypatch):
    with Selector.open(pooled) as selector:
        drop(selector)
        selector.observe(A, 0.3, cost=0.004)
        selector.observe(B, 0.6, cost=12.5)
        teach(selector, TRUTH.get, [C], 8, metrics={"duration": 900})
    shown = cli("status", "--json").json["arms"]
    assert [published(pooled)["arms"][arm]["belief"] for arm in shown] == [view["belief"] for view in shown.values()]
    assert "pending" in cli("status").out.splitlines()[4]
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    status, explained = cli("status").out, cli("explain", A).out
    assert max(map(len, (status + explained).splitlines())) <= 80
    rows = [line.split()[:3] for line in status.splitlines()]
    for arm, view in shown.items():
        assert [arm, f"{view['belief']['mean']:.3f}", f"{view['mean']:.3f}"] in rows
    for words in (f"{A} dropped from", f"{C} is not picked", "monthly budget: $12.50", "frontier:", "$0.0040"):
        assert words in status
    assert "The policy believes" in explained
    assert f"{A} dropped from" in cli("plateau").out


def test_a_spent_budget_exits_75_and_grades_are_still_taken(pooled, cli):
    session = cli("select", "--json").json["id"]
    cli("observe", A, 1, "--cost", 100)
    assert "monthly budget of $100.00 is spent" in cli("select", status=75).err
    assert cli("select", "--json", status=75).json["available_at"].endswith("-01T00:00:00Z")
    cli("reward", session, 0.5, "--cost", 1)
    assert cli("status", "--json").json["budgets"][0]["spent"] == 101


def test_metrics_come_with_a_grade(pooled, cli):
    cli("observe", A, 1, "--metric", "duration=310", "--metric", "harm=-1")
    metrics = cli("status", "--json").json["arms"][A]["metrics"]
    assert {name: view["mean"] for name, view in metrics.items()} == {"duration": 310, "harm": -1}


@pytest.mark.parametrize("words", ["duration", "duration=", "duration=nan", "=1", "cost=1", "a=1 a=2", "a=1e99"])
def test_a_bad_metric_is_refused_and_nothing_is_counted(pooled, cli, words):
    assert "metric" in cli("observe", A, 1, *(f"--metric={word}" for word in words.split()), status=2).err
    assert cli("status", "--json").json["sessions"] == 0
