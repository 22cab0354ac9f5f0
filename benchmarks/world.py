"""A table of real outcomes, as a world in which to run sessions."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from selector import Refused
from selector.tables.reader import open_table

REQUIRED = ("task", "harness", "model", "reward")


class World(NamedTuple):
    trials: dict[str, dict[str, list[float]]]  # by arm, then by task
    tasks: list[str]  # those that every arm has tried, so that pass rates compare
    categories: dict[str, str | None]
    costs: dict[str, dict[str, list[float | None]]]  # in step with the trials

    def pass_rates(self) -> dict[str, float]:
        """Averaged per task first, because tasks differ in their number of trials."""
        return {arm: fmean(fmean(cells[task]) for task in self.tasks) for arm, cells in self.trials.items()}


def read_world(path: Path) -> World:
    trials: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    costs: dict[str, dict[str, list[float | None]]] = defaultdict(lambda: defaultdict(list))
    categories = {}
    with open_table(path, {name: (name,) for name in (*REQUIRED, "category", "cost")}, REQUIRED) as table:
        for row in table:
            task, harness, model, reward = (
                row.text("task"),
                row.text("harness"),
                row.text("model"),
                row.number("reward"),
            )
            if not (task and harness and model) or reward is None or not 0 <= reward <= 1:
                raise row.refuse("a row needs a task, a harness, a model and a reward from 0 to 1")
            trials[f"{harness}:{model}"][task].append(reward)
            costs[f"{harness}:{model}"][task].append(row.number("cost"))
            categories[task] = row.text("category")
    tasks = [task for task in categories if all(task in cells for cells in trials.values())]
    if not tasks:
        raise Refused(f"{path} has no task that every arm has tried; keep only arms that share their tasks")
    return World({arm: dict(cells) for arm, cells in trials.items()}, tasks, categories, dict(costs))
