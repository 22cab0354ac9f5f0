"""The parts of `apply` that keep what policies and budgets need: measures, spending, and the watch for drops."""

from selector.core.arms import Arm
from selector.core.events import Credit, Ending, Expired, Finished, Graded, Outcome, Selected, Shifted
from selector.core.measures import COST
from selector.core.regimes import Regime, Watch
from selector.core.spending import day_of
from selector.core.state import State
from selector.core.times import DAY

REFIT = 1000  # more changes than any calibration lasts for
_LATEST_KEPT = 30


def note_pick(state: State, event: Selected) -> None:
    day_of(state.days, event.at, event.at).picks[int(event.at % DAY // 3600)] += 1
    state.latest.append(event.id)
    del state.latest[:-_LATEST_KEPT]
    for name in event.arms:
        state.arms[name].timeline.add(event.at, sessions=1.0)
    if len(state.arrivals) < len(state.arms):
        rank = len(state.arrivals)
        for name in event.probabilities:
            state.arrivals.setdefault(name, rank)


def note_spending(state: State, event: Ending) -> None:
    """Call it before the ending is applied. Taking a grade back does not take the money back."""
    if isinstance(event, Expired):
        if not state.pending[event.id].priced:
            _spend(state, state.pending[event.id].at, event.picked, None, 1)
    elif event.was == "expired" and COST not in event.reported:
        _spend(state, event.began, event.picked, None, -1)
    if isinstance(event, Graded) and not event.outcome.imported:
        outcome = event.outcome
        if COST in event.reported and outcome.credits[0].place.rounds > state.rounds:
            _spend(state, outcome.occurred, event.picked, event.reported[COST], -1)
        for name in () if event.was else _ran(state, outcome):  # observed, and so not counted as a pick
            state.arms[name].timeline.add(outcome.occurred, sessions=1.0)
        if old := event.replaces:
            _spend(state, old.occurred, _ran(state, old), old.cost, -1)
        if old or outcome.credits[0].place.rounds > state.rounds:
            _spend(state, outcome.occurred, _ran(state, outcome), outcome.cost, 1)


def note_report(state: State, event: Finished) -> None:
    if event.cost is not None:
        _spend(state, event.began, event.picked, event.cost, 1)
        if event.id in state.pending:
            state.pending[event.id].priced = True
        else:
            _spend(state, event.began, event.picked, None, -1)


def _ran(state: State, outcome: Outcome) -> list[str]:
    return [state.follow(credit.arm, credit.place.seq)[0] for credit in outcome.credits]


def _spend(state: State, moment: float, arms: list[str], cost: float | None, sign: int) -> None:
    day = day_of(state.days, moment, state.at)
    if cost is not None:
        day.spent += sign * cost
        for name in arms:
            day.spent_by[name] = day.spent_by.get(name, 0.0) + sign * cost / len(arms)
            state.arms[name].timeline.add(moment, spend=sign * cost / len(arms))
        return
    for arm in arms:
        day.unpriced[arm] = max(day.unpriced.get(arm, 0.0) + sign, 0.0)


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


def shift(state: State, event: Shifted) -> None:
    arm = state.arms[event.arms[0]]
    if event.change == "dropped":
        watch = arm.watch
        figures = event.before, event.after, watch.grades, watch.total, watch.grades
        arm.regime, arm.watch = Regime(watch.seq or event.seq, state.rounds, event.at, *figures, arm.clock), Watch()
    elif event.change == "withdrawn":
        arm.regime = None
    elif arm.regime:
        arm.regime.recovered = event.at
