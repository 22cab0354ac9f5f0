"""Measure how often the summary's 90% intervals hold the true saving, on real results. Prints Markdown.

    .venv/bin/python -m benchmarks.savings DATA_PATH

DATA_PATH and the worlds are as for ladders.py. A run replays two weeks of tasks, and asks for a summary after each. The
truth is what the arm that the summary names did on those very tasks, in the data.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from benchmarks.ladders_worlds import RECIPES, TaskWorld, Trials, draw_world, read_trials
from benchmarks.regret import at_least, markdown
from benchmarks.regret_worlds import DataError
from selector import Amount, Selector, TaskSettled
from selector.base.times import DAY

WEEKS = 2
WEEK = 7 * DAY


class SetUp(NamedTuple):
    world: str
    rungs: int  # 0 for sessions with no task
    weighs_costs: bool = True


SET_UPS = {
    "OpenHands, single picks": SetUp("worth-10", 0),
    "OpenHands, single picks, no `cost_weight`": SetUp("worth-10", 0, weighs_costs=False),
    "OpenHands, ladders": SetUp("worth-10", 3),
    "Terminal-Bench 2, single picks": SetUp("repeats", 0),
    "Terminal-Bench 2, ladders": SetUp("repeats", 3),
}


class Look(NamedTuple):
    """One summary's estimate of one saving, beside the truth."""

    estimate: Amount | None
    truth: float

    @property
    def holds(self) -> bool:
        return (
            self.estimate is not None and self.estimate.interval[0] <= round(self.truth, 2) <= self.estimate.interval[1]
        )


def attempt_task(selector: Selector, world: TaskWorld, task: int, rungs: int) -> tuple[float, float]:
    """Run one task to its end, and return 1 if it was solved, with what it cost."""
    tried, grade, spent = list[int](), 0.0, 0.0
    with suppress(TaskSettled):
        while len(tried) < max(rungs, 1):
            only = [name for arm, name in enumerate(world.arms) if tried.count(arm) < world.tries.most[arm]]
            decision = selector.select(
                {"category": world.categories[task]}, task=f"t{task}" if rungs else None, only=only
            )
            cell = tried.count(arm := world.arms.index(decision.arm)), arm, task
            grade, cost = 1 - float(world.tries.fails[cell]), float(world.tries.costs[cell])
            selector.reward(decision.id, grade, cost=cost)
            tried, spent = [*tried, arm], spent + cost
    return grade, spent


def play(set_up: SetUp, table: Trials, weekly: int, seed: int) -> list[tuple[Look, Look]]:
    """Return each week's look at the solved tasks and at the dollars, against the summary's own choice of arm."""
    world, now = draw_world(RECIPES[set_up.world], table, WEEKS * weekly, seed), 1.8e9
    settings = {"arms": world.arms, "cost_weight": set_up.weighs_costs / world.worth}
    selector, looks = Selector.in_memory(settings, seed=seed, clock=lambda: now), []
    for week in range(WEEKS):
        tasks, results = np.arange(week * weekly, (week + 1) * weekly), []
        for task in tasks.tolist():
            now = 1.8e9 + (task + 0.5) * WEEK / weekly
            results.append(attempt_task(selector, world, task, set_up.rungs))
        now = 1.8e9 + (week + 1) * WEEK
        saving, (solved, spent) = selector.summary().saving, np.sum(results, axis=0)
        theirs = [each[tasks].sum() for each in world.tries.climb((world.arms.index(saving.against),))]
        looks.append((Look(saving.solved, solved - theirs[0]), Look(saving.dollars, theirs[1] - spent)))
    return looks


def cells(looks: Sequence[Look], form: str) -> list[str]:
    told = [(look, look.estimate) for look in looks if look.estimate]
    if not told:
        return ["0", "", ""]
    width = median(estimate.interval[1] - estimate.interval[0] for _, estimate in told)
    return [f"{len(told)}", f"{fmean(look.holds for look, _ in told):.0%}", form.format(width)]


def run(options: argparse.Namespace) -> str:
    sources = dict.fromkeys(RECIPES[each.world].source for each in SET_UPS.values())
    tables, rows = {source: read_trials(options.data, source) for source in sources}, []
    for name, set_up in SET_UPS.items():
        print(f"Running: {name}", file=sys.stderr)
        recipe, seeds = RECIPES[set_up.world], range(options.first_seed, options.first_seed + options.seeds)
        runs = Parallel(options.jobs)(
            delayed(play)(set_up, tables[recipe.source], options.tasks, seed) for seed in seeds
        )
        solved, dollars = zip(*(look for looks in runs for look in looks), strict=True)
        rows.append([name, *cells(solved, "{:.0f}"), *([""] * 3 if recipe.flat_price else cells(dollars, "${:,.0f}"))])
    caption = f"{WEEKS * options.seeds} summaries for each row, of {options.tasks:,} tasks each."
    headers = ["Set-up", "Solved: told", "Held", "Median width", "Dollars: told", "Held", "Median width"]
    return f"{caption}\n\n{markdown(headers, rows)}"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.savings", description=__doc__)
    add = parser.add_argument
    add("data", metavar="DATA_PATH", type=Path, help="the folder that holds terminal-bench-2/ and openhands-index/")
    add("--seeds", metavar="N", type=at_least(1), default=50, help="runs of each set-up [50]")
    add("--first-seed", metavar="N", type=at_least(0), default=0, help="where the seeds start [0]")
    add("--tasks", metavar="N", type=at_least(20), default=300, help="in each week [300]")
    add("--jobs", metavar="N", type=at_least(1), default=1, help="processes [1]")
    try:
        print(run(parser.parse_args(arguments)))
    except DataError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
