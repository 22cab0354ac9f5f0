"""The policy benchmark's runs under a budget, on a table of real grades and costs."""

from bisect import bisect_left
from random import Random
from statistics import fmean
from typing import NamedTuple

from benchmarks.policy_runs import START, Post, tapes
from benchmarks.world import World
from selector import Refused, Selector, TryLater
from selector.base.times import DAY

ARMS = 12
_PRICED = 0.95  # of an arm's trials
_TIGHTNESS = 0.5  # from what the cheapest arm would spend (0) to what the free bandit did (1)


class Plan(NamedTuple):
    period: str  # daily or monthly
    days: int
    per_day: int
    hours: tuple[int, int] = (0, 24)

    @property
    def periods(self) -> int:
        return self.days if self.period == "daily" else 1


class Spending(NamedTuple):
    shares: list[float]  # of each period's budget
    grade: float  # the picks' true pass rate, with 0 for a refused session
    refused: float
    binding: list[bool]  # whether the budget steered most of each period's picks


class Comparison(NamedTuple):
    free: Spending
    paced: Spending
    dropping: Spending


class Market(NamedTuple):
    world: World
    rates: dict[str, float]
    prices: dict[str, float]  # the mean cost of each arm that nearly always reports one


def market_of(world: World) -> Market:
    prices = {}
    for arm, cells in world.costs.items():
        costs = [cost for task in world.tasks for cost in cells[task]]
        if len(known := [cost for cost in costs if cost is not None]) >= _PRICED * len(costs):
            prices[arm] = fmean(known)
    if len(prices) < 2:
        raise Refused(f"a budget needs two arms with a cost on {_PRICED:.0%} of their rows; give a table with costs")
    return Market(world, world.pass_rates(), prices)


def arrivals(plan: Plan, rng: Random) -> list[float]:
    """A Poisson process in the plan's hours, so that no day's count is known beforehand."""
    times, (opens, closes) = [], (hour * 3600.0 for hour in plan.hours)
    for day in range(plan.days):
        moment = opens
        while (moment := moment + rng.expovariate(plan.per_day / (closes - opens))) < closes:
            times.append(START + day * DAY + moment)
    return times


def compare(market: Market, plan: Plan, seed: int) -> Comparison:
    rng = Random(f"{seed}/market")
    arms, times = rng.sample(list(market.prices), min(ARMS, len(market.prices))), arrivals(plan, rng)
    cheapest, length = min(arms, key=market.prices.__getitem__), plan.days * DAY / plan.periods

    def run(limit: float, way: str) -> Spending:
        now, spent, grades, refused = START, [0.0] * plan.periods, 0.0, 0
        steered = [0] * plan.periods
        settings = {"arms": arms, "budget": {plan.period: limit} if way == "paced" else {}}
        selector = Selector.in_memory(settings, seed, clock=lambda: now)
        post, luck = Post(selector, seed), tapes(arms, seed)
        for number, now in enumerate(times):
            post.tick()
            period = int((now - START) // length)
            # The rival is told the cheapest arm, its price, every cost at once, and how many sessions are to come.
            to_come = bisect_left(times, START + (period + 1) * length) - number
            dropped = way == "dropping" and limit - spent[period] <= to_come * market.prices[cheapest]
            try:
                decision = selector.select(only=cheapest if dropped else None)
            except TryLater:
                refused += 1
                steered[period] += 1
                continue
            grade, cost = _trial(market.world, decision.arm, luck[decision.arm])
            post.send(decision.id, grade, cost)
            spent[period] += market.prices[decision.arm] if cost is None else cost
            grades += market.rates[decision.arm]
            steered[period] += 1 if "the budget allows" in decision.reason else -1
        shares = [dollars / limit for dollars in spent]
        return Spending(shares, grades / len(times), refused / len(times), [lead > 0 for lead in steered])

    free = run(1.0, "free")
    least = market.prices[cheapest] * len(times) / plan.periods
    limit = least + _TIGHTNESS * (fmean(free.shares) - least)
    free = free._replace(shares=[dollars / limit for dollars in free.shares])
    return Comparison(free, run(limit, "paced"), run(limit, "dropping"))


def _trial(world: World, arm: str, rng: Random) -> tuple[float, float | None]:
    task = rng.choice(world.tasks)
    return rng.choice(list(zip(world.trials[arm][task], world.costs[arm][task], strict=True)))
