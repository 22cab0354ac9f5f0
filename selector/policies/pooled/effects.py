"""Solves the Gaussian random-effects model, in which an arm's mean is a sum of shared effects and one of its own."""

from typing import NamedTuple

import numpy as np

from selector.policies.base import Floats
from selector.policies.pooled.priors import Prior


class Fit(NamedTuple):
    effects: Floats
    covariance: Floats
    borrowed: Floats  # each arm's mean as predicted by the shared effects alone
    borrowed_variance: Floats
    own_variance: Floats
    means: Floats
    variances: Floats
    shrinkage: Floats  # the weight of `borrowed`, as opposed to the arm's own mean grade


def fit(columns: Floats, prior: Prior, precisions: Floats, levels: Floats) -> Fit:
    """Return the posterior, given each arm's own mean grade (`levels`) and the precision of that mean.

    On arrays this small, `dot` takes half the time of `@`.
    """
    shrinkage = np.reciprocal(1.0 + prior.own * precisions)
    weighted = columns.T * (precisions * shrinkage)
    information = weighted.dot(columns) + np.diag(1 / prior.variances)
    covariance = np.linalg.inv(information).astype(np.float64, copy=False)
    effects = prior.means + covariance.dot(weighted.dot(levels - columns.dot(prior.means)))
    borrowed, borrowed_variance = columns.dot(effects), np.vecdot(columns.dot(covariance), columns)
    return _shrunk_fit(effects, covariance, borrowed, borrowed_variance, prior.own, shrinkage, levels)


def log_likelihood(columns: Floats, prior: Prior, precisions: Floats, levels: Floats) -> float:
    """Return how well this prior predicts the arms' mean grades, up to a constant."""
    solved = fit(columns, prior, precisions, levels)
    misfit = (precisions * solved.shrinkage).dot((levels - solved.borrowed) ** 2)
    misfit += ((solved.effects - prior.means) ** 2 / prior.variances).sum()
    volume = np.linalg.slogdet(solved.covariance)[1] - np.log(prior.variances).sum() + np.log(solved.shrinkage).sum()
    return float(volume - misfit) / 2


def refit(old: Fit, columns: Floats, row: int, was: tuple[float, float], precision: float, levels: Floats) -> Fit:
    """Update a fit after one arm has changed (Sherman-Morrison). `was` is that arm's earlier precision and level."""
    shrinkage = old.shrinkage.copy()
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
