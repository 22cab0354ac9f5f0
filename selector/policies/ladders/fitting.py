"""Learns from retries what a failure says: of the task's difficulty, of the same arm's next try, and of costs."""

from collections.abc import Iterator
from statistics import fmean

from selector.base.names import key_of
from selector.model.arms import Arm
from selector.model.calibration import Calibration, TaskCalibration
from selector.model.retries import Moments
from selector.model.state import State

_USUAL = TaskCalibration()
_REPEAT_WEIGHT = 3.0  # of the prior, in expected successes
_COST_WEIGHT = 8.0  # of the prior slope, in squared log dollars, and of the prior signal, in retries
_USUAL_SIGNAL = 0.2  # a failed session tends to cost more than a solved one
_LEAK_WEIGHT = 10.0  # failures that were caught at once
_LESSON_TASKS = 30  # an imported table of this many tasks weighs as much as the prior
_MAX_LESSON_WEIGHT = 4.0  # and a larger one at most this much, since the user's own tasks may differ


def fit_tasks(state: State, calibration: Calibration) -> TaskCalibration:
    """Fit all that each arm's own record can show. The hardness is not yet limited to its range."""
    arms = list(state.arms.values())
    hardness, variance = _fit_hardness(state, calibration)
    repeats = [arm.retries.repeats.at(arm.clock) for arm in arms if arm.retries.repeats.count]
    prior, strength = _prior(state, "repeat")
    weight = strength * _REPEAT_WEIGHT
    repeat = (weight * prior + sum(each.y for each in repeats)) / (weight + sum(each.x for each in repeats))
    slope, signal = _fit_costs(state)
    taken_back = sum(arm.taken_back.at(arm.clock).weight for arm in arms if arm.taken_back.count)
    leak = taken_back / (sum(arm.evidence.failures for arm in arms) + _LEAK_WEIGHT)
    figures = hardness, variance, min(repeat, 1.0), slope, signal, min(leak, 0.9), softness_of(arms)
    return TaskCalibration(*(round(figure, 4) for figure in figures))


def _prior(state: State, figure: str) -> tuple[float, float]:
    """Return the usual value moved toward what imported tables showed, and its weight relative to the usual prior."""
    latest = {batch.origin: batch.lessons for batch in state.batches.values() if batch.lessons}.values()
    shown = [(value, each.tasks / _LESSON_TASKS) for each in latest if (value := getattr(each, figure)) is not None]
    values, weights = zip((getattr(_USUAL, figure), 1.0), *shown, strict=True)
    return fmean(values, weights), min(sum(weights), 1 + _MAX_LESSON_WEIGHT)


def _fit_hardness(state: State, calibration: Calibration) -> tuple[float, float]:
    """Compare each arm's first attempts with its retries on like tasks. Return the hardness and its variance."""
    prior, strength = _prior(state, "hardness")
    precision = strength / _USUAL.hardness_variance
    pull = precision * prior
    for arm in state.arms.values():
        for weight, total, retries in _cells(arm, calibration.main_key):
            if min(firsts := weight - retries.weight, retries.weight) > 1e-6:
                gap = (total - retries.y + retries.offset) / firsts - retries.y / retries.weight
                ratio = min(arm.evidence.sample_size / arm.evidence.weight, calibration.max_sample_ratio)
                information, handicap = (
                    ratio * firsts * retries.weight / weight / calibration.noise,
                    retries.x / retries.weight,
                )
                precision, pull = precision + information * handicap**2, pull + information * handicap * gap
    return pull / precision, 1 / precision


def _cells(arm: Arm, key: str | None) -> Iterator[tuple[float, float, Moments]]:
    """Yield the weight and sum of all the arm's grades with the sums of its retries, by value of the key or overall."""
    for facet, retries in arm.retries.grades.items():
        if key is None and not facet:
            yield arm.evidence.weight, arm.evidence.successes, retries.at(arm.clock)
        elif facet in arm.facets and key_of(facet) == key:
            yield *arm.facet_sums(facet), retries.at(arm.clock)


def _fit_costs(state: State) -> tuple[float, float]:
    """Return the slope of a retry's log cost on that of the failures before it, and the failures' mean signal."""
    decayed = (arm.retries.costs.at(arm.clock) for arm in state.arms.values() if arm.retries.costs.count)
    cells = [cell for cell in decayed if cell.weight > 1e-9]
    prior, strength = _prior(state, "cost_slope")
    weight = strength * _COST_WEIGHT
    covariance = weight * prior + sum(cell.xy - cell.x * cell.y / cell.weight for cell in cells)
    slope = covariance / (weight + sum(max(cell.xx - cell.x**2 / cell.weight, 0.0) for cell in cells))
    signals = _COST_WEIGHT * _USUAL_SIGNAL + sum(cell.x for cell in cells)
    return min(max(slope, 0.0), 1.0), signals / (_COST_WEIGHT + sum(cell.weight for cell in cells))


def softness_of(arms: list[Arm]) -> float:
    """Return how far grades are from being all 0s and 1s, from 0 to 1."""
    evidence = [arm.evidence for arm in arms if arm.evidence.weight > 1e-9]
    most = sum(each.successes * each.failures / each.weight for each in evidence)
    return min(max(sum(each.successes - each.squares for each in evidence), 0.0) / (most + 1e-6), 1.0)
