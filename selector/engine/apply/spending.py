"""Counts picks and spending, for budgets and timelines."""

from selector.base.times import DAY
from selector.model.days import day_of
from selector.model.events import EndEvent, Expired, Finished, Graded, Logged, Outcome, Selected, SessionStatus
from selector.model.measures import COST, Measure
from selector.model.state import State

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


def note_spending(state: State, event: EndEvent) -> None:
    """Update spending for a session's ending, before the ending is applied. Retracting a grade refunds nothing."""
    if isinstance(event, Expired):
        if not state.pending[event.id].priced:
            _spend(state, state.pending[event.id].at, event.picked, None, 1)
    elif event.earlier_status is SessionStatus.EXPIRED and COST not in event.reported:
        _spend(state, event.began, event.picked, None, -1)
    if isinstance(event, Graded) and not event.outcome.imported:
        outcome = event.outcome
        if COST in event.reported and outcome.credits[0].place.rounds > state.rounds:
            _spend(state, outcome.occurred, event.picked, event.reported[COST], -1)
        # An observed session was never picked, so the timeline has not counted it yet.
        for name in _credited_arms(state, outcome) if event.earlier_status is SessionStatus.UNKNOWN else ():
            state.arms[name].timeline.add(outcome.occurred, sessions=1.0)
        if old := event.replaces:
            _spend(state, old.occurred, _credited_arms(state, old), old.cost, -1)
        if old or outcome.credits[0].place.rounds > state.rounds:
            _spend(state, outcome.occurred, _credited_arms(state, outcome), outcome.cost, 1)


def note_report(state: State, event: Finished) -> None:
    """Count the reported cost in place of the one before. Only an expired session counts as unpriced without one."""
    earlier, pending = event.earlier.get(COST), state.pending.get(event.id)
    has_expired = not pending and event.was in ("", SessionStatus.EXPIRED)
    if pending:
        pending.priced, pending.so_far = event.cost is not None, event.cost if event.was else None
    for cost, sign in ((earlier, -1), (event.cost, 1)) if earlier != event.cost else ():
        if cost is not None or has_expired:
            _spend(state, event.began, event.picked, cost, sign)


def note_logged(state: State, event: Logged) -> None:
    """Add up a logged session's cost. The bandit did not spend it, so it counts toward no budget."""
    for (arm, cost), sign in ((event.replaces or ("", None), -1), ((event.arm, event.cost), 1)):
        if cost is not None:
            state.logged[arm] = state.logged.get(arm, Measure()).joined(Measure.of(cost, sign, sign))
            if not state.logged[arm].count:
                del state.logged[arm]


def _credited_arms(state: State, outcome: Outcome) -> list[str]:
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
