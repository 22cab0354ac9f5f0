"""Adds a grade with its cost and metrics to an arm, and updates the arm's drop detector."""

from selector.base.names import facets_of, key_of
from selector.model.arms import Arm
from selector.model.calibration import Calibration
from selector.model.events import Credit, DriftDetected, Outcome
from selector.model.regimes import MIN_EVIDENCE, Regime, Watch
from selector.model.retries import Moments, Retry
from selector.model.state import State


def watch_for_drop(state: State, arm: Arm, credit: Credit, context: str, retry: Retry | None) -> None:
    """Update the drop detector. Call this before adding the grade, so that it is compared with the earlier level."""
    if calibration := state.calibration:
        weight, total = arm.level(calibration, state.rounds)
        noise = calibration.noise_of(arm.evidence.weight, arm.evidence.successes)
        level, net = total / (weight or 1), credit.grade - calibration.context_effect(context)
        if context and not (arm.regime or calibration.is_outdated):
            net -= _own_context_effect(calibration, arm, context, level, noise)
        if retry and not arm.regime:
            # A handicap is only an estimate, so a retry is held against the arm's record on retries and nothing else.
            later = arm.retries.grades.get("", Moments()).at(arm.clock)
            if later.weight < MIN_EVIDENCE:
                return
            hardness = calibration.tasks.hardness
            net -= (later.y + hardness * later.x) / later.weight - arm.fair_sums("", hardness)[1] / weight
            weight, noise = later.weight, max(noise, calibration.noise_of(later.weight, later.y - later.offset))
        arm.watch = arm.watch.after(net + _lift(calibration, retry), level, weight, noise, state.seq)


def _lift(calibration: Calibration, retry: Retry | None) -> float:
    return retry.lift(calibration.tasks.hardness) if retry else 0.0


def _own_context_effect(calibration: Calibration, arm: Arm, context: str, level: float, noise: float) -> float:
    """Return how far this arm differs from its level in this context, so that a run of its weak tasks is no drop."""
    facet = next((each for each in facets_of(context) if key_of(each) == calibration.main_key), None)
    if facet is None:
        return 0.0
    weight, total = arm.fair_sums(facet, calibration.tasks.hardness)
    usual = level + calibration.effects.get(facet, 0.0)
    return (total - weight * usual) / (weight + noise / calibration.interactions[key_of(facet)])


def count_outcome(
    state: State, arm: Arm, session_id: str, credit: Credit, outcome: Outcome, context: str, weight: float, sign: int
) -> None:
    """Add a grade (sign 1) or remove it (sign -1), along with its cost and metrics."""
    arm.count(credit.grade, context, weight, sign, outcome.occurred)
    if outcome.cost is not None:
        share = outcome.cost / len(outcome.credits)
        arm.count_cost(session_id, share, context, weight, sign)
        if outcome.estimated:
            arm.estimated += sign * share
    if outcome.metrics:
        arm.count_metrics(outcome.metrics, weight, sign)
    if outcome.retry:
        arm.count_retry(outcome.retry, credit.grade, outcome.cost, context, weight, sign)
    if outcome.taken_back:
        arm.taken_back = arm.taken_back.plus(Moments.of(0.0, 0.0, weight, sign, arm.clock), arm.clock)
    if arm.regime and credit.place.seq >= arm.regime.seq and not outcome.imported:
        fitted = state.calibration
        effect = fitted.context_effect(context) - _lift(fitted, outcome.retry) if fitted else 0.0
        arm.regime.count(credit.grade - effect, weight, sign, credit.place.rounds, arm.clock)
    state.unfitted += sign > 0


def merge_regimes(arm: Arm, old: Arm) -> None:
    """Carry a detected drop over a rename, or restart detection if both arms have grades.

    Call this before merging the evidence.
    """
    if not old.evidence.grades:
        return
    arm.regime, arm.watch = (None, Watch()) if arm.evidence.grades else (old.regime, old.watch)
    if arm.regime:
        arm.regime.clock += arm.clock - old.clock


def apply_drift(state: State, event: DriftDetected) -> None:
    arm = state.arms[event.arms[0]]
    if event.change == "dropped":
        watch = arm.watch
        figures = event.before, event.after, float(watch.grades), watch.total, watch.grades
        arm.regime, arm.watch = Regime(watch.seq or event.seq, state.rounds, event.at, *figures, arm.clock), Watch()
    elif event.change == "withdrawn":
        arm.regime = None
    elif arm.regime:
        arm.regime.recovered = event.at
