"""Measure how far a daily budget is overshot, with and without `budget.session`, on a table of real costs.

    .venv/bin/python -m benchmarks.hard_cap TABLE

Workers ask for sessions all day, so the budget always runs out. docs/lab/benchmarks.md has the method.
"""

import argparse
import heapq
import math
from pathlib import Path
from random import Random
from statistics import fmean, quantiles
from typing import NamedTuple

from benchmarks.budget_runs import ARMS, Market, market_of
from benchmarks.policy_runs import START
from benchmarks.world import read_world
from rigs.processes import exit_on_error, positive, progress
from selector import Selector, TryLater
from selector.base.times import DAY
from selector.cli.tables import print_table

BUDGET, CAP, WORKERS, DAYS = 50.0, 5.0, 4, 5
REPLIES = 30  # of equal cost, in each session; the tables have no costs by reply
HOURS = 1.0  # for which the workers ask, each day
SECONDS = 60.0  # that a session takes on average


class CapRun(NamedTuple):
    shares: list[float]  # of each day's budget
    stopped: float  # the share of sessions


def run(market: Market, seed: int, cap: float | None, is_stopped: bool) -> CapRun:
    rng, now = Random(seed), START
    arms = rng.sample(list(market.prices), min(ARMS, len(market.prices)))
    budget = {"daily": BUDGET} | ({"session": cap} if cap else {})
    selector = Selector.in_memory({"arms": arms, "budget": budget}, seed, clock=lambda: now)
    shares, cut = [], []
    for day in range(DAYS):
        spent, opens = 0.0, START + day * DAY
        workers: list[tuple[float, str, float, float]] = [(opens + n, "", 0.0, 0.0) for n in range(WORKERS)]
        while workers:
            now, session, grade, cost = heapq.heappop(workers)
            if session:
                selector.reward(session, grade, cost=cost)
            if now >= opens + HOURS * 3600:
                continue
            ends = now + rng.expovariate(1 / SECONDS)
            try:
                decision = selector.select()
            except TryLater:
                heapq.heappush(workers, (ends, "", 0.0, 0.0))
                continue
            grade, cost = _trial(market, decision.arm, rng)
            cut.append(bool(is_stopped and cap and cost > cap))
            if cap and cut[-1]:
                reply, replies = cost / REPLIES, math.ceil(cap / cost * REPLIES)
                grade, cost = 0.0, replies * reply
                spent += reply * (replies < REPLIES)  # the next is under way: it is paid for, and never reported
            spent += cost
            heapq.heappush(workers, (ends, decision.id, grade, cost))
        shares.append(spent / BUDGET)
    return CapRun(shares, fmean(cut))


def _trial(market: Market, arm: str, rng: Random) -> tuple[float, float]:
    task = rng.choice(market.world.tasks)
    grade, cost = rng.choice(list(zip(market.world.trials[arm][task], market.world.costs[arm][task], strict=True)))
    return grade, market.prices[arm] if cost is None else cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", metavar="TABLE", type=Path)
    parser.add_argument("--seeds", type=positive, default=12, help="runs of five days, each with other arms [12]")
    options, rows = parser.parse_args(), []
    with exit_on_error():
        market = market_of(read_world(options.table))
    ways = {"no cap": (None, False), "reserved, not stopped": (CAP, False), "reserved and stopped": (CAP, True)}
    for name, way in ways.items():
        runs = []
        for seed in range(options.seeds):
            runs.append(run(market, seed, *way))
            progress(name, seed + 1, options.seeds)
        shares = [share for each in runs for share in each.shares]
        figures = fmean(shares), quantiles(shares, n=20)[-1], max(shares), fmean(each.stopped for each in runs)
        rows.append([name, f"{sum(share > 1 for share in shares)} of {len(shares)}", *(f"{x:.1%}" for x in figures)])
    print_table(["way", "days over", "mean spent", "95th percentile", "most", "sessions stopped"], rows)


if __name__ == "__main__":
    main()
