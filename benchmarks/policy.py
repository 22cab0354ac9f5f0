"""Measure the policies: regret against Thompson sampling, intervals, budgets and top-two's stopping. Prints Markdown.

    .venv/bin/python -m benchmarks.policy regret TABLE      # with the coverage of the intervals
    .venv/bin/python -m benchmarks.policy budget TABLE      # needs a cost column
    .venv/bin/python -m benchmarks.policy stopping TABLE

TABLE is as for drive.py. Grades come 1 to 8 sessions late. The runs that are compared share their seeds, and a row's
seeds are doubled, at most four times, until its interval is on one side of the target. Intervals are at 99%, so that
the five looks together keep 95%.
"""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.stats import binomtest

from benchmarks.audit import print_markdown, share
from benchmarks.budget_runs import Comparison, Plan, compare, market_of
from benchmarks.policy_runs import Maker, Result, Search, earn, judged, one_ahead, real, search, uniform
from benchmarks.world import World, read_world
from rigs.processes import exit_on_error, positive, progress
from selector import Selector
from selector.health.stopping_rule import RISK

T = TypeVar("T")
Interval = tuple[float, float]

LEVEL = 0.99
DOUBLINGS = 4
MOST_REGRET = 1.25
LEAST_COVERAGE = 0.85
BUDGET_SLACK = 0.02
PATIENCE = 10_000  # sessions, after which a search is given up
PLANS = {
    "Monthly, 100 sessions a day": Plan("monthly", 30, 100),
    "Daily, 300 a day for a week": Plan("daily", 7, 300),
    "The same, from 9 to 17 o'clock": Plan("daily", 7, 300, (9, 17)),
}


class Bench(NamedTuple):
    world: World
    only: str = ""
    seeds: int | None = None
    first_seed: int = 0
    shrink: int = 1

    def rows(self, table: dict[str, T]) -> dict[str, T]:
        return {name: row for name, row in table.items() if self.only.lower() in name.lower()}

    def sample(self, name: str, trial: Callable[[int], T], fewest: int, decided: Callable[[list[T]], bool]) -> list[T]:
        results: list[T] = []
        for count in [self.seeds] if self.seeds else [fewest << n for n in range(DOUBLINGS + 1)]:
            while len(results) < count:
                results.append(trial(self.first_seed + len(results)))
                progress(name, len(results), count)
            if decided(results):
                break
        return results


def ratio_interval(ours: Sequence[float], theirs: Sequence[float]) -> Interval:
    """Of the ratio of the means, by resampling the seeds."""
    seeds = np.random.default_rng(0).integers(len(ours), size=(10_000, len(ours)))
    ratios = np.array(ours)[seeds].mean(axis=1) / np.maximum(np.array(theirs)[seeds].mean(axis=1), 1e-9)
    low, high = np.quantile(ratios, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)


def mean_interval(values: Sequence[float]) -> Interval:
    return ratio_interval(values, [1.0] * len(values))


def at_most(interval: Interval, target: float) -> str:
    return "met" if interval[1] <= target else "MISSED" if interval[0] > target else "undecided"


def at_least(interval: Interval, target: float) -> str:
    return at_most((-interval[1], -interval[0]), -target)


def shown(figure: float, interval: Interval, form: str) -> str:
    return f"{figure:{form}} ({interval[0]:{form}} to {interval[1]:{form}})"


def regret(bench: Bench) -> None:
    worlds = {
        "The table": (real(bench.world), 2000, 40),
        "12 arms, no structure": (uniform(12, 0.2, 0.7), 2000, 40),
        "2 arms": (uniform(2, 0.3, 0.7), 2000, 80),
        "200 arms": (uniform(200, 0.2, 0.7), 2000, 20),
        "Rates near 2%": (uniform(12, 0.005, 0.035), 5000, 20),
        "12 arms, long": (uniform(12, 0.2, 0.7), 20_000, 10),
        "2 arms, long": (one_ahead(2, 0.5, 0.05), 20_000, 20),
    }
    usual = Selector.in_memory({"arms": ["any"]}).status().decay
    decays: dict[str, dict[str, Any]] = {
        str(usual): {"scope": usual.scope, "rate": usual.rate},
        "none": {"scope": "none"},
    }
    regrets, intervals = [], []
    for name, (make, length, fewest) in bench.rows(worlds).items():
        sessions = max(length // bench.shrink, 1)
        for label, decay in decays.items():
            pairs = bench.sample(
                f"{name}, decay {label}",
                partial(_both, make, sessions, decay),
                fewest,
                lambda pairs: _regret_cells(pairs)[-1] != "undecided",
            )
            regrets.append([name, f"{sessions:,}", label, str(len(pairs)), *_regret_cells(pairs)])
            intervals.append([name, label, *_coverage_cells([pooled for pooled, _ in pairs])])
            print(" | ".join(regrets[-1] + intervals[-1][2:]), file=sys.stderr)
    header = ["World", "Sessions", "Decay", "Seeds", "`pooled` (worst)", "`thompson` (worst)", "Ratio"]
    print_markdown([*header, f"At most {MOST_REGRET}"], regrets)
    header = ["World", "Decay", "Coverage", f"At least {LEAST_COVERAGE:.0%}", "Width"]
    print_markdown([*header, "Best arm's coverage", "Its width"], intervals)


def _both(make: Maker, sessions: int, decay: dict[str, Any], seed: int) -> tuple[Result, Result]:
    pooled, thompson = (earn(make, sessions, {"policy": p, "decay": decay}, seed) for p in ("pooled", "thompson"))
    return pooled, thompson


def _regret_cells(pairs: list[tuple[Result, Result]]) -> list[str]:
    ours, theirs = ([pair[side].regret for pair in pairs] for side in (0, 1))
    interval, ratio = ratio_interval(ours, theirs), fmean(ours) / max(fmean(theirs), 1e-9)
    means = [f"{fmean(regrets):.1f} ({max(regrets):.0f})" for regrets in (ours, theirs)]
    return [*means, shown(ratio, interval, ".2f"), at_most(interval, MOST_REGRET)]


def _coverage_cells(results: list[Result]) -> list[str]:
    covered = [fmean(result.covered) for result in results]
    interval = mean_interval(covered)
    return [
        shown(fmean(covered), interval, ".0%"),
        at_least(interval, LEAST_COVERAGE),
        f"{fmean(fmean(result.widths) for result in results):.3f}",
        f"{fmean(result.covered[0] for result in results):.0%}",
        f"{fmean(result.widths[0] for result in results):.3f}",
    ]


def budget(bench: Bench) -> None:
    market, spending, grades = market_of(bench.world), [], []
    for name, plan in bench.rows(PLANS).items():
        trial = partial(compare, market, plan._replace(per_day=max(plan.per_day // bench.shrink, 1)))
        runs = bench.sample(name, trial, 20, lambda runs: _gain_cells(runs)[-1] != "undecided")
        periods = [period for run in runs for period in zip(run.paced.shares, run.paced.binding, strict=True)]
        every, binding = [spent for spent, _ in periods], [spent for spent, binds in periods if binds]
        refused = f"{fmean(run.paced.refused for run in runs):.1%}"
        spending.append([name, *_spend_cells(binding), *_spend_cells(every), refused])
        means = [f"{fmean(way.grade for way in ways):.3f}" for ways in zip(*runs, strict=True)]
        grades.append([name, str(len(runs)), *means, *_gain_cells(runs)])
    within = f"Within {BUDGET_SLACK:.0%}"
    print_markdown(["Budget", "Spent when binding (range)", within, "In all periods", within, "Refused"], spending)
    print_markdown(["Budget", "Seeds", "Grade, free", "Paced", "Free, then cheapest", "Gain", "Above 0"], grades)


def _spend_cells(shares: list[float]) -> list[str]:
    spent = shown(fmean(shares), (min(shares), max(shares)), ".1%") if shares else "-"
    return [spent, share(sum(abs(each - 1) <= BUDGET_SLACK for each in shares), len(shares))]


def _gain_cells(runs: list[Comparison]) -> list[str]:
    gains = [run.paced.grade - run.dropping.grade for run in runs]
    interval = mean_interval(gains)
    return [shown(fmean(gains), interval, "+.3f"), at_least(interval, 0)]


def stopping(bench: Bench) -> None:
    lead = 0.051  # just beyond the tolerance, where a wrong stop is likeliest
    worlds = {
        "The table": real(bench.world),
        f"2 arms, {lead} apart": one_ahead(2, 0.5, lead),
        f"6 arms, one {lead} ahead": one_ahead(6, 0.5, lead),
        "The same, under a judge with noise 0.08": judged(one_ahead(6, 0.5, lead), 0.08),
    }
    rows, most = [], max(PATIENCE // bench.shrink, 1)
    for name, make in bench.rows(worlds).items():
        trial = partial(search, make, most, "top-two")
        ours = bench.sample(name, trial, 110, lambda runs: _error_cells(runs)[-1] != "undecided")
        rivals = [
            bench.sample(f"{name}, {policy}", partial(search, make, most, policy), 15, lambda _: True)
            for policy in ("thompson", "pooled")
        ]
        rows.append([name, *_error_cells(ours), *(_time_to_stop(runs, most) for runs in (ours, *rivals))])
    header = ["World", "Wrong stops", "Upper bound", f"At most {RISK:.0%}"]
    print_markdown([*header, "Median sessions, `top-two`", "`thompson`", "`pooled`"], rows)


def _error_cells(runs: list[Search]) -> list[str]:
    wrong = sum(run.wrong for run in runs)
    low, high = binomtest(wrong, len(runs)).proportion_ci(LEVEL)
    return [share(wrong, len(runs)), f"{high:.1%}", at_most((low, high), RISK)]


def _time_to_stop(runs: list[Search], most: int) -> str:
    stopped = sum(run.stopped for run in runs)
    middle = f"{median(run.sessions for run in runs):,.0f}" if 2 * stopped > len(runs) else f"over {most:,}"
    return middle if stopped == len(runs) else f"{middle} ({stopped} of {len(runs)} stopped)"


SECTIONS = {section.__name__: section for section in (regret, budget, stopping)}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("section", choices=SECTIONS)
    parser.add_argument("table", metavar="TABLE", type=Path)
    parser.add_argument("--only", metavar="TEXT", default="", help="just the rows with this in their name")
    parser.add_argument("--seeds", type=positive, help="exactly this many for each row")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--shrink", metavar="N", type=positive, default=1, help="a quick try, with 1/N of the sessions")
    options = parser.parse_args(arguments)
    with exit_on_error():
        bench = Bench(read_world(options.table), options.only, options.seeds, options.first_seed, options.shrink)
        SECTIONS[options.section](bench)
    print(f"{sum(os.times()[:2]):,.0f} s of CPU.", file=sys.stderr)


if __name__ == "__main__":
    main()
