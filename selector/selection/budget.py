"""The two stages that keep to a budget, so that the money lasts to the end of the day or month."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from selector.base.errors import TryLater
from selector.base.names import Context
from selector.base.records import Record
from selector.base.times import DAY, iso
from selector.engine.transaction import Transaction
from selector.model.measures import COST
from selector.model.state import State
from selector.policies.base import Floats
from selector.policies.costs import cost_beliefs
from selector.selection.pick import Pick

_DAYS_OF_HABIT = 7
_HOURS = np.arange(24)
_RESERVE = 0.5  # standard deviations of the number of sessions to come: a refused session earns nothing
_CAUTION = 1.5  # an arm needs this many times its cost's variance over its mean to be spare
_BARGAIN = 0.2  # of the typical cost is hoped of an untried arm, or a tight budget would never find the cheap ones
_FLOOR = 0.001  # of the chance stays as the policy had it, so that no eligible arm's is zero


class BudgetView(Record):
    """`expected` is for sessions that are pending or reported no cost. `allowance` is for each one to come."""

    period: str
    limit: float
    spent: float
    expected: float
    allowance: float
    resets: str


class Period(NamedTuple):
    name: str
    limit: float
    start: float
    end: float


def budgets(state: State, now: float) -> list[BudgetView]:
    costs = _expected_costs(state)
    views = []
    for period in _periods(state, now):
        spent, unknown = _used(state, costs, period.start, period.end)
        waiting = (each for each in state.pending.values() if each.at >= period.start and not each.priced)
        unknown += sum(costs[arm] for each in waiting for arm in each.arms)
        to_come = max(_sessions_to_come(state, costs, now, period.end), 0.0)
        allowance = max(period.limit - spent - unknown, 0.0) / max(to_come + _RESERVE * to_come**0.5, 1.0)
        views.append(
            BudgetView(period.name, period.limit, round(spent, 6), round(unknown, 6), allowance, iso(period.end))
        )
    return views


def keep_affordable_arms(pick: Pick) -> None:
    """Work out the allowance for a session. Once a budget is spent, only prepaid arms are left."""
    state = pick.tx.state
    if state.settings.budget.daily is None and state.settings.budget.monthly is None:
        return
    views = budgets(state, pick.tx.now)
    if not (spent := [view for view in views if view.allowance <= 0]):
        pick.allowance = min(view.allowance for view in views)
    elif prepaid := list(filter(state.settings.is_prepaid, pick.arms)):
        others = sorted(set(pick.arms) - set(prepaid))
        pick.arms, pick.left_out = (
            prepaid,
            pick.left_out | dict.fromkeys(others, "not prepaid, and the budget is spent"),
        )
    else:
        view = max(spent, key=lambda each: each.resets)
        raise TryLater(
            f"the {view.period} budget of ${view.limit:,.2f} is spent: ${view.spent:,.2f} reported, and"
            f" ${view.expected:,.2f} expected of sessions that have reported none. It starts again at {view.resets},"
            " or raise it in selector.toml."
        ).until(view.resets)


def pace_budget(pick: Pick) -> None:
    """Move the pick to cheaper arms if it would cost more than the allowance. Automatic exploration then waits."""
    if pick.allowance is None or pick.count > 1 or (pick.forcing and pick.forcing.cause != "auto"):
        return
    if cheaper := _paced(pick.tx, pick.overall_probabilities, pick.context, pick.allowance):
        pick.probabilities, pick.forcing, pick.is_over_budget = cheaper, None, True


def sessions_until(state: State, now: float, end: float) -> float:
    """How many are likely to start from now to then."""
    return _sessions_to_come(state, _expected_costs(state), now, end)


def _paced(tx: Transaction, probabilities: dict[str, float], context: Context, limit: float) -> dict[str, float] | None:
    """The best chances whose expected cost is within the limit, or None if these already are."""
    arms, expected = list(probabilities), _expected_costs(tx.state)
    costs, usual = np.array([expected[arm] for arm in arms]), np.array(list(probabilities.values()))
    safe = _surprises(tx.state, arms) * _CAUTION <= _spare(tx, float(costs.min()))
    safe |= costs == costs.min()
    if (usual @ costs <= limit and usual[~safe].sum() < 0.01) or costs.min() == costs.max():
        return None
    best, upper_bounds = np.zeros(len(arms)), tx.policy.estimates(tx.state, arms, context, tx.now).upper_bounds
    untried = np.array([not (arm.evidence.grades or arm.pending) for arm in map(tx.state.arms.__getitem__, arms)])
    best[safe] = _best_mix(upper_bounds[safe], np.where(untried, _BARGAIN * costs, costs)[safe], limit)
    return dict(zip(arms, (best + _FLOOR * (usual - best)).tolist(), strict=True))


def _surprises(state: State, arms: list[str]) -> Floats:
    """Each arm's variance of cost over its mean, in dollars. Costs have a long tail, and one session can end a day."""
    measures = [None if state.settings.is_prepaid(arm) else state.arms[arm].measure(COST) for arm in arms]
    return np.array([each.scatter / each.total if each and each.total > 0 else 0.0 for each in measures])


def _spare(tx: Transaction, least: float) -> float:
    """The dollars that would be left over if every session to come cost `least`."""
    views = [view for view in budgets(tx.state, tx.now) if view.allowance > 0]
    spare = [(view.limit - view.spent - view.expected) * (1 - least / view.allowance) for view in views]
    return max(min(spare, default=np.inf), 0.0)


def _best_mix(worth: Floats, costs: Floats, limit: float) -> Floats:
    """The linear programme's answer: one arm within the limit, or one within and one beyond that average to it."""
    within = costs <= max(limit, costs.min())
    cheap, dear = np.flatnonzero(within), np.flatnonzero(~within & (worth > worth[within].max()))
    mix = np.zeros(len(costs))
    if not len(dear) or limit < costs.min():
        mix[within & (worth == worth[within].max())] = 1
        return mix / float(mix.sum())
    shares = (limit - costs[cheap, None]) / (costs[dear] - costs[cheap, None])
    values = worth[cheap, None] + shares * (worth[dear] - worth[cheap, None])
    for low, high in zip(*np.nonzero(values == values.max()), strict=True):
        mix[cheap[low]] += 1 - shares[low, high]
        mix[dear[high]] += shares[low, high]
    return mix / float(mix.sum())


def _expected_costs(state: State) -> dict[str, float]:
    costs = cost_beliefs(state)
    return dict(zip(state.arms, costs.means.tolist(), strict=True)) if costs else dict.fromkeys(state.arms, 0.0)


def _used(state: State, costs: dict[str, float], start: float, end: float) -> tuple[float, float]:
    """The dollars reported, and those expected of the sessions that ended and reported none."""
    days = [day for number, day in state.days.items() if start <= number * DAY < end]
    typical = sum(costs.values()) / len(costs)
    unpriced = (each for day in days for each in day.unpriced.items() if not state.settings.is_prepaid(each[0]))
    unknown = sum(costs.get(arm, typical) * count for arm, count in unpriced)
    spent = sum(day.spent for day in days)
    if state.settings.prepays:
        spent -= sum(cost for day in days for arm, cost in day.spent_by.items() if state.settings.is_prepaid(arm))
    return max(spent, 0.0), unknown


def _periods(state: State, now: float) -> list[Period]:
    budget, periods = state.settings.budget, []
    if budget.daily is not None:
        periods.append(Period("daily", budget.daily, now // DAY * DAY, (now // DAY + 1) * DAY))
    if budget.monthly is not None:
        start = datetime.fromtimestamp(now // DAY * DAY, UTC).replace(day=1)
        end = (start + timedelta(days=32)).replace(day=1)
        periods.append(Period("monthly", budget.monthly, start.timestamp(), end.timestamp()))
    return periods


def _sessions_to_come(state: State, costs: dict[str, float], now: float, end: float) -> float:
    """Going by the same hours of the last few days, or in a bandit's first 24 hours by its pace so far."""
    today, hour = int(now // DAY), now % DAY / 3600
    busy = [number for number, day in state.days.items() if any(day.picks)]
    if not busy:
        return 0.0
    first = min(busy)
    first_hour = next(n for n, count in enumerate(state.days[first].picks) if count)
    began = max(first * DAY + first_hour * 3600, min(state.created, now))
    pace = sum(sum(state.days[number].picks) for number in busy) / max(now - began, 3600)
    if now - began < DAY:
        return pace * (end - now)
    days = range(max(first, today - _DAYS_OF_HABIT), today + 1)
    picks = np.array([state.days[n].picks if n in state.days else [0] * 24 for n in days], dtype=float)
    # An hour before the first pick, or after the money ran out, says nothing of how many sessions were wanted.
    opens = [first_hour if n == first else 0 for n in days]
    closes = [_open_until(state, costs, n) for n in days[:-1]] + [int(hour)]
    watched = (np.array(opens)[:, None] <= _HOURS) & (np.array(closes)[:, None] > _HOURS)
    watched[-1] &= ~watched[:-1].any(axis=0)  # today only stands in for what no other day saw
    seen = watched.sum(axis=0)
    habit = (picks * watched).sum(axis=0) / np.maximum(seen, 1)
    habit[seen == 0] = habit[seen > 0].mean() if seen.any() else pace * 3600
    by_now, by_end = (_usual_by(habit, moment - today * DAY) for moment in (now, end))
    rest_of_today = (min(by_end, habit.sum()) - by_now) * (picks[-1].sum() + 10) / (by_now + 10)
    return float(rest_of_today + max(by_end - habit.sum(), 0.0))


def _usual_by(habit: Floats, seconds: float) -> float:
    """The sessions from a midnight to so many seconds later, given those of each hour."""
    days, hours = divmod(seconds / 3600, 24)
    return float(days * habit.sum() + habit[: int(hours)].sum() + habit[int(hours)] * (hours % 1))


def _open_until(state: State, costs: dict[str, float], day: int) -> int:
    """The hour in which a budget ran out on that day, or 24."""
    periods = _periods(state, day * DAY)
    if all(sum(_used(state, costs, each.start, (day + 1) * DAY)) < each.limit for each in periods):
        return 24
    picks = state.days[day].picks if day in state.days else []
    return max((hour for hour, count in enumerate(picks) if count), default=0)
