"""Fitting what all arms share: the noise, the spreads of the effects, and the contexts' ease. Empirical Bayes."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from selector.base.names import facets_of
from selector.model.calibration import LEAST_NOISE, Calibration
from selector.model.state import State
from selector.policies.base import Floats
from selector.policies.costs import cost_beliefs
from selector.policies.pooled import effects
from selector.policies.pooled.effects import FIXED, DesignMatrix, Fit

Indices = NDArray[np.intp]

_SWEEPS = 5
_CONVICTION = 15.0  # how many effects' worth the prior spreads count for
_CONTEXT, _CONTEXT_CONVICTION = 0.3, 2.0
_MOST_VALUES = 128  # of one key; the rarer ones count as usual
_LEAST_INTERACTION = 0.04
_INTERACTIONS = np.array([0.1, 0.15, 0.225, 0.34, 0.5, 0.76])
_INTERACTION_BAR = 2.0  # nats by which a larger spread must beat none


class _Cells(NamedTuple):
    """One row for each arm in each whole context."""

    arm: Indices
    weight: Floats
    total: Floats
    keys: dict[str, tuple[list[str], Indices]]  # the values of each key, and each row's: len(values) for none


def calibrate(state: State) -> Calibration:
    """A function of the evidence alone, so that it follows decay, resets and amendments."""
    cells, count = _cells(state), len(state.arms)
    weight, total, squares = np.array([arm.sums() for arm in state.arms.values()]).T
    calibration = structs.replace(effects.uncalibrated(), mean=float((total.sum() + 0.5) / (weight.sum() + 1)))
    coin = structs.replace(calibration, dispersion=1.0)
    coin_flips = np.array(list(map(coin.noise_of, weight, total)))
    costs = cost_beliefs(state)
    design = effects.design_of(state, costs.log_costs if costs else None)
    ease = {key: np.zeros(len(values) + 1) for key, (values, _) in cells.keys.items()}
    spreads = dict.fromkeys(ease, _CONTEXT**2 * calibration.noise)
    interactions = dict.fromkeys(ease, 0.0)
    for sweep in range(_SWEEPS):
        offset = sum((ease[key][rows] for key, (_, rows) in cells.keys.items()), np.zeros(len(cells.arm)))
        levels = (total - np.bincount(cells.arm, cells.weight * offset, count)) / np.maximum(weight, 1e-12)
        explained = np.bincount(cells.arm, offset * (2 * cells.total - cells.weight * offset), count)
        calibration = _with_noise(calibration, weight, squares - explained - weight * levels**2, coin_flips)
        if sweep == 0:
            calibration = _with_prior_spreads(calibration)
        noise = calibration.dispersion * coin_flips + LEAST_NOISE
        fit = effects.fit(design, calibration, weight / noise, levels)
        calibration = _with_spreads(calibration, design, fit, weight / noise, levels)
        residual = cells.total - cells.weight * (fit.means[cells.arm] + offset)
        for key, (_, rows) in cells.keys.items():
            residual += cells.weight * ease[key][rows]
            seen, sums = (_table(cells.arm, rows, amount, count, len(ease[key])) for amount in (cells.weight, residual))
            precision, means = (seen / noise[:, None])[:, :-1], (sums / np.maximum(seen, 1e-12))[:, :-1]
            ease[key][:-1], spreads[key] = _ease(precision, means, interactions[key], spreads[key], calibration.noise)
            if sweep in (1, _SWEEPS - 1):
                interactions[key] = _interaction(precision, means - ease[key][:-1], effects.scale(calibration.noise))
            residual -= cells.weight * ease[key][rows]
    named = {value: round(float(e), 6) for key in ease for value, e in zip(cells.keys[key][0], ease[key], strict=False)}
    return structs.replace(calibration, effects=named, interactions=interactions)


def _cells(state: State) -> _Cells:
    rows = [(number, key, arm.context(key)) for number, arm in enumerate(state.arms.values()) for key in arm.contexts]
    weights: dict[str, dict[str, float]] = {}
    facets = [_by_key(key) for _, key, _ in rows]
    for (_, _, cell), by_key in zip(rows, facets, strict=True):
        for key, facet in by_key.items():
            seen = weights.setdefault(key, {})
            seen[facet] = seen.get(facet, 0.0) + cell.weight
    keys = {}
    for key, seen in sorted(weights.items()):
        values = sorted(seen, key=lambda facet: (-round(seen[facet], 9), facet))[:_MOST_VALUES]
        number = {facet: n for n, facet in enumerate(values)}
        if len(values) > 1:
            keys[key] = values, np.array([number.get(by_key.get(key, ""), len(values)) for by_key in facets])
    arms = np.array([number for number, _, _ in rows], dtype=np.intp)
    return _Cells(arms, np.array([c.weight for *_, c in rows]), np.array([c.successes for *_, c in rows]), keys)


@lru_cache(maxsize=1024)
def _by_key(context: str) -> Mapping[str, str]:
    return {facet.partition("=")[0]: facet for facet in facets_of(context)}


def _table(arms: Indices, values: Indices, amounts: Floats, height: int, width: int) -> Floats:
    return np.bincount(arms * width + values, amounts, height * width).astype(float).reshape(height, width)


def _with_noise(calibration: Calibration, weight: Floats, scatter: Floats, coin_flips: Floats) -> Calibration:
    """One made-up grade, nearly as noisy as a coin flip, stands in until there are real ones."""
    freedom = np.maximum(weight - 1, 0)
    total = 0.2 + float(np.maximum(scatter, 0)[freedom > 0].sum())
    dispersion = min(total / (0.25 + float(freedom @ coin_flips)), 1.0)
    return structs.replace(calibration, noise=total / (1 + float(freedom.sum())), dispersion=dispersion)


def _with_prior_spreads(calibration: Calibration) -> Calibration:
    unit = effects.scale(calibration.noise)
    harness, model, arm = (spread**2 * unit for spread in (effects.HARNESS, effects.MODEL, effects.ARM))
    return structs.replace(calibration, harness=harness, model=model, arm=arm)


def _with_spreads(
    calibration: Calibration, design: DesignMatrix, fit: Fit, precisions: Floats, levels: Floats
) -> Calibration:
    """MacKay's update: each spread is its effects' sum of squares, over the number that the data determine."""
    weight = precisions / (1 + fit.own_variance * precisions)
    pull, determined = (weight * (levels - fit.borrowed)) ** 2, weight * (1 - weight * fit.borrowed_variance)
    prior, doubt, split = _with_prior_spreads(calibration), fit.covariance.diagonal(), FIXED + design.layout.harnesses

    def updated(spread: float, usual: float, shared: slice, lone: Floats) -> float:
        squares = (fit.effects[shared] ** 2).sum() + spread**2 * (lone @ pull)
        count = (1 - doubt[shared] / spread).sum() + spread * (lone @ determined)
        return float((_CONVICTION * usual + squares) / (_CONVICTION + count))

    return structs.replace(
        calibration,
        harness=updated(calibration.harness, prior.harness, slice(FIXED, split), design.layout.lone_harness),
        model=updated(calibration.model, prior.model, slice(split, None), design.layout.lone_model),
        arm=updated(calibration.arm, prior.arm, slice(0), np.ones(len(levels))),
    )


def _ease(precision: Floats, means: Floats, interaction: float, spread: float, noise: float) -> tuple[Floats, float]:
    """One key's effects, centred on the usual mix of its values, and their new spread. Tables are arm by value."""
    weight = precision / (1 + interaction * precision)
    known = weight.sum(axis=0)
    ease = (weight * means).sum(axis=0) / (known + 1 / spread)
    determined = (known / (known + 1 / spread)).sum()
    usual = _CONTEXT_CONVICTION * _CONTEXT**2 * effects.scale(noise)
    spread = float((usual + ease @ ease) / (_CONTEXT_CONVICTION + determined))
    traffic = precision.sum(axis=0)
    return ease - ease @ traffic / max(traffic.sum(), 1e-12), spread


def _interaction(precision: Floats, residuals: Floats, unit: float) -> float:
    """How far arms differ from their usual selves under this key. It stays small until the data insist."""
    seen = precision.sum(axis=1) > 1e-6
    precision, residuals = precision[seen], residuals[seen]
    spreads = np.concatenate(([0.0], _INTERACTIONS**2 * unit))
    widening = 1 + spreads[:, None, None] * precision
    weight = precision / widening
    known, pull = weight.sum(axis=2), (weight * residuals).sum(axis=2)
    misfit = (weight * residuals**2 + np.log(widening)).sum(axis=2) - pull**2 / known + np.log(known)
    likelihood = -0.5 * misfit.sum(axis=1)
    best = int(likelihood.argmax())
    return float(spreads[best]) if likelihood[best] > likelihood[0] + _INTERACTION_BAR else _LEAST_INTERACTION**2 * unit
