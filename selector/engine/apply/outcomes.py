"""The part of `apply` that adds a grade with its cost and metrics, and watches for a drop."""

from selector.model.arms import Arm
from selector.model.events import Credit, DriftDetected, Outcome
from selector.model.regimes import Regime, Watch
from selector.model.state import State

REFIT = 1000  # more changes than any calibration lasts for


def watch_for_drop(state: State, arm: Arm, credit: Credit, context: str) -> None:
    """Call it before a new grade is added, so that the grade is held against the level before it."""
    if calibration := state.calibration:
        weight, total = arm.level(calibration, state.rounds)
        noise = calibration.noise_of(arm.evidence.weight, arm.evidence.successes)
        net = credit.grade - calibration.ease(context)
        arm.watch = arm.watch.after(net, total / (weight or 1), weight, noise, state.seq)


def count_outcome(
    state: State, arm: Arm, credit: Credit, outcome: Outcome, context: str, weight: float, sign: int
) -> None:
    """Put a grade in (sign 1) or take it out (sign -1), with all that came with it."""
    arm.count(credit.grade, context, weight, sign, outcome.occurred)
    if outcome.cost is not None or outcome.metrics:
        share = None if outcome.cost is None else outcome.cost / len(outcome.credits)
        arm.count_measures(share, outcome.metrics, weight, sign)
        if share and outcome.estimated:
            arm.estimated += sign * share
    if arm.regime and credit.place.seq >= arm.regime.seq and not outcome.imported:
        ease = state.calibration.ease(context) if state.calibration else 0.0
        arm.regime.count(credit.grade - ease, weight, sign, credit.place.rounds, arm.clock)
    if sign < 0:
        arm.watch = Watch()
    state.unfitted += 1 if sign > 0 else REFIT


def merge_regimes(arm: Arm, old: Arm) -> None:
    """Call it before the evidence is added up. A drop outlives a renaming; in a mixed record it is sought anew."""
    if not old.evidence.grades:
        return
    arm.regime, arm.watch = (None, Watch()) if arm.evidence.grades else (old.regime, old.watch)
    if arm.regime:
        arm.regime.clock += arm.clock - old.clock


def shift(state: State, event: DriftDetected) -> None:
    arm = state.arms[event.arms[0]]
    if event.change == "dropped":
        watch = arm.watch
        figures = event.before, event.after, watch.grades, watch.total, watch.grades
        arm.regime, arm.watch = Regime(watch.seq or event.seq, state.rounds, event.at, *figures, arm.clock), Watch()
    elif event.change == "withdrawn":
        arm.regime = None
    elif arm.regime:
        arm.regime.recovered = event.at
