"""Our own export, imported into a new bandit, exports the same sessions."""

import pytest

from selector import Selector
from selector.service.creation import init

CARRIED = ("id", "time", "arm", "grade", "cost", "task", "rung", "context.", "metrics.")
each_format = pytest.mark.parametrize("form", ["csv", "jsonl"])


@pytest.fixture
def round_trip(cli, take, sessions):
    def carried(rows):
        graded = (row for row in rows if row["standing"] == "graded")
        return [{key: value for key, value in row.items() if key.startswith(CARRIED)} for row in graded]

    def call(form):
        report = take(cli("export", "--format", form).out, "--add-arms", "--bandit", "copy")
        assert carried(sessions("--bandit", "copy")) == carried(sessions()) != []
        assert take(cli("export", "--format", form).out, "--bandit", "copy", name="again")["changes"] == []
        return report

    return call


@each_format
def test_contexts_metrics_and_retries_come_back(home, round_trip, form):
    selector = Selector.open(init(home, None, {"arms": ["a:x", "=b:y", "none"]}))
    selector.observe("none", 1, id="null")
    context = {"repo": "'=api", "Repo": "none", "a-b": "Code", "ab": "-", "=k": "x"}
    selector.observe("a:x", 0.125, cost=1.25, context=context, metrics={"harm": -1.5, "duration": 0, "Tokens": 3})
    selector.observe(
        "=b:y", 0.5, cost=0, context={"a-b": "code", "category": "Total"}, metrics={"tokens": 7, "time": 2}
    )
    for task, arm, grade in (("=t", "a:x", 0), ("u", "a:x", 0), ("=t", "=b:y", 0.2)):
        selector.reward(selector.select(task=task, only=arm).id, grade)
    selector.select()
    report = round_trip(form)
    assert report["ungraded"] == 1
    assert report["warnings"][0] == "an import does not carry over the probabilities of picks (3 rows)"


@each_format
def test_a_many_of_bandit_comes_back_as_one(home, cli, round_trip, form):
    selector = Selector.open(init(home, None, {"arms": ["x", "y"], "kind": "many-of"}))
    selector.reward(selector.select(count=2).id, {"x": 1, "y": 0.25}, cost=3)
    round_trip(form)
    assert cli("--bandit", "copy", "status", "--json").json["kind"] == "many-of"
