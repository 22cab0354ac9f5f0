"""Imported results with a task column teach the ladder."""

import math
from random import Random

import pytest

from selector import Selector
from tests.tasks import fitted


def imported(cli, tmp_path, rows):
    lines = ["task,arm,grade,cost", *(",".join(map(str, row)) for row in rows)]
    (tmp_path / "results.csv").write_text("\n".join(lines))
    return cli("import", tmp_path / "results.csv", "--add-arms")


def results(arms, shared, tasks=300, stop=False, is_stubborn=False):
    """Every arm passes 60% of tasks. With `stop`, a task's rows end at its first pass."""
    rng = Random(0)
    for task in range(tasks):
        difficulty, size, luck = rng.random(), rng.gauss(0, 1), {}
        for arm in arms:
            if not (is_stubborn and arm in luck):
                luck[arm] = difficulty if rng.random() < shared else rng.random()
            yield task, arm, int(luck[arm] < 0.6), math.exp(size if shared else rng.gauss(0, 1))
            if stop and luck[arm] < 0.6:
                break


@pytest.mark.parametrize(("shared", "hardness", "slope", "second_chance"), [(0, 0, 0, 0.6), (0.9, 1.4, 1, 0.12)])
def test_a_benchmarks_table_shows_how_failures_and_costs_carry_over(
    home, cli, tmp_path, shared, hardness, slope, second_chance
):
    ran = imported(cli, tmp_path, results("abc", shared))
    assert "its 300 tasks also teach" in ran.out
    assert "retries" not in ran.err
    selector = Selector.open(home)
    assert fitted(selector)["hardness"] == pytest.approx(hardness, abs=0.25)
    assert fitted(selector)["cost_slope"] == pytest.approx(slope, abs=0.1)
    assert selector.select(task="t").plan.steps[1].chance == pytest.approx(second_chance, abs=0.1)


@pytest.mark.parametrize(("is_stubborn", "repeat"), [(True, 0), (False, 1)])
def test_several_trials_show_what_a_second_try_is_worth(home, cli, tmp_path, is_stubborn, repeat):
    imported(cli, tmp_path, results("aabb", 0.6, is_stubborn=is_stubborn))
    assert fitted(Selector.open(home))["repeat"] == pytest.approx(repeat, abs=0.15)


def test_a_log_of_ladders_is_not_held_against_its_later_arms(home, cli, tmp_path):
    rows = list(results("ab", 0.65, 600, stop=True))
    assert f"{len(rows) - 600} rows after a failure count as retries" in imported(cli, tmp_path, rows).err
    view = Selector.open(home).status().arms["b"]
    assert view.mean < 0.45
    assert view.belief.mean == pytest.approx(0.6, abs=0.08)
    assert "nothing changed" in imported(cli, tmp_path, rows).out


@pytest.mark.parametrize(
    "rows", [list(results("a", 0.5)), [(n, arm, int(arm == "b"), 1) for n in range(3) for arm in "ab"]]
)
def test_a_table_with_little_to_compare_is_imported_as_it_is(home, cli, tmp_path, rows):
    ran = imported(cli, tmp_path, rows)
    assert ("teach" in ran.out, "retries" in ran.err) == (False, False)
