"""The rows of speed.py whose work is done in its own process."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count
from random import Random
from statistics import fmean

from benchmarks.speed_ledgers import SMALL, Shelf, World
from benchmarks.speed_rows import Pair, Row, timed
from selector import Selector, TaskSettled

RIVER = "River's Thompson pull and update"
PLAIN = "a select with no task"
HISTORY = 1000  # sessions played before any is timed
_EVENT_BYTES = 600  # the mean of a pick and a grade

cpu_timed = partial(timed, clock=time.process_time)


@contextmanager
def in_memory(
    shelf: Shelf, policy: str, arms: int = 20, contexts: int = 0, cost: float | None = None
) -> Iterator[Pair]:
    from river import bandit, proba

    world = World(arms, contexts, cost)
    ours = Selector.in_memory({"arms": world.arms, "policy": policy}, seed=0)
    theirs = bandit.ThompsonSampling(proba.Beta(seed=0), seed=0)

    def reference() -> None:
        arm = theirs.pull(world.arms)
        theirs.update(arm, world.grade(arm) > 0)

    for _ in range(max(HISTORY, contexts)):
        world.play(ours)
        reference()
    yield Pair(cpu_timed(partial(world.play, ours), 100), cpu_timed(reference, 100))


@contextmanager
def task_selects(shelf: Shelf, arms: int, batch: int) -> Iterator[Pair]:
    """Time the selects alone, in two bandits that learn side by side. A select that settles a task is not timed."""
    world, numbers = World(arms), count()
    prices = {arm: 5 * rate**2 * world.rng.uniform(0.5, 2) for arm, rate in world.rates.items()}
    laddered, plain = (Selector.in_memory({"arms": world.arms, "cost_weight": 0.05}, seed=0) for _ in range(2))

    def attempt(selector: Selector, context: dict[str, str], task: str | None) -> float:
        began = time.process_time()
        decision = selector.select(context, task=task)
        took = time.process_time() - began
        cost = prices[decision.arm] * world.rng.lognormvariate(0, 0.5)
        selector.reward(decision.id, world.grade(decision.arm), cost=cost)
        return 1e3 * took

    def climb(selects: int = batch) -> float:
        times: list[float] = []
        while len(times) < selects:
            context, task = world.context(), f"task-{next(numbers)}"
            with suppress(TaskSettled):
                while True:
                    times.append(attempt(laddered, context, task))
        return fmean(times)

    def pick(selects: int = batch) -> float:
        return fmean(attempt(plain, world.context(), None) for _ in range(selects))

    climb(HISTORY)
    pick(HISTORY)
    yield Pair(climb, pick)


@contextmanager
def durable(shelf: Shelf) -> Iterator[Pair]:
    with (
        shelf.copy(SMALL) as state,
        Selector.open(state) as ours,
        closing(sqlite3.connect(state.with_name("bare.db"), isolation_level=None)) as bare,
    ):
        bare.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (body TEXT)")

        def reference() -> None:
            for _ in range(2):
                bare.execute("INSERT INTO events VALUES (?)", ["x" * _EVENT_BYTES])

        yield Pair(timed(partial(World().play, ours), 200), timed(reference, 200))


@contextmanager
def rejection_replay(shelf: Shelf, events: int = 300_000) -> Iterator[Pair]:
    from river import bandit

    from selector import lab

    rng, arms = Random(0), [f"arm{n}" for n in range(10)]
    logged = [(arms[n], float(rng.random() < 0.05 + n / 40)) for n in rng.choices(range(10), k=events)]
    log, history = lab.Log.from_events(logged), [(arms, None, arm, reward) for arm, reward in logged]
    yield Pair(
        cpu_timed(lambda: lab.replay(log, ["epsilon-greedy"], method="rejection", runs=lab.Runs(seeds=1))),
        cpu_timed(lambda: bandit.evaluate_offline(bandit.EpsilonGreedy(0.1, seed=0), history)),
    )


ROWS = [
    Row("memory-thompson", RIVER, partial(in_memory, policy="thompson"), 3, repeats=60),
    Row("memory", RIVER, partial(in_memory, policy="pooled"), 6, repeats=60),
    Row("memory-context", RIVER, partial(in_memory, policy="pooled", contexts=5), 8, repeats=60),
    Row("memory-cost", RIVER, partial(in_memory, policy="pooled", contexts=5, cost=0.5)),
    Row("memory-thompson-arms", RIVER, partial(in_memory, policy="thompson", arms=1000), repeats=7),
    Row("memory-arms", RIVER, partial(in_memory, policy="pooled", arms=1000, contexts=5), repeats=7),
    Row("memory-contexts", RIVER, partial(in_memory, policy="pooled", contexts=10_000), repeats=15),
    Row("task", PLAIN, partial(task_selects, arms=40, batch=50), 20, repeats=15),
    Row("task-arms", PLAIN, partial(task_selects, arms=1000, batch=20), repeats=7),
    Row("durable", "two bare SQLite commits", durable, 2, repeats=15),
    Row("replay", "River's evaluate_offline", rejection_replay, 1 / 3, repeats=5),
]
