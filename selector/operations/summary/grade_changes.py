"""Finds the arms that got better or worse on like tasks, between two periods or within the later one."""

from collections import defaultdict

import numpy as np

from selector.base.times import iso
from selector.health.window import numbered, outcome_strata
from selector.model.events import Outcome
from selector.model.sessions import grades_of
from selector.model.state import State
from selector.operations.summary.periods import PastAttempt
from selector.operations.summary.records import ArmChange

_MIN_GRADES = 15  # on each side of a change
_MIN_CHANGE = 0.03
# In standard errors. A change that is looked for at any moment needs more, since there are many moments to try.
_BETWEEN_PERIODS, _WITHIN_PERIOD = 3.0, 3.7


def grade_changes(state: State, attempts: list[PastAttempt], since: float) -> list[ArmChange]:
    """Return the changes at or after `since`, largest first. A drop that the policy has detected always counts."""
    outcomes = [each.outcome for each in attempts if each.outcome and each.grade is not None]
    outcomes.sort(key=lambda outcome: outcome.occurred)
    by_arm = defaultdict[str, list[tuple[Outcome, int]]](list)
    for outcome, stratum in zip(outcomes, outcome_strata(outcomes).tolist(), strict=True):
        for arm in grades_of(state, outcome):
            by_arm[arm].append((outcome, stratum))
    changes = []
    for arm in state.settings.arms:
        regime, change = state.arms[arm].regime, _change(state, arm, by_arm[arm], since)
        if not change and regime and regime.at >= since and not regime.recovered:
            change = ArmChange(
                arm, "grade", round(regime.before, 4), round(regime.after, 4), iso(regime.at), grades=regime.grades
            )
        changes += [change] if change else []
    return sorted(changes, key=lambda change: -abs(change.after - change.before))


def _change(state: State, arm: str, graded: list[tuple[Outcome, int]], since: float) -> ArmChange | None:
    """Test each split of the arm's grades into before and after, comparing only grades of the same kind of task."""
    if len(graded) < 2 * _MIN_GRADES:
        return None
    times = np.array([outcome.occurred for outcome, _ in graded])
    grades = np.array([grades_of(state, outcome)[arm] for outcome, _ in graded])
    strata = numbered([stratum for _, stratum in graded])[1]
    sizes = np.bincount(strata)
    residuals = grades - (np.bincount(strata, grades) / sizes)[strata]
    variance = float(residuals.dot(residuals)) / max(len(grades) - len(sizes), 1) + 1e-6
    # With k of a kind's n grades before a split, that kind adds k(n − k)/n to the comparison's weight.
    earlier = np.argsort(np.argsort(strata, kind="stable")) - (sizes.cumsum() - sizes)[strata]
    weights = ((sizes[strata] - 2 * earlier - 1) / sizes[strata]).cumsum()[:-1]
    rises = -residuals.cumsum()[:-1]
    scores = np.abs(rises) / np.sqrt(variance * np.maximum(weights, 1e-9))
    boundary = int(np.searchsorted(times, since)) - 1
    may_split = (weights >= _MIN_GRADES / 2) & (times[1:] > times[:-1]) & (np.arange(len(scores)) >= boundary)
    may_split[: _MIN_GRADES - 1] = may_split[1 - _MIN_GRADES :] = False
    needed = np.where(np.arange(len(scores)) == boundary, _BETWEEN_PERIODS, _WITHIN_PERIOD)
    if not (is_found := may_split & (scores >= needed)).any():
        return None
    split = int(np.where(is_found, scores, 0.0).argmax())
    lifts = [outcome.retry.lift(state.hardness) if outcome.retry else 0.0 for outcome, _ in graded[: split + 1]]
    before, rise = float(np.mean(grades[: split + 1] + lifts)), float(rises[split] / weights[split])
    before, after = (round(min(max(level, 0.0), 1.0), 4) for level in (before, before + rise))
    return (
        ArmChange(arm, "grade", before, after, iso(times[split + 1]), grades=len(grades) - split - 1)
        if abs(rise) >= _MIN_CHANGE
        else None
    )
