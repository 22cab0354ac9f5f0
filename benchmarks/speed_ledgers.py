"""The bandits that speed.py measures: a made-up world, and ledgers of any length that were played in it."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import cycle
from pathlib import Path
from random import Random
from typing import NamedTuple

from rigs.processes import progress, scratch
from selector import Selector
from selector.base import layout
from selector.base.times import DAY
from selector.client.transport import new_key
from selector.operations.grades import Reward
from selector.operations.select import Decision, Select
from selector.operations.settings import configure
from selector.service.bandit import Bandit, unwrap
from selector.store import settings_file, sqlite

SPAN = 30 * DAY  # of every ledger, so that only the number of events differs
_IN_ONE_COMMIT = 1000


class World:
    """Arms with fixed pass rates, and contexts that come in turn."""

    def __init__(self, arms: int = 20, contexts: int = 5, cost: float | None = None) -> None:
        self.rng, self.cost, across = Random(0), cost, round(arms**0.5)
        self.rates = {f"h{n % across}:m{n // across}": self.rng.uniform(0.2, 0.7) for n in range(arms)}
        self.arms = list(self.rates)
        self._contexts = cycle([{"category": f"c{n}"} for n in range(contexts)] or [{}])

    def context(self) -> dict[str, str]:
        return next(self._contexts)

    def grade(self, arm: str) -> float:
        return float(self.rng.random() < self.rates[arm])

    def play(self, selector: Selector) -> float:
        """One session: a select and its reward. Gives the seconds that the select took."""
        began = time.perf_counter()
        decision = selector.select(self.context())
        waited = time.perf_counter() - began
        selector.reward(decision.id, self.grade(decision.arm), cost=self.cost)
        return waited


class History(NamedTuple):
    events: int
    arms: int = 20
    contexts: int = 5

    def world(self) -> World:
        return World(self.arms, self.contexts)


SMALL, MEDIUM, LARGE = History(10_000), History(100_000), History(1_000_000)
MANY_ARMS, MANY_CONTEXTS = History(10_000, arms=1000), History(20_000, contexts=10_000)


class Shelf(NamedTuple):
    """Where state folders are kept, so that each is played only once."""

    path: Path

    @contextmanager
    def copy(self, history: History) -> Iterator[Path]:
        kept = self.path / "{}-events-{}-arms-{}-contexts".format(*history)
        if not kept.exists():
            draft = kept.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            _play(draft, history.world(), history.events)
            draft.rename(kept)
        with scratch() as top:
            state = shutil.copytree(kept, top / "state")
            with (state / layout.LEDGER).open("rb") as ledger:
                os.fsync(ledger.fileno())  # or the first checkpoint that is timed would write out the whole copy
            yield state


def _play(folder: Path, world: World, events: int) -> None:
    written = {"arms": world.arms, "audit": {"schedule": "off"}}  # or one would be due in the midst of a measurement
    (folder / layout.SETTINGS).write_bytes(settings_file.render(written))
    sqlite.create(folder / layout.LEDGER)
    began, commits = time.time() - SPAN, max(events // _IN_ONE_COMMIT, 1)
    with closing(sqlite.SqliteLedger(folder / layout.LEDGER)) as ledger:
        bandit = Bandit(ledger, Random(0), lambda: began)
        with bandit.transaction() as tx:
            configure(tx, written)
        for commit in range(1, commits + 1):
            with bandit.transaction() as tx:
                while tx.state.seq < events * commit / commits:
                    tx.now = began + SPAN * tx.state.seq / events
                    [decision] = bandit.handle(tx, [Select(key=new_key(), context={**world.context()})])
                    assert isinstance(decision, Decision)
                    unwrap(bandit.handle(tx, [Reward(decision.id, world.grade(decision.arm), key=new_key())])[0])
            progress(f"playing {events:,} events", commit, commits)
