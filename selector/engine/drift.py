"""Refits the model and detects drift after a change. Each result is an event, so a replay need not recompute it."""

from collections.abc import Iterable

from selector.engine.transaction import Transaction
from selector.model.calibration import Calibration
from selector.model.events import Calibrated, DriftDetected, Graded, SessionStatus, Voided
from selector.model.regimes import ALARM
from selector.model.state import State

_MIN_RECOVERY_EVIDENCE = 15.0  # the effective sample size that an arm needs to count as recovered


def refit_and_detect_drift(tx: Transaction, since: int) -> None:
    """Refit if that is due, and check the arms affected by the transaction's events from index `since` on."""
    state = tx.state
    if calibration := tx.policy.fit(state):
        tx.emit(Calibrated(calibration=calibration))
    if not (tx.policy.detects_drops and state.calibration) or since == len(tx.events):
        return
    touched, amendments = [], []
    for event in tx.events[since:]:
        if isinstance(event, (Graded, Voided)) and event.earlier_status not in (
            SessionStatus.UNKNOWN,
            SessionStatus.PENDING,
            SessionStatus.UNGRADED,
        ):
            amendments.append(event)
        elif isinstance(event, Graded):
            touched += [credit.arm for credit in event.outcome.credits]
    if amendments:  # these may use arms' old names, so check every arm
        _emit_drift_events(tx, list(state.arms), _arms_with_corrected_drops(state, amendments), state.calibration)
    else:
        _emit_drift_events(tx, touched, set(), state.calibration)


def _arms_with_corrected_drops(state: State, endings: list[Graded | Voided]) -> set[str]:
    """Return the arms whose detected drop relied on a grade that has now been amended or retracted."""
    names = set()
    for credit in (credit for event in endings if event.replaces for credit in event.replaces.credits):
        name = state.follow(credit.arm, credit.place.seq)[0]
        regime = state.arms[name].regime
        if regime and regime.seq <= credit.place.seq and credit.place.rounds <= regime.rounds:
            names.add(name)
    return names


def _emit_drift_events(tx: Transaction, arms: Iterable[str], corrected: set[str], calibration: Calibration) -> None:
    for name in arms:
        arm = tx.state.arms[name]
        watch, regime = arm.watch, arm.regime
        if watch.gain < ALARM and regime is None:
            continue
        weight, total = arm.level(calibration, tx.state.rounds)
        level = total / weight if weight else 0.0
        has_recovered = regime is not None and not regime.recovered and level >= (3 * regime.before + regime.after) / 4
        if watch.gain >= ALARM:
            earlier = (total - watch.total) / (weight - watch.grades) if weight > watch.grades + 5 else level
            before, after = min(max(level, earlier), 1.0), max(watch.total / watch.grades, 0.0)
            tx.emit(DriftDetected(arms=[name], change="dropped", before=before, after=after))
        elif regime and (regime.grades <= 0 or (has_recovered and name in corrected)):
            tx.emit(DriftDetected(arms=[name], change="withdrawn", before=regime.after, after=regime.before))
        elif regime and has_recovered and weight >= _MIN_RECOVERY_EVIDENCE:
            tx.emit(DriftDetected(arms=[name], change="recovered", before=regime.after, after=min(level, 1.0)))
