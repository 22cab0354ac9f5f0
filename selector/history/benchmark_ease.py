"""Combines several benchmarks into one score for each name, so that skipping a hard benchmark is no advantage.

A score is modelled as the name's level plus the benchmark's ease, and a cost as their product. A missing result is
filled in from the least-squares fit. A name that ran every benchmark thus gets its plain mean.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from selector.config.published import Score

Cell = tuple[str, str]  # a name and a benchmark
Floats = NDArray[np.float64]

_MAX_SWEEPS = 2000
_TOLERANCE = 1e-9


class _Layout(NamedTuple):
    """The distinct names, and the number of each cell's name and benchmark."""

    names: list[str]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]


def net_of_ease(scores: Mapping[Cell, Score]) -> dict[str, Score]:
    """Return each name's mean score and cost over all the benchmarks, including those it did not run.

    >>> net = net_of_ease({("a", "easy"): Score(0.8), ("a", "hard"): Score(0.4), ("b", "easy"): Score(0.7)})
    >>> round(net["a"].score, 4), round(net["b"].score, 4)
    (0.6, 0.5)
    """
    means = _mean_scores({cell: each.score for cell, each in scores.items()})
    free = {name: 0.0 for (name, _), each in scores.items() if each.cost == 0}
    costs = free | _mean_costs({cell: each.cost for cell, each in scores.items() if each.cost})
    return {name: Score(min(max(mean, 0.0), 1.0), costs.get(name)) for name, mean in means.items()}


def are_linked(scores: Mapping[Cell, Score]) -> bool:
    """Whether a chain of shared names leads from any benchmark to any other, so that their ease can be compared."""
    names, rows, columns = _layout(scores)
    size = len(names) + int(columns.max()) + 1
    graph = coo_array((np.ones(len(rows)), (rows, columns + len(names))), shape=(size, size))
    return bool(connected_components(graph, directed=False)[0] == 1)


def _mean_scores(scores: Mapping[Cell, float]) -> dict[str, float]:
    layout = _layout(scores)
    levels, ease = _fit(layout, np.array(list(scores.values())))
    return dict(zip(layout.names, (levels + ease.mean()).tolist(), strict=True))


def _mean_costs(costs: Mapping[Cell, float]) -> dict[str, float]:
    if not costs:
        return {}
    layout, dollars = _layout(costs), np.array(list(costs.values()))
    levels, factors = map(np.exp, _fit(layout, np.log(dollars)))
    missing = factors.sum() - np.bincount(layout.rows, factors[layout.columns])
    means = (np.bincount(layout.rows, dollars) + levels * missing) / len(factors)
    return dict(zip(layout.names, means.tolist(), strict=True))


def _layout(cells: Mapping[Cell, object]) -> _Layout:
    names: dict[str, int] = {}
    benchmarks: dict[str, int] = {}
    rows = [names.setdefault(name, len(names)) for name, _ in cells]
    columns = [benchmarks.setdefault(benchmark, len(benchmarks)) for _, benchmark in cells]
    return _Layout(list(names), np.array(rows), np.array(columns))


def _fit(layout: _Layout, values: Floats) -> tuple[Floats, Floats]:
    """Return each name's level and each benchmark's ease, by taking the mean residuals of each in turn."""
    names, rows, columns = layout
    levels, per_name, per_benchmark = np.zeros(len(names)), np.bincount(rows), np.bincount(columns)
    for _ in range(_MAX_SWEEPS):
        ease = np.bincount(columns, values - levels[rows]) / per_benchmark
        before, levels = levels, np.bincount(rows, values - ease[columns]) / per_name
        if np.abs(levels - before).max() < _TOLERANCE:
            break
    return levels, ease
