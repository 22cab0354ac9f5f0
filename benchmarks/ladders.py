"""Measure the tasks solved and the dollars spent by selector's ladders, against fixed ones. Prints Markdown.

    .venv/bin/python -m benchmarks.ladders DATA_PATH

The selector starts from nothing, and its figures include its learning. Its rivals are chosen with the results of the
very tasks that they are scored on. Attempts are replayed from independent runs, under a perfect check. The defaults
were tuned on this same data, so the figures flatter them. Every run is seeded, and --jobs changes no figure.
"""

import os

# This must come before NumPy loads. Its threads would take every core, for matrices too small to gain from them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import sys
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from benchmarks.ladders_worlds import RECIPES, RUNGS, Recipe, TaskWorld, Trials, draw_world, read_trials
from benchmarks.regret import at_least, markdown, parser_for_worlds
from benchmarks.regret_worlds import DataError, Floats
from selector import Refused, Selector, TaskSettled
from selector.lab.ladders.attempts import Order
from selector.lab.ladders.search import find_frontier, strongest_arm

SEEDS = 20
TASKS = 1000
IN_FLIGHT = 4
SELECTOR = "selector, learning from nothing"


class Score(NamedTuple):
    solved: float  # the share of tasks
    cost: float  # in dollars a task


Scores = dict[str, Score]  # by player


def play_selector(world: TaskWorld, seed: int) -> Score:
    """Keep a few attempts running, and end the oldest first. Only the selector says when a task is over."""
    settings = {"arms": world.arms, "cost_weight": 1 / world.worth, "ladder": {"rungs": RUNGS}}
    selector, tries, tasks = Selector.in_memory(settings, seed=seed), world.tries, len(world.categories)
    running: deque[tuple[int, Order, str]] = deque()

    def start_attempt(task: int, tried: Order) -> None:
        only = [name for arm, name in enumerate(world.arms) if tried.count(arm) < tries.most[arm]]
        try:
            decision = selector.select({"category": world.categories[task]}, task=f"task-{task}", only=only)
        except TaskSettled:
            return
        running.append((task, (*tried, world.arms.index(decision.arm)), decision.id))

    solved, spent, started = 0.0, 0.0, 0
    while started < tasks or running:
        if started < tasks and len(running) < IN_FLIGHT:
            start_attempt(started, ())
            started += 1
            continue
        task, tried, session = running.popleft()
        cell = tried.count(tried[-1]) - 1, tried[-1], task
        grade, cost = 1 - float(tries.fails[cell]), float(tries.costs[cell])
        selector.reward(session, grade, cost=cost)
        solved, spent = solved + grade, spent + cost
        if not grade and len(tried) < RUNGS:
            start_attempt(task, tried)
    return Score(solved / tasks, spent / tasks)


def hand_set(world: TaskWorld) -> Order:
    """The cheapest arm, one of middle price, then the strongest. At one price for all, the strongest is repeated."""
    strongest, prices = strongest_arm(world.tries), world.tries.costs[0].mean(axis=1)
    if np.ptp(prices) == 0 and world.tries.most[strongest] >= RUNGS:
        return (strongest,) * RUNGS
    others = [arm for arm in np.argsort(prices, kind="stable").tolist() if arm != strongest]
    return others[0], others[len(others) // 2], strongest


def fixed_ladders(world: TaskWorld) -> dict[str, Order]:
    def best(rungs: int) -> Order:
        return find_frontier(world.tries, rungs, [world.worth], width=len(world.arms) ** rungs).best_at(world.worth)

    return {
        "The strongest arm": (strongest_arm(world.tries),),
        "The best-value arm": best(1),
        "A hand-set ladder": hand_set(world),
        "The best fixed ladder, in hindsight": best(RUNGS),
    }


def play_seed(recipe: Recipe, table: Trials, tasks: int, seed: int) -> Scores:
    world = draw_world(recipe, table, tasks, seed)
    scores = {SELECTOR: play_selector(world, seed)}
    for name, ladder in fixed_ladders(world).items():
        scores[name] = Score(*(float(each.mean()) for each in world.tries.climb(ladder)))
    return scores


def measure(
    tables: dict[str, Trials], names: list[str], tasks: int, seeds: range, jobs: int
) -> dict[str, list[Scores]]:
    runs = [(name, seed) for seed in seeds for name in names]
    calls = (delayed(play_seed)(RECIPES[name], tables[RECIPES[name].source], tasks, seed) for name, seed in runs)
    found: dict[str, list[Scores]] = {name: [] for name in names}
    began = time.monotonic()
    for done, scores in enumerate(Parallel(jobs, return_as="generator")(calls), start=1):
        name, seed = runs[done - 1]
        found[name].append(scores)
        print(f"{done} of {len(runs)} after {time.monotonic() - began:.0f} s: {name}, seed {seed}", file=sys.stderr)
    return found


def with_error(values: Floats, form: str) -> str:
    return f"{values.mean():{form}} ± {values.std(ddof=1) / np.sqrt(len(values)):{form.lstrip('+')}}"


def world_table(worth: float, runs: list[Scores]) -> str:
    scores = {player: np.array([run[player] for run in runs]) for player in runs[0]}
    rows = []
    for player, figures in scores.items():
        net = "" if player == SELECTOR else with_error((figures - scores[SELECTOR]) @ (worth, -1), "+.2f")
        rows.append([player, with_error(100 * figures[:, 0], ".1f"), with_error(figures[:, 1], ".2f"), net])
    return markdown(["Player", "Solved, %", "Dollars a task", "Net dollars against selector"], rows)


def heading(name: str) -> str:
    recipe = RECIPES[name]
    arms = f"up to {recipe.arms} random arms" if recipe.arms else "every arm with costs"
    price = "" if recipe.flat_price is None else f" Each attempt is charged ${recipe.flat_price:g}."
    repeats = " An arm may be tried again." if recipe.repeats else ""
    return f"`{name}`: {arms} of {recipe.source}, and a solved task is worth ${recipe.worth:g}.{price}{repeats}"


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = parser_for_worlds("ladders", __doc__, SEEDS, RECIPES)
    parser.add_argument("--tasks", metavar="N", type=at_least(10), default=TASKS, help=f"in each run [{TASKS}]")
    return parser.parse_args(arguments)


def run(options: argparse.Namespace) -> str:
    names = list(dict.fromkeys(options.world or RECIPES))
    sources = dict.fromkeys(RECIPES[name].source for name in names)
    tables = {source: read_trials(options.data, source) for source in sources}
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    found = measure(tables, names, options.tasks, seeds, options.jobs)
    caption = (
        f"Seeds {seeds[0]} to {seeds[-1]}, of {options.tasks:,} tasks with up to {RUNGS} attempts, which are replayed"
        " from independent runs.\nFigures are means ± standard errors. Net dollars are the worth of the tasks solved"
        " less the dollars spent, for each task, compared seed by seed."
    )
    return "\n\n".join(
        [caption, *(f"{heading(name)}\n\n{world_table(RECIPES[name].worth, found[name])}" for name in names)]
    )


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        print(run(parse_options(arguments)))
    except (DataError, Refused) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
