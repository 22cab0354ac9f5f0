"""The regret benchmark's players: selector's policies and other bandit libraries, behind one interface.

The libraries have no notion of cost, so they learn from the grade less the weighed cost.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from random import Random
from typing import Any, NamedTuple, Protocol

import numpy as np

from benchmarks.regret_worlds import COST_WEIGHT, World
from selector import Selector

DEFAULT = "selector default"
THOMPSON = "selector thompson"

START = 1_767_225_600.0  # 2026-01-01
SECONDS_APART = 288.0  # 300 sessions a day
LOWEST_NET_GRADE = -0.5


class Player(Protocol):
    def pick(self, session: int, arms: list[str], category: str) -> str:
        """Choose one of the arms. Their list only ever grows, at its end."""

    def learn(self, session: int, arm: str, grade: float, cost: float | None) -> None:
        """Take in the result of an earlier pick."""


def net_grade(grade: float, cost: float | None) -> float:
    return grade - COST_WEIGHT * (cost or 0)


def unit_grade(grade: float, cost: float | None) -> float:
    """The net grade, scaled and clipped for a learner that only takes numbers from 0 to 1."""
    if cost is None:
        return grade
    return max(net_grade(grade, cost) - LOWEST_NET_GRADE, 0) / (1 - LOWEST_NET_GRADE)


class SelectorPlayer:
    """selector on a simulated clock. Nothing is set but the arms, the policy if one is named, and a cost weight."""

    def __init__(self, world: World, seed: int, policy: str | None = None) -> None:
        self.now, self.known = START, int(world.on_offer[0])
        self.weighs_costs = policy != "thompson"
        settings: dict[str, Any] = {"arms": world.arms[: self.known]}
        if policy:
            settings["policy"] = policy
        if world.costs is not None and self.weighs_costs:
            settings["cost_weight"] = COST_WEIGHT
        self.selector = Selector.in_memory(settings, seed, clock=lambda: self.now)

    def pick(self, session: int, arms: list[str], category: str) -> str:
        self.now = START + session * SECONDS_APART
        if len(arms) > self.known:
            self.selector.add_arms(arms[self.known :])
            self.known = len(arms)
        return self.selector.select({"category": category}, id=f"s{session}").arm

    def learn(self, session: int, arm: str, grade: float, cost: float | None) -> None:
        if self.weighs_costs:
            self.selector.reward(f"s{session}", grade, cost=cost)
        else:
            self.selector.reward(f"s{session}", unit_grade(grade, cost))


class RiverPlayer:
    """One of River's policies that keep a mean for each arm. They take no context."""

    def __init__(self, world: World, seed: int, policy: str, **options: float) -> None:
        from river import bandit

        self.policy = getattr(bandit, policy)(seed=seed, **options)

    def pick(self, session: int, arms: list[str], category: str) -> str:
        return str(self.policy.pull(arms))

    def learn(self, session: int, arm: str, grade: float, cost: float | None) -> None:
        self.policy.update(arm, net_grade(grade, cost))


def features(world: World, arm: str, category: str) -> list[str]:
    """What a regression is told of a pick. It gets arm × category only where regret is counted by category."""
    harness, _, model = arm.partition(":")
    names = [f"harness={harness}", f"model={model}", f"arm={arm}", f"category={category}"]
    return [*names, f"arm={arm},category={category}"] if world.best_varies_by_category else names


def feature_numbers(world: World) -> dict[tuple[str, str], list[int]]:
    """The features of each arm in each category, numbered from 0."""
    numbers: dict[str, int] = {}
    return {
        (arm, category): [numbers.setdefault(name, len(numbers)) for name in features(world, arm, category)]
        for category in sorted(set(world.categories))
        for arm in world.arms
    }


class VowpalWabbitPlayer:
    """Vowpal Wabbit's contextual bandit, exploring by SquareCB with its own defaults."""

    def __init__(self, world: World, seed: int) -> None:
        from vowpalwabbit import Workspace

        self.workspace = Workspace(f"--cb_explore_adf --squarecb --quiet --random_seed {seed}")
        self.rng = Random(seed)
        self.lines = {
            key: "| " + " ".join(f"f{number}" for number in numbers) for key, numbers in feature_numbers(world).items()
        }
        self.pending: dict[int, tuple[list[str], int, float]] = {}

    def pick(self, session: int, arms: list[str], category: str) -> str:
        actions = [self.lines[arm, category] for arm in arms]
        chances = self.workspace.predict(actions)
        [chosen] = self.rng.choices(range(len(arms)), chances)
        self.pending[session] = (actions, chosen, chances[chosen])
        return arms[chosen]

    def learn(self, session: int, arm: str, grade: float, cost: float | None) -> None:
        actions, chosen, chance = self.pending.pop(session)
        actions[chosen] = f"0:{-net_grade(grade, cost)}:{chance} {actions[chosen]}"  # it minimises a loss
        self.workspace.learn(actions)


class BayesianBanditsPlayer:
    """Thompson sampling from one Bayesian linear regression over all arms. It is told the variance of the grades."""

    EFFECT_SPREAD = 0.1  # of each feature's prior
    USUAL_GRADE = 0.5  # taken off each grade, since the regression has no intercept

    def __init__(self, world: World, seed: int) -> None:
        from bayesianbandits import NormalRegressor

        variance = max(float(world.grades.var(axis=0).mean()), 1e-3)
        self.model = NormalRegressor(alpha=self.EFFECT_SPREAD**-2, beta=1 / variance, random_state=seed)
        numbers = feature_numbers(world)
        one_hot = np.eye(1 + max(max(each) for each in numbers.values()))
        self.designs = {
            category: np.array([one_hot[numbers[arm, category]].sum(axis=0) for arm in world.arms])
            for category in set(world.categories)
        }
        self.pending: dict[int, tuple[str, int]] = {}

    def pick(self, session: int, arms: list[str], category: str) -> str:
        chosen = int(np.argmax(self.model.sample(self.designs[category][: len(arms)])))
        self.pending[session] = (category, chosen)
        return arms[chosen]

    def learn(self, session: int, arm: str, grade: float, cost: float | None) -> None:
        category, chosen = self.pending.pop(session)
        target = np.array([net_grade(grade, cost) - self.USUAL_GRADE])
        self.model.partial_fit(self.designs[category][chosen : chosen + 1], target)


class Entry(NamedTuple):
    package: str
    make: Callable[[World, int], Player]


PLAYERS = {
    DEFAULT: Entry("selector", SelectorPlayer),
    THOMPSON: Entry("selector", partial(SelectorPlayer, policy="thompson")),
    **{
        f"River UCB {delta}": Entry("river", partial(RiverPlayer, policy="UCB", delta=delta))
        for delta in (0.025, 0.05, 0.1, 0.15, 0.25, 0.5)
    },
    **{
        f"River ε-greedy {epsilon}": Entry("river", partial(RiverPlayer, policy="EpsilonGreedy", epsilon=epsilon))
        for epsilon in (0.05, 0.1)
    },
    "Vowpal Wabbit SquareCB": Entry("vowpalwabbit", VowpalWabbitPlayer),
    "bayesianbandits linear": Entry("bayesianbandits", BayesianBanditsPlayer),
}


def missing_packages() -> dict[str, str]:
    """The players' packages that cannot be imported, each with the reason."""
    reasons = {}
    for package in dict.fromkeys(entry.package for entry in PLAYERS.values()):
        try:
            import_module(package)
        except ImportError as error:
            reasons[package] = str(error)
    return reasons
