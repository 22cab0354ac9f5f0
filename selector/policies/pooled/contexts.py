"""Fits how much easier each context is for all arms, and how far the arms differ by context."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selector.base.names import facets_of, key_of, most_common
from selector.model.calibration import Calibration
from selector.model.state import State
from selector.policies.base import Floats
from selector.policies.pooled import priors

Indices = NDArray[np.intp]

_MAX_VALUES = 128  # values fitted per context key; rarer values get no effect
_MIN_WEIGHT = 2.0  # and nor do those with less evidence, such as the values of a task's id
_EFFECT_DEVIATION, _EFFECT_PRIOR_WEIGHT = 0.3, 2.0  # the prior for context effects, and its weight
# The standard deviations of the arm-by-context interaction that are weighed against each other, in grades.
_INTERACTIONS = np.array([0.0, 0.03, 0.06, 0.1, 0.15, 0.22])
_INTERACTION_SCALE = 0.3  # of their exponential prior
_MAX_HANDICAP = 12  # nats in favour of no interaction: one for each arm beyond three, up to this


class Cells(NamedTuple):
    """The evidence as a table, with one row for each combination of arm and full context."""

    arm: Indices
    weight: Floats
    total: Floats
    squared_weight: Floats  # the sum of the squares of the grades' weights
    traffic: Floats  # the weight of first attempts, since retries come mostly from the hard contexts
    # For each key: its values, and each row's index into them, or len(values) if it has none.
    keys: dict[str, tuple[list[str], Indices]]


class KeyFit(NamedTuple):
    effects: Floats  # by value, centred on the usual mix, with a last 0 for rows that have no value
    variance: float  # of those effects
    interaction: float  # the posterior mean of the interaction's variance
    shares: Floats  # by value
    interactions: Floats  # each row's estimated interaction


def cells_of(state: State, hardness: float) -> Cells:
    rows = [(number, key, arm.context(key)) for number, arm in enumerate(state.arms.values()) for key in arm.contexts]
    weights: dict[str, dict[str, float]] = {}
    facets = [_facets_by_key(key) for _, key, _ in rows]
    for (_, _, cell), by_key in zip(rows, facets, strict=True):
        for key, facet in by_key.items() if cell.weight > 1e-9 else ():
            seen = weights.setdefault(key, {})
            seen[facet] = seen.get(facet, 0.0) + cell.weight
    keys = {}
    for key, seen in sorted(weights.items()):
        values = [facet for facet in most_common(seen, _MAX_VALUES) if seen[facet] > _MIN_WEIGHT]
        number = {facet: n for n, facet in enumerate(values)}
        if len(values) > 1:
            keys[key] = values, np.array([number.get(by_key.get(key, ""), len(values)) for by_key in facets])
    arms = np.array([number for number, _, _ in rows], dtype=np.intp)
    weight, total, faded = np.array([(c.weight, c.successes, c.faded) for *_, c in rows]).reshape(-1, 3).T
    cells = Cells(arms, weight, total, np.maximum(weight - faded, 0.0), weight, keys)
    return (
        _with_retries_restated(state, cells, hardness)
        if any(arm.retries.grades for arm in state.arms.values())
        else cells
    )


def _with_retries_restated(state: State, cells: Cells, hardness: float) -> Cells:
    figures = [
        (*arm.retries.correction(key, hardness, arm.clock), arm.retries.sums(key, arm.clock)[0])
        for arm in state.arms.values()
        for key in arm.contexts
    ]
    more_weight, more_total, retries = np.array(figures).reshape(-1, 3).T
    return cells._replace(
        weight=cells.weight + more_weight,
        total=cells.total + more_total,
        squared_weight=cells.squared_weight * (1 + more_weight / np.maximum(cells.weight, 1e-300)),
        traffic=np.maximum(cells.weight - retries, 1e-3 * cells.weight),
    )


@lru_cache(maxsize=1024)
def _facets_by_key(context: str) -> Mapping[str, str]:
    return {key_of(facet): facet for facet in facets_of(context)}


def offsets(cells: Cells, fits: Mapping[str, KeyFit]) -> Floats:
    """Return what the keys' effects add to each row's grades."""
    return sum((fit.effects[cells.keys[key][1]] for key, fit in fits.items()), np.zeros(len(cells.arm)))


def fit_keys(
    cells: Cells, calibration: Calibration, noise: Floats, arms: int, earlier: Mapping[str, KeyFit]
) -> dict[str, KeyFit]:
    """Fit each key in turn to what the others leave. `noise` is by arm, and `arms` counts those on offer.

    The key by which arms differed most goes first, and the rest are fitted net of its interactions too. Otherwise a
    repository and its language would both be credited with one difference.
    """
    fits, explained = dict(earlier), None
    for key in sorted(cells.keys, key=lambda key: -earlier[key].interaction if earlier else 0.0):
        variance = fits.pop(key).variance if key in fits else _usual_variance(calibration)
        net = offsets(cells, fits) + (0.0 if explained is None else explained)
        fits[key] = _fit_key(cells, key, cells.total - cells.weight * net, calibration, noise, arms, variance)
        if earlier and explained is None:
            explained = fits[key].interactions
    return fits


def _usual_variance(calibration: Calibration) -> float:
    return (_EFFECT_DEVIATION * priors.scale(calibration.noise)) ** 2


def _fit_key(
    cells: Cells, key: str, totals: Floats, calibration: Calibration, noise: Floats, arms: int, variance: float
) -> KeyFit:
    """Average over the sizes that the interaction may have, each weighed by how well it predicts the grades."""
    values, rows = cells.keys[key]
    seen, positions = np.unique(cells.arm, return_inverse=True)
    weight, total, squared, firsts = (
        np.bincount(positions * (len(values) + 1) + rows, each, len(seen) * (len(values) + 1)).reshape(len(seen), -1)
        for each in (cells.weight, totals, cells.squared_weight, cells.traffic)
    )
    sizes = np.minimum(weight**2 / np.maximum(squared, 1e-300), calibration.max_sample_ratio * weight)
    precisions, means = (sizes / noise[seen, None])[:, :-1], (total / np.maximum(weight, 1e-300))[:, :-1]
    traffic = firsts[:, :-1].sum(axis=0)
    spread = sum(priors.DEVIATIONS[name] ** 2 for name in ("harness", "model", "arm"))
    likelihoods, effects, levels, determined = _two_way(
        precisions, means - calibration.mean, spread * priors.scale(calibration.noise) ** 2, variance
    )
    scores = likelihoods + _log_prior(arms, traffic / traffic.sum())
    posterior = np.exp(scores - scores.max())
    posterior /= posterior.sum()
    effect, interaction = posterior.dot(effects), float(posterior.dot(_INTERACTIONS**2))
    misfit = means - calibration.mean - effect - posterior.dot(levels)[:, None]
    own = np.pad(misfit * interaction * precisions / (1 + interaction * precisions), ((0, 0), (0, 1)))
    variance = (_EFFECT_PRIOR_WEIGHT * _usual_variance(calibration) + float(effect.dot(effect))) / (
        _EFFECT_PRIOR_WEIGHT + float(posterior.dot(determined))
    )
    centred = np.append(effect - effect.dot(traffic) / traffic.sum(), 0.0)
    return KeyFit(centred, variance, interaction, traffic / firsts.sum(), own[positions, rows])


def _log_prior(arms: int, shares: Floats) -> Floats:
    """Trying every arm in every context is costly if there are many of either, so that takes more evidence."""
    values = 1 / shares.dot(shares)
    prior: Floats = -_INTERACTIONS / _INTERACTION_SCALE
    prior[0] += min(arms - 3, _MAX_HANDICAP) + np.log(values / 2)
    return prior


def _two_way(
    precisions: Floats, means: Floats, arm_variance: float, value_variance: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Solve mean = arm + value + interaction, for each size of interaction. The inputs are by arm and value.

    Returns the log likelihood, the values' effects, the arms' effects, and the effective number of values.
    """
    widening = 1 + _INTERACTIONS[:, None, None] ** 2 * precisions
    weights = precisions / widening
    known, pulls = weights.sum(axis=2) + 1 / arm_variance, (weights * means).sum(axis=2)
    # Eliminating the arms' effects leaves a small system in the values' effects.
    information = -(weights / known[..., None]).transpose(0, 2, 1) @ weights
    diagonal = np.arange(means.shape[1])
    information[:, diagonal, diagonal] += weights.sum(axis=1) + 1 / value_variance
    pull = (weights * (means - (pulls / known)[..., None])).sum(axis=1)
    covariance = np.linalg.inv(information)
    effects = np.vecdot(covariance, pull[:, None, :])
    misfit = (weights * means**2 + np.log(widening)).sum(axis=(1, 2)) + (np.log(known) - pulls**2 / known).sum(axis=1)
    likelihoods = (np.vecdot(effects, pull) - misfit - np.linalg.slogdet(information)[1]) / 2
    levels = (pulls - np.vecdot(weights, effects[:, None, :])) / known
    return likelihoods, effects, levels, len(diagonal) - np.trace(covariance, axis1=1, axis2=2) / value_variance
