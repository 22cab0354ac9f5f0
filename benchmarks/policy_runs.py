"""The policy benchmark's worlds, and single runs of a bandit in them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.world import World
from selector import Selector
from selector.client.backends import InMemory
from selector.health.stopping_rule import stopping

START = 1_780_272_000.0  # 2026-06-01, the start of a month of 30 days
LATEST = 8  # sessions that may start before a grade arrives


class Stage(NamedTuple):
    """Arms that never change."""

    rates: dict[str, float]
    grade: Callable[[str, Random], float]


Maker = Callable[[Random], Stage]


class Result(NamedTuple):
    regret: float
    covered: list[bool]  # whether each arm's 90% interval holds its true rate, the best arm first
    widths: list[float]


class Search(NamedTuple):
    sessions: int
    stopped: bool
    wrong: bool


def real(world: World) -> Maker:
    """The order of the arms is shuffled, since the policy may learn from it."""
    rates = world.pass_rates()

    def grade(arm: str, rng: Random) -> float:
        return rng.choice(world.trials[arm][rng.choice(world.tasks)])

    return lambda rng: Stage(dict(rng.sample(list(rates.items()), len(rates))), grade)


def coins(rates: list[float]) -> Stage:
    """The arms share harnesses and models, in a grid, but their rates owe nothing to either."""
    across = max(round(len(rates) ** 0.5), 2)
    named = {f"h{n % across}:m{n // across}": rate for n, rate in enumerate(rates)}
    return Stage(named, lambda arm, rng: float(rng.random() < named[arm]))


def uniform(arms: int, low: float, high: float) -> Maker:
    return lambda rng: coins([rng.uniform(low, high) for _ in range(arms)])


def one_ahead(arms: int, rate: float, lead: float) -> Maker:
    return lambda rng: coins(rng.sample([rate + lead, *[rate] * (arms - 1)], arms))


def judged(make: Maker, noise: float) -> Maker:
    """For rates so far from 0 and 1 that clipping moves no mean."""

    def stage(rng: Random) -> Stage:
        rates = make(rng).rates
        return Stage(rates, lambda arm, rng: min(max(rng.gauss(rates[arm], noise), 0.0), 1.0))

    return stage


class Post:
    """Holds each grade back for 1 to LATEST sessions."""

    def __init__(self, selector: Selector, seed: int) -> None:
        self._selector, self._rng, self._session = selector, Random(f"{seed}/delays"), 0
        self._due: dict[int, list[tuple[str, float, float | None]]] = defaultdict(list)

    def send(self, session: str, grade: float, cost: float | None = None) -> None:
        self._due[self._session + self._rng.randint(1, LATEST)].append((session, grade, cost))

    def tick(self) -> None:
        self._session += 1
        for session, grade, cost in self._due.pop(self._session, ()):
            self._selector.reward(session, grade, cost=cost)


def tapes(arms: list[str], seed: int) -> dict[str, Random]:
    """An arm's nth grade is the same under every policy, which is what pairs the runs of one seed."""
    return {arm: Random(f"{seed}/{arm}") for arm in arms}


def play(stage: Stage, settings: dict[str, Any], seed: int) -> tuple[Selector, Iterator[str]]:
    """A bandit, and its endless picks."""
    selector = Selector.in_memory({"arms": list(stage.rates), **settings}, seed, clock=lambda: START)

    def picks() -> Iterator[str]:
        post, luck = Post(selector, seed), tapes(list(stage.rates), seed)
        while True:
            post.tick()
            decision = selector.select()
            post.send(decision.id, stage.grade(decision.arm, luck[decision.arm]))
            yield decision.arm

    return selector, picks()


def earn(make: Maker, sessions: int, settings: dict[str, Any], seed: int) -> Result:
    stage = make(Random(f"{seed}/stage"))
    selector, picks = play(stage, settings, seed)
    regret = sessions * (max(stage.rates.values()) - fmean(stage.rates[next(picks)] for _ in range(sessions)))
    views, covered, widths = selector.status().arms, [], []
    for arm in sorted(stage.rates, key=lambda arm: -stage.rates[arm]):
        low, high = (views[arm].belief or views[arm]).interval
        covered.append(low <= stage.rates[arm] <= high)
        widths.append(high - low)
    return Result(regret, covered, widths)


def search(make: Maker, most: int, policy: str, seed: int) -> Search:
    """Stop the first time that top-two's rule allows it, looking after every session."""
    stage = make(Random(f"{seed}/stage"))
    selector, picks = play(stage, {"policy": policy, "decay": "none"}, seed)
    backend = selector._backend
    assert isinstance(backend, InMemory)
    for session in range(1, most + 1):
        next(picks)
        # `plateau` applies the rule under top-two alone, and takes ten times as long as a session.
        state = backend.bandit.view().state
        stop, tolerance = stopping(state, START), state.settings.explore.tolerance
        if stop and stop.evidence >= stop.needed:
            if policy == "top-two" and selector.plateau().state == "learning":
                continue  # it also wants every rival tested, and its model to agree
            return Search(session, True, max(stage.rates.values()) - stage.rates[stop.leader] > tolerance)
    return Search(most, False, False)
