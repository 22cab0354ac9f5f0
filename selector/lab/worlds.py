"""Define the environments to simulate: Bernoulli arms, per-task outcomes, or a model fitted to a history."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from random import Random
from statistics import fmean, pvariance
from typing import NamedTuple, Protocol

import numpy as np

from selector.base.errors import Refused
from selector.base.names import Context
from selector.base.validation import MAX_ARMS
from selector.lab.logs import Log
from selector.lab.player import NO_CONTEXT

_MIN_SEGMENT = 15
_BORROWED = 2  # grades from the whole log added to each segment, so that one lucky grade cannot make a perfect arm


class Round(NamedTuple):
    """One round: for each arm that exists so far, its possible grades in ascending order and its true mean."""

    context: Context
    grades: Sequence[Sequence[float]]
    means: Sequence[float]
    retired: tuple[int, ...] = ()


class World(Protocol):
    arms: list[str]

    def rounds(self, count: int, rng: Random) -> Iterator[Round]: ...


class BernoulliArms:
    """Bernoulli arms with fixed pass rates."""

    def __init__(self, means: Sequence[float]) -> None:
        if not 1 <= len(means) <= MAX_ARMS or not all(0 <= mean <= 1 for mean in means):
            raise Refused(f"give 1 to {MAX_ARMS:,} means, each from 0 to 1, as in --means 0.7,0.6,0.5")
        self.arms, self.means = [f"arm{n}" for n in range(1, len(means) + 1)], list(means)

    def rounds(self, count: int, rng: Random) -> Iterator[Round]:
        for _ in range(count):
            draw = rng.random()
            yield Round(NO_CONTEXT, [(float(draw < mean),) for mean in self.means], self.means)


class Tasks:
    """Per-task outcomes. Each round draws a task, and the chosen arm gets one of its logged grades for that task."""

    def __init__(self, log: Log) -> None:
        cells: dict[str | None, list[list[float]]] = {}
        contexts: dict[str | None, Context] = {}
        for arm, reward, task, context in zip(log.picks, log.rewards, log.tasks, log.contexts, strict=True):
            (cells.get(task) or cells.setdefault(task, [[] for _ in log.arms]))[arm].append(reward)
            contexts[task] = context if task else NO_CONTEXT
        shared = {task: [sorted(trials) for trials in cell] for task, cell in cells.items() if all(cell)}
        if not shared:
            raise Refused("no task of the table was tried by every arm; keep only the arms that share their tasks")
        self.arms, self.left_out = log.arms, len(cells) - len(shared)
        # Averaged per task first, because tasks differ in their number of trials.
        self.means = [fmean(fmean(cell[arm]) for cell in shared.values()) for arm in range(len(log.arms))]
        self._tasks = [Round(contexts[task], cell, list(map(fmean, cell))) for task, cell in shared.items()]

    def rounds(self, count: int, rng: Random) -> Iterator[Round]:
        return (rng.choice(self._tasks) for _ in range(count))


class FittedHistory:
    """A model fitted to a history.

    Arms arrive and retire when they did in the log, and their means shift at the change points in their grades. Each
    seed reweights the grades (a Bayesian bootstrap), so a result that depends on a few grades shows up as noise.
    """

    def __init__(self, log: Log) -> None:
        order = list(dict.fromkeys(log.picks))
        places: dict[int, list[int]] = {arm: [] for arm in order}
        for place, arm in enumerate(log.picks):
            places[arm].append(place)
        self.arms, self._log = [log.arms[arm] for arm in order], log
        self._segments = sorted(
            (places[arm][start], rank, log.by_arm[arm][start:end])
            for rank, arm in enumerate(order)
            for start, end in pairwise([0, *change_points(log.by_arm[arm]), len(places[arm])])
        )
        self._retirements = sorted(
            (places[arm][-1], rank) for rank, arm in enumerate(order) if log.arms[arm] in log.retired
        )
        self.changes = len(self._segments) - len(order)
        self.means = [fmean(log.by_arm[arm]) for arm in order]

    def rounds(self, count: int, rng: Random) -> Iterator[Round]:
        grades: list[Sequence[float]] = []
        means: list[float] = []
        upcoming, retiring = self._segments[::-1], self._retirements[::-1]
        retired: tuple[int, ...] = ()
        for now in range(count):
            while upcoming and upcoming[-1][0] * count <= now * len(self._log):
                _, arm, seen = upcoming.pop()
                drawn = _reweighted([*seen, *rng.choices(self._log.rewards, k=_BORROWED)], rng)
                grades[arm : arm + 1], means[arm : arm + 1] = [drawn], [fmean(drawn)]
            while retiring and retiring[-1][0] * count < now * len(self._log) and len(retired) + 1 < len(means):
                retired += (retiring.pop()[1],)
            yield Round(NO_CONTEXT, grades, means, retired)


def _reweighted(grades: list[float], rng: Random, size: int = 1000) -> list[float]:
    """Return evenly spaced quantiles of the grades under random weights."""
    grades.sort()
    ends = list(accumulate(rng.expovariate(1) for _ in grades))
    return [grades[bisect_right(ends, (n + 0.5) / size * ends[-1])] for n in range(size)]


def change_points(grades: Sequence[float]) -> list[int]:
    """Find change points by binary segmentation. About one stationary series in fifty gives a false positive."""
    size = len(grades)
    if size < 2 * _MIN_SEGMENT:
        return []
    before = np.arange(_MIN_SEGMENT, size - _MIN_SEGMENT + 1)
    excess = np.cumsum(np.subtract(grades, fmean(grades)))[before - 1]
    gains = excess**2 * size / (before * (size - before)) / max(pvariance(grades), 1e-4)
    if gains.max() < 8 + math.log(size):
        return []
    split = int(before[gains.argmax()])
    return [*change_points(grades[:split]), split, *(split + later for later in change_points(grades[split:]))]
