"""The random-effects model: an arm's mean is a sum of harness, model, trend and arm-specific effects."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from selector.base.names import split_arm
from selector.model.calibration import Calibration
from selector.model.state import State
from selector.policies.base import Floats

# The prior standard deviations of the effects, relative to the square root of `scale`.
HARNESS, MODEL, ARM, TREND = 0.09, 0.33, 0.16, 0.23
_MIN_SCALE = 0.15  # even if grades barely vary, a new arm may be quite different
_OVERALL = (0.5, 0.09)  # the mean and variance of the level that all arms share
TRENDS = 3  # by the arm's arrival, its model's arrival, and its cost
FIXED = 1 + TRENDS


@dataclass(frozen=True, eq=False)
class Layout:
    """Which effects have columns. A harness or model gets one once two arms share it.

    Until then its effect is part of the arm's own, and `lone_harness` or `lone_model` is 1 for that arm.
    """

    harnesses: int
    models: int
    lone_harness: Floats
    lone_model: Floats


class DesignMatrix(NamedTuple):
    columns: Floats
    layout: Layout


class Fit(NamedTuple):
    effects: Floats
    covariance: Floats
    borrowed: Floats  # each arm's mean as predicted by the shared effects alone
    borrowed_variance: Floats
    own_variance: Floats
    means: Floats
    variances: Floats
    shrinkage: Floats  # the weight of `borrowed`, as opposed to the arm's own mean grade


def scale(noise: float) -> float:
    """Return the variance that the prior variances are relative to."""
    return max(noise, _MIN_SCALE**2)


def uncalibrated() -> Calibration:
    noise = 0.2
    return Calibration(0.5, noise, 4 * noise, HARNESS**2 * noise, MODEL**2 * noise, ARM**2 * noise)


def design_of(state: State, log_costs: Floats | None) -> DesignMatrix:
    names = tuple(state.arms)
    offered = len(state.arrivals)
    design = _design(names, tuple([state.arrivals.get(name, offered) for name in names]), min(offered + 1, len(names)))
    if log_costs is None:
        return design
    columns = design.columns.copy()
    columns[:, FIXED - 1] = log_costs
    return design._replace(columns=columns)


@lru_cache(maxsize=8)
def _design(names: tuple[str, ...], ranks: tuple[int, ...], arrived: int) -> DesignMatrix:
    harnesses, models = zip(*map(split_arm, names), strict=True)
    first: dict[str, int] = {}
    for name, model, rank in zip(names, models, ranks, strict=True):
        first[model or name] = min(rank, first.get(model or name, rank))
    by_model = [first[model or name] for name, model in zip(names, models, strict=True)]
    fixed = [
        np.ones(len(names)),
        *(np.array(order) / arrived - 0.5 for order in (ranks, by_model)),
        np.zeros(len(names)),
    ]
    by_harness, by_shared_model = _indicator_columns(harnesses), _indicator_columns(models)
    columns = np.column_stack([*fixed, by_harness, by_shared_model])
    lone = 1 - by_harness.sum(axis=1), 1 - by_shared_model.sum(axis=1)
    return DesignMatrix(columns, Layout(by_harness.shape[1], by_shared_model.shape[1], *lone))


def _indicator_columns(labels: tuple[str | None, ...]) -> Floats:
    shared = sorted(label for label, count in Counter(labels).items() if label and count > 1)
    columns, number = np.zeros((len(labels), len(shared))), {label: n for n, label in enumerate(shared)}
    for row, label in enumerate(labels):
        if label in number:
            columns[row, number[label]] = 1
    return columns


@lru_cache(maxsize=4)
def _priors(layout: Layout, harness: float, model: float, arm: float, noise: float) -> tuple[Floats, Floats]:
    """Return each arm's own prior variance, and the prior precision matrix of the shared effects."""
    shared = [_OVERALL[1], *[TREND**2 * scale(noise)] * TRENDS, *[harness] * layout.harnesses, *[model] * layout.models]
    return arm + harness * layout.lone_harness + model * layout.lone_model, np.diag(1 / np.array(shared))


def fit(design: DesignMatrix, calibration: Calibration, precisions: Floats, levels: Floats) -> Fit:
    """Return the Gaussian posterior, given each arm's own mean grade (`levels`) and the precision of that mean.

    On arrays this small, `dot` takes half the time of `@`.
    """
    columns = design.columns
    own, prior = _priors(design.layout, calibration.harness, calibration.model, calibration.arm, calibration.noise)
    shrinkage = np.reciprocal(1.0 + own * precisions)
    weighted = columns.T * (precisions * shrinkage)
    information, pull = weighted.dot(columns) + prior, weighted.dot(levels)
    pull[0] += _OVERALL[0] / _OVERALL[1]
    covariance = np.linalg.inv(information).astype(np.float64, copy=False)
    effects = covariance.dot(pull)
    borrowed, borrowed_variance = columns.dot(effects), np.vecdot(columns.dot(covariance), columns)
    return _shrunk_fit(effects, covariance, borrowed, borrowed_variance, own, shrinkage, levels)


def refit(old: Fit, design: DesignMatrix, row: int, was: tuple[float, float], precision: float, levels: Floats) -> Fit:
    """Update a fit after one arm has changed (Sherman-Morrison). `was` is that arm's earlier precision and level."""
    shrinkage, columns = old.shrinkage.copy(), design.columns
    before = was[0] * shrinkage.item(row)
    shrinkage[row] = row_shrinkage = 1 / (1 + old.own_variance.item(row) * precision)
    added = precision * row_shrinkage - before
    pull = precision * row_shrinkage * levels.item(row) - before * was[1]
    direction = old.covariance.dot(columns[row])
    reach = columns.dot(direction)
    damping = 1 / (1 + added * reach.item(row))
    step, shrink = damping * (pull - added * old.borrowed.item(row)), damping * added
    effects, borrowed = old.effects + step * direction, old.borrowed + step * reach
    covariance = old.covariance - np.multiply.outer(shrink * direction, direction)
    borrowed_variance = old.borrowed_variance - shrink * reach * reach
    return _shrunk_fit(effects, covariance, borrowed, borrowed_variance, old.own_variance, shrinkage, levels)


def _shrunk_fit(
    effects: Floats,
    covariance: Floats,
    borrowed: Floats,
    borrowed_variance: Floats,
    own: Floats,
    shrinkage: Floats,
    levels: Floats,
) -> Fit:
    means = levels + shrinkage * (borrowed - levels)
    return Fit(
        effects,
        covariance,
        borrowed,
        borrowed_variance,
        own,
        means,
        shrinkage * (own + shrinkage * borrowed_variance),
        shrinkage,
    )
