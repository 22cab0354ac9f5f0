"""The rows of speed.py whose work is done in its own process."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from random import Random

from benchmarks.speed_ledgers import SMALL, Shelf, World
from benchmarks.speed_rows import Pair, Row, timed
from selector import Selector

RIVER = "River's Thompson pull and update"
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
    Row("durable", "two bare SQLite commits", durable, 2, repeats=15),
    Row("replay", "River's evaluate_offline", rejection_replay, 1 / 3, repeats=5),
]
