import pytest

from tests.health.benches import Bench, left_after_fix, on_disk

ARMS = {"codex:a": 0.5, "codex:b": 0.5, "gptme:c": 0.5}


def graded(value, rounds, stuck=("codex:a", "codex:b"), judge=True):
    bench = Bench(ARMS)
    usual = (lambda arm: round(bench.rng.uniform(0.3, 0.9), 2)) if judge else bench.toss
    return bench.observe(rounds, grade=lambda arm: value if arm in stuck else usual(arm))


@pytest.mark.parametrize(("value", "judge"), [(0.25, True), (0, True), (1, True), (0.5, False)])
def test_a_harness_with_one_grade_from_the_start_is_a_fault(value, judge):
    (finding,) = graded(value, 15, judge=judge).findings("constant-grade")
    assert (finding.severity, finding.harness, finding.arm) == ("fault", "codex", None)
    assert finding.figures == {"grades": 30, "value": value}


def test_one_arm_is_named_where_its_sibling_varies():
    (finding,) = graded(0.25, 15, ["codex:b"]).findings("constant-grade")
    assert (finding.harness, finding.arm) == (None, "codex:b")


@pytest.mark.parametrize("value", [0, 1])
def test_passing_or_failing_a_few_tasks_is_nothing_and_very_many_is_a_note(value):
    assert not graded(value, 20, ["codex:a"], judge=False).findings("constant-grade")
    (finding,) = graded(value, 70, ["codex:a"], judge=False).findings("constant-grade")
    assert finding.severity == "note"


def test_an_arm_that_only_gets_tasks_that_nobody_solves_is_not_accused():
    bench = Bench(ARMS).observe(40, ["gptme:c"], context={"category": "easy"})
    bench.observe(40, grade=lambda arm: 0, context={"category": "hopeless"})
    assert not bench.findings("constant-grade")


def test_the_fix_clears_it(cli, home):
    assert not left_after_fix(cli, on_disk(graded(0.25, 12), home), "constant-grade")
