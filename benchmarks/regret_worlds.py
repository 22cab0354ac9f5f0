"""The regret benchmark's worlds, drawn from public tables of coding agents' results.

A world is drawn in full before anyone plays it. It says what every arm would get in every session, so all players
of one seed meet the same tasks, the same luck and the same delays.
"""

import csv
import gzip
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

TERMINAL_BENCH = "terminal-bench-2"
OPENHANDS = "openhands-index"
COLUMNS = ("task", "category", "harness", "model", "reward", "cost", "date")

FEW_ARMS = 12
LONGEST_DELAY = 8  # in sessions
FIRST_RELEASES = 5
JUDGE_RANGE = (0.45, 0.80)
JUDGE_NOISE = 0.08
COST_WEIGHT = 0.1  # the grade that a dollar is worth
LEAST_PRICED = 0.95  # the share of tasks on which an arm needs a cost, to take part in the world with costs
SMALLEST_CATEGORY = 30  # with fewer tasks, a category's best arm is mostly chance


class DataError(Exception):
    """The data cannot be used. The message gives the cause and the fix."""


class Trial(NamedTuple):
    task: str
    category: str
    arm: str
    reward: float
    cost: float | None
    date: str


@dataclass(frozen=True)
class Results:
    """The tasks that every arm ran. Each matrix has a row for each task and a column for each arm."""

    arms: list[str]
    dates: list[str]  # of each arm's first result
    categories: list[str]  # of each task
    pass_rates: Floats
    costs: Floats  # in dollars, and NaN where none was recorded

    def with_arms(self, columns: Integers) -> "Results":
        arms, dates = [self.arms[column] for column in columns], [self.dates[column] for column in columns]
        return Results(arms, dates, self.categories, self.pass_rates[:, columns], self.costs[:, columns])


@dataclass(frozen=True)
class World:
    """One run. Each matrix has a row for each session and a column for each arm."""

    arms: list[str]
    categories: list[str]  # of each session's task
    on_offer: Integers  # for each session, how many of the arms can be picked, counted from the first
    delays: Integers  # a grade with a delay of 1 is known by the next pick
    grades: Floats
    worth: Floats  # the expected grade, less the weighed cost; players never see it
    costs: Floats | None = None
    best_varies_by_category: bool = False

    def regret(self, picks: list[int]) -> float:
        """The worth that these picks, one column for each session, lost against the best arm on offer."""
        if not (np.array(picks) < self.on_offer).all():
            raise ValueError("an arm was picked before it was on offer")
        offered = np.arange(len(self.arms)) < self.on_offer[:, None]
        best = np.where(offered, self.worth, -np.inf).max(axis=1)
        return float((best - self.worth[np.arange(len(picks)), picks]).sum())


def read_results(folder: Path, source: str) -> Results:
    path = find_table(folder, source)
    trials = list(_read_trials(path))
    cells: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        cells[trial.task][trial.arm].append(trial)
    dates = {trial.arm: trial.date for trial in sorted(trials, key=lambda trial: trial.date, reverse=True)}
    arms = sorted(dates)
    grid = [[cells[task][arm] for arm in arms] for task in sorted(cells) if len(cells[task]) == len(arms)]
    if len(arms) < 2 or not grid:
        raise DataError(f"{path} needs two or more arms, and a task that all of them ran; give the whole table")
    return Results(
        arms=arms,
        dates=[dates[arm] for arm in arms],
        categories=[row[0][0].category for row in grid],
        pass_rates=np.array([[fmean(trial.reward for trial in cell) for cell in row] for row in grid]),
        costs=np.array([[_mean_cost(cell) for cell in row] for row in grid]),
    )


def find_table(folder: Path, source: str) -> Path:
    for name in ("outcomes.csv.gz", "outcomes.csv"):
        if (folder / source / name).is_file():
            return folder / source / name
    cause = "lacks a table" if folder.is_dir() else "is not a folder" if folder.exists() else "does not exist"
    raise DataError(
        f"{folder} {cause}; give the folder that holds {source}/outcomes.csv.gz (see docs/lab/benchmarks.md)"
    )


def _read_trials(path: Path) -> Iterator[Trial]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, restval="")
            if missing := [name for name in COLUMNS if name not in (rows.fieldnames or ())]:
                raise DataError(f"{path} lacks {', '.join(missing)}; give it the columns {', '.join(COLUMNS)}")
            for row in rows:
                yield _parse_trial(row, f"{path}, line {rows.line_num}")
    except (OSError, EOFError, UnicodeError, csv.Error, zlib.error) as error:
        raise DataError(f"{path} cannot be read ({error}); replace it with a readable copy") from None


def _parse_trial(row: dict[str, str], place: str) -> Trial:
    try:
        reward, cost = float(row["reward"]), float(row["cost"]) if row["cost"] else None
    except ValueError:
        reward, cost = math.nan, None
    if not (0 <= reward <= 1 and 0 <= (cost or 0) < math.inf):
        raise DataError(f"{place} has a bad number; give a reward from 0 to 1, and a cost in dollars or none")
    if not (row["task"] and row["harness"] and row["model"]):
        raise DataError(f"{place} has a blank name; give a task, a harness and a model")
    return Trial(row["task"], row["category"] or "none", f"{row['harness']}:{row['model']}", reward, cost, row["date"])


def _mean_cost(trials: list[Trial]) -> float:
    known = [trial.cost for trial in trials if trial.cost is not None]
    return fmean(known) if known else math.nan


def _pass_or_fail(results: Results, tasks: Integers, rng: Generator) -> World:
    """The world that the others are made from: a session passes as often as its arm passed that task."""
    sessions = len(tasks)
    return World(
        arms=results.arms,
        categories=[results.categories[task] for task in tasks],
        on_offer=np.full(sessions, len(results.arms)),
        delays=rng.integers(1, LONGEST_DELAY, sessions, endpoint=True),
        grades=(rng.random((sessions, 1)) < results.pass_rates[tasks]).astype(np.float64),
        worth=np.tile(results.pass_rates.mean(axis=0), (sessions, 1)),
    )


def _draw_tasks(results: Results, sessions: int, rng: Generator) -> Integers:
    return rng.integers(len(results.categories), size=sessions)


def _draw_arms(results: Results, rng: Generator, most: int | None = FEW_ARMS) -> Results:
    """The order is random too, so that it tells a player nothing."""
    return results.with_arms(rng.permutation(len(results.arms))[:most])


def few_arms(results: Results, sessions: int, rng: Generator) -> World:
    return _pass_or_fail(_draw_arms(results, rng), _draw_tasks(results, sessions, rng), rng)


def all_arms(results: Results, sessions: int, rng: Generator) -> World:
    return _pass_or_fail(_draw_arms(results, rng, most=None), _draw_tasks(results, sessions, rng), rng)


def new_arms(results: Results, sessions: int, rng: Generator) -> World:
    """The oldest arms open the run, and the rest join by date, evenly over its first three quarters."""
    shuffled = _draw_arms(results, rng, most=None)
    by_date = shuffled.with_arms(np.argsort(shuffled.dates, kind="stable"))
    world = _pass_or_fail(by_date, _draw_tasks(results, sessions, rng), rng)
    total = len(world.arms)
    growth = np.interp(np.arange(sessions), (0, 0.75 * sessions), (min(FIRST_RELEASES, total), total))
    return replace(world, on_offer=growth.astype(np.int64))


def steady_judge(results: Results, sessions: int, rng: Generator) -> World:
    """A made-up judge maps each task's pass rate onto a narrow range, and adds a little noise."""
    results, tasks = _draw_arms(results, rng), _draw_tasks(results, sessions, rng)
    world = _pass_or_fail(results, tasks, rng)
    grades = np.interp(results.pass_rates[tasks], (0, 1), JUDGE_RANGE) + rng.normal(0, JUDGE_NOISE, (sessions, 1))
    return replace(world, grades=grades.clip(0, 1), worth=np.interp(world.worth, (0, 1), JUDGE_RANGE))


def broken_leader(results: Results, sessions: int, rng: Generator) -> World:
    """In the middle third of the run, the best arm gets the results of an arm from the bottom quarter."""
    world = few_arms(results, sessions, rng)
    worst_first = np.argsort(world.worth[0], kind="stable")
    leader, weak = worst_first[-1], worst_first[(len(worst_first) - 1) // 4]
    outage = slice(sessions // 3, 2 * sessions // 3)
    for matrix in (world.grades, world.worth):
        matrix[outage, leader] = matrix[outage, weak]
    return world


def by_category(results: Results, sessions: int, rng: Generator) -> World:
    """The large categories are equally frequent, and a pick is held against the best arm for its category."""
    results, sizes = _draw_arms(results, rng), Counter(results.categories)
    shares = np.array([1 / sizes[name] if sizes[name] >= SMALLEST_CATEGORY else 0 for name in results.categories])
    if not shares.any():
        raise DataError(f"no category has {SMALLEST_CATEGORY} tasks that all arms ran; give all of {OPENHANDS}")
    world = _pass_or_fail(results, rng.choice(len(shares), sessions, p=shares / shares.sum()), rng)
    means = {name: results.pass_rates[np.array(results.categories) == name].mean(axis=0) for name in sizes}
    return replace(world, worth=np.array([means[name] for name in world.categories]), best_varies_by_category=True)


def with_costs(results: Results, sessions: int, rng: Generator) -> World:
    """Each session has its recorded cost, or its arm's mean cost where none was recorded."""
    priced = np.flatnonzero(np.isfinite(results.costs).mean(axis=0) >= LEAST_PRICED)
    if len(priced) < 2:
        raise DataError(f"fewer than two arms have a cost on {LEAST_PRICED:.0%} of tasks; give all of {OPENHANDS}")
    results, tasks = _draw_arms(results.with_arms(priced), rng), _draw_tasks(results, sessions, rng)
    world = _pass_or_fail(results, tasks, rng)
    prices = np.nanmean(results.costs, axis=0)
    costs = np.where(np.isnan(results.costs), prices, results.costs)
    return replace(world, costs=costs[tasks], worth=world.worth - COST_WEIGHT * prices)


class Recipe(NamedTuple):
    source: str
    sessions: int
    build: Callable[[Results, int, Generator], World]


RECIPES = {
    "few-arms": Recipe(TERMINAL_BENCH, 2000, few_arms),
    "all-arms": Recipe(TERMINAL_BENCH, 2000, all_arms),
    "new-arms": Recipe(TERMINAL_BENCH, 4000, new_arms),
    "steady-judge": Recipe(TERMINAL_BENCH, 2000, steady_judge),
    "broken-leader": Recipe(TERMINAL_BENCH, 3000, broken_leader),
    "by-category": Recipe(OPENHANDS, 3000, by_category),
    "with-costs": Recipe(OPENHANDS, 2000, with_costs),
}


def draw_world(name: str, results: Results, sessions: int, seed: int) -> World:
    """The name is part of the seed, so that the worlds of one seed are independent of each other."""
    return RECIPES[name].build(results, sessions, np.random.default_rng([seed, *name.encode()]))
