"""Fits the pooled model's hyperparameters: the noise, the contexts, the costs, the hint's worth and the variances."""

import math
from functools import partial

import numpy as np
from msgspec import structs

from selector.model.calibration import Calibration, CostCalibration, TaskCalibration
from selector.model.measures import CENT
from selector.model.retries import Moments
from selector.model.state import State
from selector.policies.base import Floats
from selector.policies.costs.by_arm import CostsByArm
from selector.policies.costs.by_context import fit_cost_factors
from selector.policies.ladders.fitting import fit_tasks
from selector.policies.pooled import contexts, effects, priors
from selector.policies.pooled.design import DesignMatrix, design_of
from selector.policies.pooled.hints import Hint
from selector.policies.pooled.own_grades import OwnGradesReader, own_noise

_CONTEXT_SWEEPS, _VARIANCE_SWEEPS = 2, 3
# The weights of the prior variances, as numbers of observed effects: of their ratios, and of their common size.
_RATIO_WEIGHT, _SIZE_WEIGHT = 15.0, 3.0
# Per-arm decay says that later grades matter more, and not that an arm's grades in one context went out of date while
# it worked in another. The other scopes do say that time outdates grades, so there they count only for their weight.
_PER_ARM_SAMPLE_RATIO = 10.0
_MAX_HARDNESS = 1.6  # a little more than if the arms were ranked alike on every task


def calibrate(state: State, hint: Hint | None, cost_guesses: dict[str, float]) -> Calibration:
    """Fit a calibration. It depends only on the current evidence, so it follows decay, resets and amendments."""
    calibration, costs = _fit_noise_and_contexts(state, TaskCalibration()), _fit_costs(state, cost_guesses)
    tasks = fit_tasks(state, calibration)
    if any(arm.retries.grades for arm in state.arms.values()):
        tasks = _with_hardness_across_arms(state, structs.replace(calibration, costs=costs), hint, tasks)
        calibration = _fit_noise_and_contexts(state, tasks)
    calibration = structs.replace(calibration, tasks=tasks, costs=costs)
    read = OwnGradesReader(calibration)
    precisions, levels, noise = np.array([read(arm, 1.0)[:3] for arm in state.arms.values()]).T
    design = design_of(state, calibration, hint)
    calibration = _with_trust(calibration, _fit_trust(calibration, design, precisions, levels) if hint else 0.0)
    # Each arm discounts its own surprising grades. If the spread between arms did too, it could never turn out wide.
    sums = (arm.sums(calibration.tasks.hardness) for arm in state.arms.values())
    precisions = precisions * noise / [calibration.noise_of(weight, total) for weight, total, _ in sums]
    for _ in range(_VARIANCE_SWEEPS):
        calibration = _with_fitted_variances(calibration, design, precisions, levels)
    return calibration


def _with_hardness_across_arms(
    state: State, calibration: Calibration, hint: Hint | None, tasks: TaskCalibration
) -> TaskCalibration:
    """Refine the hardness by comparing arms: if all that run retries look poor, their tasks were harder than thought.

    Otherwise the level of arms in general would sink, and take the untried ones with it.
    """
    calibration = _with_trust(calibration, priors.TRUST / 2 if hint else 0.0)
    read, design = OwnGradesReader(calibration), design_of(state, calibration, hint)
    precisions, levels = np.array([read(arm, 1.0)[:2] for arm in state.arms.values()]).T
    handicaps = [
        arm.retries.restated.get("", Moments()).at(arm.clock).x / max(arm.sums(0.0)[0], 1e-12)
        for arm in state.arms.values()
    ]
    prior, assumed = priors.prior_of(design, calibration), calibration.tasks.hardness
    prior = prior._replace(
        means=np.append(prior.means, tasks.hardness - assumed),
        variances=np.append(prior.variances, tasks.hardness_variance),
    )
    fit = effects.fit(np.column_stack([design.columns, np.negative(handicaps)]), prior, precisions, levels)
    hardness = min(max(assumed + fit.effects.item(-1), 0.0), _MAX_HARDNESS)
    return structs.replace(tasks, hardness=round(hardness, 4), hardness_variance=round(fit.covariance.item(-1), 4))


def _fit_noise_and_contexts(state: State, tasks: TaskCalibration) -> Calibration:
    cells, count = contexts.cells_of(state, tasks.hardness), len(state.arms)
    weight, total, squares = np.array([arm.sums(tasks.hardness) for arm in state.arms.values()]).T
    ratio = _PER_ARM_SAMPLE_RATIO if state.settings.decay.scope == "per-arm" else 1.0
    mean = float((min(total.sum(), weight.sum()) + 0.5) / (weight.sum() + 1))
    calibration = Calibration(mean, 0, 0, 0, 0, 0, max_sample_ratio=ratio, tasks=tasks)
    bernoulli_variances = np.array(list(map(calibration.bernoulli_variance, weight, total)))
    fits: dict[str, contexts.KeyFit] = {}
    for sweeps_left in range(_CONTEXT_SWEEPS if cells.keys else 0, -1, -1):
        offset = contexts.offsets(cells, fits)
        net = total - np.bincount(cells.arm, cells.weight * offset, count)
        explained = np.bincount(cells.arm, offset * (2 * cells.total - cells.weight * offset), count)
        levels = net / np.maximum(weight, 1e-12)
        scatter = squares - explained - net * levels
        calibration = _with_noise(calibration, weight, scatter, bernoulli_variances)
        if sweeps_left:
            noise = np.array(list(map(partial(own_noise, calibration), weight, total, levels, scatter)))
            fits = contexts.fit_keys(cells, calibration, noise, len(state.settings.arms), fits)

    def by_facet(figures: str) -> dict[str, float]:
        pairs = (zip(cells.keys[key][0], getattr(fit, figures).tolist(), strict=False) for key, fit in fits.items())
        return {facet: round(figure, 6) for each in pairs for facet, figure in each}

    interactions = {key: max(fit.interaction, 1e-12) for key, fit in fits.items()}
    return structs.replace(
        calibration, effects=by_facet("effects"), shares=by_facet("shares"), interactions=interactions
    )


def _with_noise(calibration: Calibration, weight: Floats, scatter: Floats, bernoulli_variances: Floats) -> Calibration:
    """Re-estimate the noise. The prior is one pseudo-observation that is nearly as noisy as a coin flip."""
    freedom = np.maximum(weight - 1, 0)
    total = 0.2 + float(np.maximum(scatter, 0)[freedom > 0].sum())
    dispersion = min(total / (0.25 + float(freedom @ bernoulli_variances)), 1.0)
    return structs.replace(calibration, noise=total / (1 + float(freedom.sum())), dispersion=dispersion)


def _fit_costs(state: State, guesses: dict[str, float]) -> CostCalibration:
    estimates = CostsByArm(state, guesses if state.settings.cost_weight else {}).estimates(state)
    if estimates is None:
        return CostCalibration(guesses)
    # A prepaid arm is expected to cost nothing, which says nothing of how good it is.
    logs = {
        name: math.log(cost + CENT) for name, cost in zip(state.arms, estimates.means.tolist(), strict=True) if cost
    }
    typical = sum(logs.values()) / max(len(logs), 1)
    relative = {name: round(log - typical, 3) for name, log in logs.items()}
    return CostCalibration(guesses, relative, *fit_cost_factors(state, estimates, bool(state.tasks)))


def _with_trust(calibration: Calibration, trust: float) -> Calibration:
    calibration = structs.replace(calibration, trust=trust)
    return structs.replace(calibration, **priors.usual_variances(calibration))


def _fit_trust(calibration: Calibration, design: DesignMatrix, precisions: Floats, levels: Floats) -> float:
    """Return the posterior probability that the hint holds, as opposed to saying nothing."""
    void, holds = (
        effects.log_likelihood(
            design.columns, priors.prior_of(design, _with_trust(calibration, trust)), precisions, levels
        )
        for trust in (0.0, 1.0)
    )
    return 1 / (1 + (1 - priors.TRUST) / priors.TRUST * math.exp(min(void - holds, 50.0)))


def _with_fitted_variances(
    calibration: Calibration, design: DesignMatrix, precisions: Floats, levels: Floats
) -> Calibration:
    """Apply MacKay's update: each variance is its effects' sum of squares over their effective number.

    The priors first grow or shrink together, since a few arms say more of the total spread than of its parts.
    """
    fit = effects.fit(design.columns, priors.prior_of(design, calibration), precisions, levels)
    weight, uncertainty = precisions * fit.shrinkage, fit.covariance.diagonal()
    pull, determined = (weight * (levels - fit.borrowed)) ** 2, weight * (1 - weight * fit.borrowed_variance)
    parts = {name: (factor.columns, factor.lone) for name, factor in design.factors.items()}
    squares, counts, usual = {}, {}, priors.usual_variances(calibration)
    for name, (shared, lone) in (parts | {"arm": (slice(0), np.ones(len(levels)))}).items():
        variance = getattr(calibration, name)
        squares[name] = float((fit.effects[shared] ** 2).sum() + variance**2 * (lone @ pull))
        counts[name] = float((1 - uncertainty[shared] / variance).sum() + variance * (lone @ determined))
    size = (_SIZE_WEIGHT + sum(squares[name] / usual[name] for name in usual)) / (_SIZE_WEIGHT + sum(counts.values()))
    fitted = {
        name: (_RATIO_WEIGHT * size * usual[name] + squares[name]) / (_RATIO_WEIGHT + counts[name]) for name in usual
    }
    return structs.replace(calibration, **fitted)
