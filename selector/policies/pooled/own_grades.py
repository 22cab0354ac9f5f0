"""Sums up what one arm's own grades say, net of their contexts, before anything is borrowed from other arms."""

import math
from typing import NamedTuple

from selector.base.names import key_of
from selector.model.arms import Arm
from selector.model.calibration import MIN_NOISE, Calibration

# An arm's noise has a normal-inverse-gamma prior: the weight of the usual noise, and that of the usual mean grade.
_USUAL_NOISE_WEIGHT, _USUAL_MEAN_WEIGHT = 0.5, 1.5


class OwnGrades(NamedTuple):
    """`level` estimates the arm's mean across the values of the main key, each of which has an effect on this arm.

    On the usual mix of those values, its mean is `pooled_share` times that, plus `mix_shift`, give or take
    `mix_variance`.
    """

    precision: float  # of `level`
    level: float
    noise: float  # the variance of one of its grades
    plain_level: float  # its mean grade, net of the effects that contexts have on all arms
    main_effects: float  # the mean effect of the main key on its grades
    other_effects: float  # and that of the other keys
    pooled_share: float
    mix_shift: float
    mix_variance: float


def cell_of(calibration: Calibration, arm: Arm, facet: str, fade: float) -> tuple[float, float, float]:
    """Return the weight, the sum and the sample size of the arm's grades today, overall or for one key=value pair."""
    cell, clock = arm.facets[facet] if facet else arm.evidence, arm.evidence.clock
    keep = fade * math.exp(cell.clock - clock)
    weight, total = keep * (cell.successes + cell.failures), keep * cell.successes
    size = min(cell.sample_size, calibration.max_sample_ratio * weight) if calibration.max_sample_ratio > 1 else weight
    if not (arm.retries.grades and weight):
        return weight, total, size
    more_weight, more_total = arm.retries.correction(facet, calibration.tasks.hardness, clock)
    return weight + fade * more_weight, total + fade * more_total, size * (1 + fade * more_weight / weight)


class OwnGradesReader:
    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        key = calibration.main_key
        self._interaction = calibration.interactions[key] if key else 0.0
        self._main_shares = {facet: share for facet, share in calibration.shares.items() if key_of(facet) == key}
        self._unseen_variance = self._interaction * sum(share**2 for share in self._main_shares.values())

    def __call__(self, arm: Arm, fade: float) -> OwnGrades:
        calibration, interaction = self._calibration, self._interaction
        weight, total, squares = arm.sums(calibration.tasks.hardness)
        weight, total, squares = fade * weight, fade * total, fade * squares
        if weight < 1e-12:
            return OwnGrades(0.0, 0.0, calibration.noise_of(0.0, 0.0), 0.0, 0.0, 0.0, 1.0, 0.0, self._unseen_variance)
        cells, effect_sum, other_sum, explained = self._cells(arm, fade)
        plain, other = (total - effect_sum) / weight, other_sum / weight
        noise = own_noise(calibration, weight, total, plain, squares - explained - weight * plain * plain)
        precision = pull = mix_shift = 0.0
        pooled_share, mix_variance, rest_weight, rest_total = 1.0, self._unseen_variance, weight, total
        for cell_weight, cell_total, size, effect, share in cells:
            mean, cell_precision = cell_total / cell_weight - effect - other, 1 / (interaction + noise / size)
            precision, pull = precision + cell_precision, pull + cell_precision * mean
            own_share = share * interaction * cell_precision
            pooled_share, mix_shift = pooled_share - own_share, mix_shift + own_share * mean
            mix_variance -= own_share * share * interaction
            rest_weight, rest_total = rest_weight - cell_weight, rest_total - cell_total
        if rest_weight > 1e-9 * weight:  # grades that came with no known value of the main key, and any prior
            own_weight, _, size = cell_of(calibration, arm, "", fade)
            rest_precision = rest_weight * (size + weight - own_weight) / weight / noise
            precision, pull = precision + rest_precision, pull + rest_precision * (rest_total / rest_weight - other)
        if retries := arm.retries.restated.get(""):  # the handicap that was taken out is itself an estimate
            doubt = calibration.tasks.hardness_variance * (fade * retries.at(arm.clock).x / weight) ** 2
            precision, pull = precision / (1 + doubt * precision), pull / (1 + doubt * precision)
        main, mix_variance = effect_sum / weight - other, max(mix_variance, 0.0)
        return OwnGrades(precision, pull / precision, noise, plain, main, other, pooled_share, mix_shift, mix_variance)

    def _cells(self, arm: Arm, fade: float) -> tuple[list[tuple[float, ...]], float, float, float]:
        """Return the main key's cells, the sums of all effects and of the other keys', and the squares they explain."""
        calibration, facets = self._calibration, arm.facets
        effects, cells = calibration.effects, list[tuple[float, ...]]()
        effect_sum = other_sum = explained = 0.0
        for facet in facets if len(facets) < len(effects) else effects:
            if facet not in facets or (effect := effects.get(facet)) is None:
                continue
            weight, total, size = cell_of(calibration, arm, facet, fade)
            effect_sum += weight * effect
            explained += effect * (2 * total - weight * effect)
            if (share := self._main_shares.get(facet)) is None:
                other_sum += weight * effect
            elif weight > 1e-15:
                cells.append((weight, total, size, effect, share))
        return cells, effect_sum, other_sum, explained


def own_noise(calibration: Calibration, weight: float, total: float, level: float, scatter: float) -> float:
    """Return the usual noise, or more if the arm's grades are scattered, or are few and far from the usual.

    One 0 among a steady judge's grades therefore makes its arm doubtful, and not bad.
    """
    most = calibration.bernoulli_variance(weight, total)
    usual = calibration.dispersion * most + MIN_NOISE
    surprise = 2 * (level - calibration.mean) ** 2 * _USUAL_MEAN_WEIGHT * weight / (_USUAL_MEAN_WEIGHT + weight)
    own = (_USUAL_NOISE_WEIGHT * usual + max(scatter, 0.0) + surprise) / (_USUAL_NOISE_WEIGHT + weight)
    return max(usual, min(own, most))
