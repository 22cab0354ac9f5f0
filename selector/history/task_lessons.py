"""Measures, in a table of several trials on the same tasks, what one attempt says of another."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from selector.history.ladder_logs import TaskRow, Tasks
from selector.model.measures import CENT
from selector.model.retries import TaskLessons
from selector.policies.base import Floats
from selector.policies.ladders import difficulty

_MIN_TASKS = 10
_MAX_CONTEXTS = 32  # with more, there are too few tasks in each to tell the arms' rates there
_SPREADS = np.linspace(0.0, 7.0, 15)

_Cell = tuple[str, str]  # a context and an arm


@dataclass
class _Covariances:
    """Sums of products of two trials' deviations from their arms' means, for trials of one task."""

    means: dict[_Cell, float]
    variance: float = 0.0
    across: float = 0.0  # of different arms
    within: float = 0.0  # of one arm
    pairs_across: Counter[str] = field(default_factory=Counter)  # by context
    pairs_within: Counter[_Cell] = field(default_factory=Counter)
    tasks_across: int = 0
    tasks_within: int = 0


def lessons_of(tasks: Tasks, passing_grade: float) -> TaskLessons | None:
    """Return None unless enough tasks have more than one row."""
    contexts = set[str]()
    for trials in tasks():
        if len(contexts) <= _MAX_CONTEXTS:
            contexts.add(trials[0].context)
    by_context = len(contexts) <= _MAX_CONTEXTS
    passes = _covariances(tasks, by_context, lambda trial: float(trial.grade >= passing_grade))
    if (count := max(passes.tasks_across, passes.tasks_within)) < _MIN_TASKS:
        return None
    spread = _spread(passes) if passes.tasks_across >= _MIN_TASKS and passes.variance else None
    costs = _covariances(tasks, by_context, lambda trial: math.log(trial.cost + CENT) if trial.cost else None)
    has_costs = costs.tasks_across >= _MIN_TASKS and costs.variance > 1e-9
    return TaskLessons(
        count,
        hardness=None if spread is None else round(difficulty.hardness_of(spread), 4),
        repeat=_repeat(passes, difficulty.USUAL_SPREAD if spread is None else spread),
        cost_slope=_share(costs.across / costs.pairs_across.total() / costs.variance) if has_costs else None,
    )


def _covariances(tasks: Tasks, by_context: bool, value_of: Callable[[TaskRow], float | None]) -> _Covariances:
    def values_by_cell(trials: list[TaskRow]) -> dict[_Cell, list[float]]:
        cells, context = defaultdict[_Cell, list[float]](list), trials[0].context * by_context
        for trial in trials:
            if (value := value_of(trial)) is not None:
                cells[context, trial.arm].append(value)
        return cells

    counts, totals = Counter[_Cell](), defaultdict[_Cell, float](float)
    for cell, values in (item for trials in tasks() for item in values_by_cell(trials).items()):
        counts[cell] += len(values)
        totals[cell] += sum(values)
    sums = _Covariances({cell: totals[cell] / count for cell, count in counts.items()})
    for cells in filter(None, map(values_by_cell, tasks())):
        deviations = {cell: [value - sums.means[cell] for value in values] for cell, values in cells.items()}
        squares = sum(each**2 for several in deviations.values() for each in several)
        by_arm, sizes = [sum(several) for several in deviations.values()], list(map(len, cells.values()))
        sums.variance += squares / counts.total()
        sums.across += sum(by_arm) ** 2 - sum(each**2 for each in by_arm)
        sums.within += sum(each**2 for each in by_arm) - squares
        sums.pairs_across[next(iter(cells))[0]] += sum(sizes) ** 2 - sum(size**2 for size in sizes)
        sums.pairs_within.update({cell: size * (size - 1) for cell, size in zip(cells, sizes, strict=True) if size > 1})
        sums.tasks_across, sums.tasks_within = (
            sums.tasks_across + (len(sizes) > 1),
            sums.tasks_within + (max(sizes) > 1),
        )
    return sums


def _spread(passes: _Covariances) -> float:
    """Return the spread of difficulty under which arms with these rates would agree as often as they did."""
    expected = np.zeros(len(_SPREADS))
    for context, pairs in passes.pairs_across.items():
        rates = np.array([mean for (where, _), mean in passes.means.items() if where == context])
        expected += [pairs * _variances(difficulty.curves(rates, each).mean(axis=0)) for each in _SPREADS.tolist()]
    return float(np.interp(passes.across, expected, _SPREADS))


def _repeat(passes: _Covariances, spread: float) -> float | None:
    """Return how often a failure was followed by a pass, as a share of what difficulty alone would allow."""
    if passes.tasks_within < _MIN_TASKS:
        return None
    rates, pairs = np.array([(passes.means[cell], count) for cell, count in passes.pairs_within.items()]).T
    most = float(pairs.dot(rates * (1 - rates)))
    expected = most - float(pairs.dot(_variances(difficulty.curves(rates, spread))))
    return _share((most - passes.within) / expected) if expected > 1e-9 else None


def _variances(curves: Floats) -> Floats:
    result: Floats = (curves**2).dot(difficulty.PRIOR) - curves.dot(difficulty.PRIOR) ** 2
    return result


def _share(value: float) -> float:
    return round(min(max(value, 0.0), 1.0), 4)
