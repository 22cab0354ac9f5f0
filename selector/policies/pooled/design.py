"""The design matrix, which says which effects add up to each arm's mean."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from selector.base.model_names import split_effort
from selector.base.names import split_arm
from selector.model.calibration import Calibration
from selector.model.state import State
from selector.policies.base import Floats
from selector.policies.pooled.hints import Hint

# The first columns: the overall level, and trends by the arm's arrival, its model's arrival, its cost and its hint.
OVERALL, ARRIVAL, MODEL_ARRIVAL, COST, HINT = range(5)
FIXED = 5
FACTORS = ("harness", "model", "effort")  # each is the name of its variance in `Calibration`


@dataclass(frozen=True)
class Factor:
    """A harness, model or effort gets a column once two arms share it.

    Until then its effect is part of the arm's own, and `lone` is 1 for that arm.
    """

    columns: slice
    lone: Floats


class DesignMatrix(NamedTuple):
    columns: Floats
    factors: dict[str, Factor]
    hint: Hint | None = None


def design_of(state: State, calibration: Calibration, hint: Hint | None) -> DesignMatrix:
    names, offered = tuple(state.arms), len(state.arrivals)
    design = _design(names, tuple([state.arrivals.get(name, offered) for name in names]), min(offered + 1, len(names)))
    columns = design.columns.copy()
    columns[:, COST] = [calibration.costs.relative.get(name, 0.0) for name in names]
    if hint:
        columns[:, HINT] = hint.abilities
    return DesignMatrix(columns, design.factors, hint)


def labels_of(arm: str) -> tuple[str, str, str | None]:
    """Return the arm's value of each of `FACTORS`. An arm with a plain name is its own harness and model."""
    harness, named = split_arm(arm)
    model, effort = split_effort(named or arm)
    return harness or f":{model}", model if named else f":{model}", effort


@lru_cache(maxsize=8)
def _design(names: tuple[str, ...], ranks: tuple[int, ...], arrived: int) -> DesignMatrix:
    labels = dict(zip(FACTORS, zip(*map(labels_of, names), strict=True), strict=True))
    first: dict[str | None, int] = {}
    for model, rank in zip(labels["model"], ranks, strict=True):
        first[model] = min(rank, first.get(model, rank))
    fixed = np.zeros((len(names), FIXED))
    fixed[:, OVERALL] = 1
    fixed[:, ARRIVAL] = np.array(ranks) / arrived - 0.5
    fixed[:, MODEL_ARRIVAL] = np.array([first[model] for model in labels["model"]]) / arrived - 0.5
    blocks, factors, start = [fixed], {}, FIXED
    for name, values in labels.items():
        blocks.append(block := _indicator_columns(values))
        lone = np.array([value is not None for value in values]) - block.sum(axis=1)
        factors[name] = Factor(slice(start, start := start + block.shape[1]), lone)
    return DesignMatrix(np.hstack(blocks), factors)


def _indicator_columns(labels: tuple[str | None, ...]) -> Floats:
    shared = sorted(label for label, count in Counter(labels).items() if label and count > 1)
    columns, number = np.zeros((len(labels), len(shared))), {label: n for n, label in enumerate(shared)}
    for row, label in enumerate(labels):
        if label in number:
            columns[row, number[label]] = 1
    return columns
