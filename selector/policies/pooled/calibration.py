"""Fits the pooled model's hyperparameters by empirical Bayes: the noise, the variances and the context effects."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from selector.base.names import facets_of
from selector.model.calibration import MIN_NOISE, Calibration
from selector.model.state import State
from selector.policies.base import Floats
from selector.policies.costs import cost_beliefs
from selector.policies.pooled import effects
from selector.policies.pooled.effects import FIXED, DesignMatrix, Fit

Indices = NDArray[np.intp]

_SWEEPS = 5
_PRIOR_WEIGHT = 15.0  # the weight of the prior variances, as a number of observed effects
_CONTEXT_DEVIATION, _CONTEXT_PRIOR_WEIGHT = 0.3, 2.0  # the prior for context effects, and its weight
_MAX_VALUES = 128  # values fitted per context key; rarer values get no effect
_MIN_INTERACTION = 0.04
_INTERACTIONS = np.array([0.1, 0.15, 0.225, 0.34, 0.5, 0.76])
_INTERACTION_THRESHOLD = 2.0  # the log likelihood, in nats, by which an interaction must beat having none


class _Cells(NamedTuple):
    """The evidence as a table, with one row for each combination of arm and full context."""

    arm: Indices
    weight: Floats
    total: Floats
    # For each key: its values, and each row's index into them, or len(values) if it has none.
    keys: dict[str, tuple[list[str], Indices]]


def calibrate(state: State) -> Calibration:
    """Fit a calibration. It depends only on the current evidence, so it follows decay, resets and amendments."""
    cells, count = _cells(state), len(state.arms)
    weight, total, squares = np.array([arm.sums() for arm in state.arms.values()]).T
    calibration = structs.replace(effects.uncalibrated(), mean=float((total.sum() + 0.5) / (weight.sum() + 1)))
    coin = structs.replace(calibration, dispersion=1.0)
    bernoulli_variances = np.array(list(map(coin.noise_of, weight, total)))
    costs = cost_beliefs(state)
    design = effects.design_of(state, costs.log_costs if costs else None)
    key_effects = {key: np.zeros(len(values) + 1) for key, (values, _) in cells.keys.items()}
    variances = dict.fromkeys(key_effects, _CONTEXT_DEVIATION**2 * calibration.noise)
    interactions = dict.fromkeys(key_effects, 0.0)
    for sweep in range(_SWEEPS):
        offset = sum((key_effects[key][rows] for key, (_, rows) in cells.keys.items()), np.zeros(len(cells.arm)))
        levels = (total - np.bincount(cells.arm, cells.weight * offset, count)) / np.maximum(weight, 1e-12)
        explained = np.bincount(cells.arm, offset * (2 * cells.total - cells.weight * offset), count)
        calibration = _with_noise(calibration, weight, squares - explained - weight * levels**2, bernoulli_variances)
        if sweep == 0:
            calibration = _with_prior_variances(calibration)
        noise = calibration.dispersion * bernoulli_variances + MIN_NOISE
        fit = effects.fit(design, calibration, weight / noise, levels)
        calibration = _with_variances(calibration, design, fit, weight / noise, levels)
        residual = cells.total - cells.weight * (fit.means[cells.arm] + offset)
        for key, (_, rows) in cells.keys.items():
            residual += cells.weight * key_effects[key][rows]
            seen, sums = (
                _sum_by_arm_and_value(cells.arm, rows, amount, count, len(key_effects[key]))
                for amount in (cells.weight, residual)
            )
            precision, means = (seen / noise[:, None])[:, :-1], (sums / np.maximum(seen, 1e-12))[:, :-1]
            key_effects[key][:-1], variances[key] = _fit_context_effects(
                precision, means, interactions[key], variances[key], calibration.noise
            )
            if sweep in (1, _SWEEPS - 1):
                interactions[key] = _fit_interaction(
                    precision, means - key_effects[key][:-1], effects.scale(calibration.noise)
                )
            residual -= cells.weight * key_effects[key][rows]
    named = {
        value: round(float(e), 6)
        for key in key_effects
        for value, e in zip(cells.keys[key][0], key_effects[key], strict=False)
    }
    return structs.replace(calibration, effects=named, interactions=interactions)


def _cells(state: State) -> _Cells:
    rows = [(number, key, arm.context(key)) for number, arm in enumerate(state.arms.values()) for key in arm.contexts]
    weights: dict[str, dict[str, float]] = {}
    facets = [_facets_by_key(key) for _, key, _ in rows]
    for (_, _, cell), by_key in zip(rows, facets, strict=True):
        for key, facet in by_key.items():
            seen = weights.setdefault(key, {})
            seen[facet] = seen.get(facet, 0.0) + cell.weight
    keys = {}
    for key, seen in sorted(weights.items()):
        values = sorted(seen, key=lambda facet: (-round(seen[facet], 9), facet))[:_MAX_VALUES]
        number = {facet: n for n, facet in enumerate(values)}
        if len(values) > 1:
            keys[key] = values, np.array([number.get(by_key.get(key, ""), len(values)) for by_key in facets])
    arms = np.array([number for number, _, _ in rows], dtype=np.intp)
    return _Cells(arms, np.array([c.weight for *_, c in rows]), np.array([c.successes for *_, c in rows]), keys)


@lru_cache(maxsize=1024)
def _facets_by_key(context: str) -> Mapping[str, str]:
    return {facet.partition("=")[0]: facet for facet in facets_of(context)}


def _sum_by_arm_and_value(arms: Indices, values: Indices, amounts: Floats, height: int, width: int) -> Floats:
    return np.bincount(arms * width + values, amounts, height * width).astype(float).reshape(height, width)


def _with_noise(calibration: Calibration, weight: Floats, scatter: Floats, bernoulli_variances: Floats) -> Calibration:
    """Re-estimate the noise. The prior is one pseudo-observation that is nearly as noisy as a coin flip."""
    freedom = np.maximum(weight - 1, 0)
    total = 0.2 + float(np.maximum(scatter, 0)[freedom > 0].sum())
    dispersion = min(total / (0.25 + float(freedom @ bernoulli_variances)), 1.0)
    return structs.replace(calibration, noise=total / (1 + float(freedom.sum())), dispersion=dispersion)


def _with_prior_variances(calibration: Calibration) -> Calibration:
    unit = effects.scale(calibration.noise)
    harness, model, arm = (deviation**2 * unit for deviation in (effects.HARNESS, effects.MODEL, effects.ARM))
    return structs.replace(calibration, harness=harness, model=model, arm=arm)


def _with_variances(
    calibration: Calibration, design: DesignMatrix, fit: Fit, precisions: Floats, levels: Floats
) -> Calibration:
    """Apply MacKay's update: each variance is its effects' sum of squares over their effective number."""
    weight = precisions / (1 + fit.own_variance * precisions)
    pull, determined = (weight * (levels - fit.borrowed)) ** 2, weight * (1 - weight * fit.borrowed_variance)
    prior, uncertainty = _with_prior_variances(calibration), fit.covariance.diagonal()
    split = FIXED + design.layout.harnesses

    def updated(variance: float, usual: float, shared: slice, lone: Floats) -> float:
        squares = (fit.effects[shared] ** 2).sum() + variance**2 * (lone @ pull)
        count = (1 - uncertainty[shared] / variance).sum() + variance * (lone @ determined)
        return float((_PRIOR_WEIGHT * usual + squares) / (_PRIOR_WEIGHT + count))

    return structs.replace(
        calibration,
        harness=updated(calibration.harness, prior.harness, slice(FIXED, split), design.layout.lone_harness),
        model=updated(calibration.model, prior.model, slice(split, None), design.layout.lone_model),
        arm=updated(calibration.arm, prior.arm, slice(0), np.ones(len(levels))),
    )


def _fit_context_effects(
    precision: Floats, means: Floats, interaction: float, variance: float, noise: float
) -> tuple[Floats, float]:
    """Return one key's effects, centred on the usual mix of its values, and their variance. Inputs are arm by value."""
    weight = precision / (1 + interaction * precision)
    known = weight.sum(axis=0)
    values = (weight * means).sum(axis=0) / (known + 1 / variance)
    determined = (known / (known + 1 / variance)).sum()
    usual = _CONTEXT_PRIOR_WEIGHT * _CONTEXT_DEVIATION**2 * effects.scale(noise)
    variance = float((usual + values @ values) / (_CONTEXT_PRIOR_WEIGHT + determined))
    traffic = precision.sum(axis=0)
    return values - values @ traffic / max(traffic.sum(), 1e-12), variance


def _fit_interaction(precision: Floats, residuals: Floats, unit: float) -> float:
    """Estimate the variance of the arm-by-context interaction for one key. It stays small without strong evidence."""
    seen = precision.sum(axis=1) > 1e-6
    precision, residuals = precision[seen], residuals[seen]
    variances = np.concatenate(([0.0], _INTERACTIONS**2 * unit))
    widening = 1 + variances[:, None, None] * precision
    weight = precision / widening
    known, pull = weight.sum(axis=2), (weight * residuals).sum(axis=2)
    misfit = (weight * residuals**2 + np.log(widening)).sum(axis=2) - pull**2 / known + np.log(known)
    likelihood = -0.5 * misfit.sum(axis=1)
    best = int(likelihood.argmax())
    is_clear = likelihood[best] > likelihood[0] + _INTERACTION_THRESHOLD
    return float(variances[best]) if is_clear else _MIN_INTERACTION**2 * unit
