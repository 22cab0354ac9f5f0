"""The ladder benchmark's worlds: tasks drawn from public results, with what each try of each arm would bring."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.regret_worlds import FEW_ARMS, LEAST_PRICED, OPENHANDS, TERMINAL_BENCH, DataError, Floats, find_table
from benchmarks.world import read_world
from selector.lab.ladders.attempts import Tries

RUNGS = 3


class Recipe(NamedTuple):
    source: str
    worth: float  # of a solved task, in dollars
    arms: int | None = FEW_ARMS
    flat_price: float | None = None  # for a table with no costs
    repeats: bool = False


RECIPES = {
    "worth-10": Recipe(OPENHANDS, 10),
    "worth-20": Recipe(OPENHANDS, 20),
    "worth-33": Recipe(OPENHANDS, 33),
    "all-arms": Recipe(OPENHANDS, 20, arms=None),
    "repeats": Recipe(TERMINAL_BENCH, 20, flat_price=1, repeats=True),
}


class Trials(NamedTuple):
    """A whole table, indexed by trial, arm and task. A trial that was not run, or has no cost, is NaN."""

    arms: list[str]
    categories: list[str]
    grades: Floats
    costs: Floats


@dataclass(frozen=True)
class TaskWorld:
    """One run, drawn before anyone plays it, so that all players of a seed meet the same tasks and the same luck."""

    arms: list[str]
    categories: list[str]  # of each task
    tries: Tries  # each chance of failure is 0 or 1
    worth: float


def read_trials(folder: Path, source: str) -> Trials:
    table = read_world(find_table(folder, source))
    arms, tasks = sorted(table.trials), sorted(table.categories)
    most = max(len(cell) for cells in table.trials.values() for cell in cells.values())
    grades, costs = np.full((2, most, len(arms), len(tasks)), np.nan)
    for row, arm in enumerate(arms):
        for column, task in enumerate(tasks):
            cell = table.trials[arm].get(task, [])
            grades[: len(cell), row, column], costs[: len(cell), row, column] = cell, table.costs[arm].get(task, [])
    return Trials(arms, [table.categories[task] or "none" for task in tasks], grades, costs)


def draw_world(recipe: Recipe, table: Trials, count: int, seed: int) -> TaskWorld:
    """Worlds that differ only in worth get the same arms and tasks from one seed, so that they compare."""
    rng, ran = np.random.default_rng(seed), np.isfinite(table.grades)
    costs = table.costs if recipe.flat_price is None else np.where(ran, recipe.flat_price, np.nan)
    priced = np.flatnonzero(np.isfinite(costs).any(axis=0).mean(axis=1) >= LEAST_PRICED)
    if len(priced) < RUNGS:
        raise DataError(f"under {RUNGS} arms have a cost on {LEAST_PRICED:.0%} of tasks; give all of {recipe.source}")
    arms = rng.permutation(priced)[: recipe.arms]
    tasks = rng.choice(np.flatnonzero(ran[0, arms].all(axis=0)), count)
    grades, drawn_costs = (values[:, arms][:, :, tasks] for values in (table.grades, costs))
    drawn_costs = np.where(np.isnan(drawn_costs), np.nanmean(costs[:, arms], axis=(0, 2))[:, None], drawn_costs)

    # Each cell's trials are shuffled, and one is used again only if the cell has no other left.
    shuffled = np.where(np.isnan(grades), np.inf, rng.random(grades.shape)).argsort(axis=0)
    most = RUNGS if recipe.repeats else 1
    order = np.take_along_axis(shuffled, np.arange(most)[:, None, None] % np.isfinite(grades).sum(axis=0), axis=0)
    fails = (np.take_along_axis(grades, order, axis=0) < 0.5).astype(float)
    tries = Tries(fails, np.take_along_axis(drawn_costs, order, axis=0), np.full(len(arms), most))
    return TaskWorld([table.arms[arm] for arm in arms], [table.categories[task] for task in tasks], tries, recipe.worth)
