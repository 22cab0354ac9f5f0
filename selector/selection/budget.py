"""The two stages that enforce a budget, so that the money lasts to the end of the day or month."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from selector.base.errors import TryLater
from selector.base.records import Record
from selector.base.times import DAY, iso
from selector.engine.transaction import Transaction
from selector.model.measures import COST
from selector.model.state import Pending, State
from selector.policies.base import Floats
from selector.policies.costs.by_arm import cost_beliefs
from selector.selection.pick import Pick

_FORECAST_DAYS = 7
_HOURS = np.arange(24)
_RESERVE = 0.5  # a safety margin, in standard deviations of the sessions to come, since a refused session earns nothing
_RISK_FACTOR = 1.5  # an arm is safe if the spare budget is this many times the variance-to-mean ratio of its cost
_OPTIMISTIC_COST_SHARE = (
    0.2  # an untried arm gets an optimistic cost of a fifth, or a tight budget would never find the cheap arms
)
_FLOOR = 0.001  # the share of probability left as the policy set it, so that no eligible arm has zero


class BudgetView(Record):
    """One budget's status, in dollars.

    `expected` is the estimated cost of sessions that are pending or reported no cost. `allowance` is what each
    remaining session may cost on average. Under `budget.session`, `reserved` is held back for the sessions in
    `expected`.
    """

    period: str
    limit: float
    spent: float
    expected: float
    allowance: float
    resets: str
    reserved: float = 0.0


class Period(NamedTuple):
    name: str
    limit: float
    start: float
    end: float


def budgets(state: State, now: float) -> list[BudgetView]:
    costs = _expected_costs(state)
    views = []
    for period in _periods(state, now):
        spent, unknown = _spending(state, costs, period.start, period.end)
        waiting = (each for each in state.pending.values() if each.at >= period.start and not each.priced)
        unknown += sum(costs[arm] for each in waiting for arm in each.arms)
        to_come = max(_sessions_to_come(state, costs, now, period.end), 0.0)
        allowance = max(period.limit - spent - unknown, 0.0) / max(to_come + _RESERVE * to_come**0.5, 1.0)
        view = BudgetView(period.name, period.limit, round(spent, 6), round(unknown, 6), allowance, iso(period.end))
        if cap := state.settings.budget.session:
            view.reserved = round(_reserved(state, period, cap), 6)
            has_room = view.spent + view.reserved + cap <= period.limit + 1e-9
            view.allowance = max(allowance, 1e-9) if has_room else 0.0
        views.append(view)
    return views


def session_cap(state: State, arms: list[str]) -> float | None:
    cap = state.settings.budget.session
    return None if cap is None or all(map(state.settings.is_prepaid, arms)) else cap


def _reserved(state: State, period: Period, cap: float) -> float:
    """Return the dollars held back for the sessions that are running, or that ended and reported no cost."""
    running = (each for each in state.pending.values() if each.at >= period.start and _may_cost_more(each))
    ended = _spending(state, dict.fromkeys(state.arms, cap), period.start, period.end)[1]
    left = ((each.cap or session_cap(state, each.arms) or 0.0) - (each.so_far or 0.0) for each in running)
    return ended + sum(max(each, 0.0) for each in left)


def _may_cost_more(session: Pending) -> bool:
    return not session.priced or session.so_far is not None


def keep_affordable_arms(pick: Pick) -> None:
    """Set the pick's allowance. Once a budget is spent, keep only prepaid arms, or raise `TryLater` if none."""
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
        raise _spent_error(state, max(spent, key=lambda each: each.resets))


def _spent_error(state: State, view: BudgetView) -> TryLater:
    budget, fix = (
        f"the {view.period} budget of ${view.limit:,.2f}",
        f"It starts again at {view.resets}, or raise it in selector.toml.",
    )
    if (cap := state.settings.budget.session) is None:
        return TryLater(
            f"{budget} is spent: ${view.spent:,.2f} reported, and ${view.expected:,.2f} expected of sessions that have"
            f" reported none. {fix}"
        ).until(view.resets)
    may_free_up = view.spent + cap <= view.limit and any(map(_may_cost_more, state.pending.values()))
    return TryLater(
        f"{budget} has no room for a session of ${cap:,.2f}: ${view.spent:,.2f} is spent, and ${view.reserved:,.2f} is"
        f" reserved for sessions whose cost is not yet known. {'One that ends may make room. ' * may_free_up}{fix}"
    ).until(None if may_free_up else view.resets)


def pace_budget(pick: Pick) -> None:
    """Shift probability to cheaper arms if the expected cost exceeds the allowance, skipping automatic exploration."""
    if pick.allowance is None or pick.count > 1 or (pick.exploration and pick.exploration.cause != "auto"):
        return
    if cheaper := _within_allowance(pick, pick.allowance):
        pick.probabilities, pick.exploration, pick.is_over_budget = cheaper, None, True


def sessions_until(state: State, now: float, end: float) -> float:
    """Estimate how many sessions will start between `now` and `end`."""
    return _sessions_to_come(state, _expected_costs(state), now, end)


def _within_allowance(pick: Pick, limit: float) -> dict[str, float] | None:
    """Return the best probabilities whose expected cost is within the limit, or None if the given ones already are."""
    tx, probabilities = pick.tx, pick.overall_probabilities
    arms, expected = list(probabilities), _expected_costs(tx.state)
    costs, current = np.array([expected[arm] for arm in arms]), np.array(list(probabilities.values()))
    safe = _cost_dispersions(tx.state, arms) * _RISK_FACTOR <= _spare_budget(tx, float(costs.min()))
    safe |= costs == costs.min()
    if (current @ costs <= limit and current[~safe].sum() < 0.01) or costs.min() == costs.max():
        return None
    best, upper_bounds = np.zeros(len(arms)), _upper_bounds(pick, arms)
    untried = np.array([not (arm.evidence.grades or arm.pending) for arm in map(tx.state.arms.__getitem__, arms)])
    best[safe] = _best_mix(upper_bounds[safe], np.where(untried, _OPTIMISTIC_COST_SHARE * costs, costs)[safe], limit)
    return dict(zip(arms, (best + _FLOOR * (current - best)).tolist(), strict=True))


def _upper_bounds(pick: Pick, arms: list[str]) -> Floats:
    if pick.planner and pick.is_planned:
        return pick.planner.indices(arms)
    return pick.tx.policy.estimates(pick.tx.state, arms, pick.context, pick.tx.now).upper_bounds


def _cost_dispersions(state: State, arms: list[str]) -> Floats:
    """Return the variance-to-mean ratio of each arm's cost, in dollars. One outlier can use up a day's budget."""
    measures = [None if state.settings.is_prepaid(arm) else state.arms[arm].measure(COST) for arm in arms]
    return np.array([each.scatter / each.total if each and each.total > 0 else 0.0 for each in measures])


def _spare_budget(tx: Transaction, least: float) -> float:
    """Return the dollars that would be left if every remaining session cost `least`."""
    views = [view for view in budgets(tx.state, tx.now) if view.allowance > 0]
    spare = [(view.limit - view.spent - view.expected) * (1 - least / view.allowance) for view in views]
    return max(min(spare, default=np.inf), 0.0)


def _best_mix(worth: Floats, costs: Floats, limit: float) -> Floats:
    """Maximise expected worth with the expected cost within the limit.

    This linear programme's solution is one arm within the limit, or a cheap and an expensive arm whose mix costs
    exactly the limit.
    """
    within = costs <= max(limit, costs.min())
    cheap, expensive = np.flatnonzero(within), np.flatnonzero(~within & (worth > worth[within].max()))
    mix = np.zeros(len(costs))
    if not len(expensive) or limit < costs.min():
        mix[within & (worth == worth[within].max())] = 1
        return mix / float(mix.sum())
    shares = (limit - costs[cheap, None]) / (costs[expensive] - costs[cheap, None])
    values = worth[cheap, None] + shares * (worth[expensive] - worth[cheap, None])
    for low, high in zip(*np.nonzero(values == values.max()), strict=True):
        mix[cheap[low]] += 1 - shares[low, high]
        mix[expensive[high]] += shares[low, high]
    return mix / float(mix.sum())


def _expected_costs(state: State) -> dict[str, float]:
    costs = cost_beliefs(state)
    return dict(zip(state.arms, costs.means.tolist(), strict=True)) if costs else dict.fromkeys(state.arms, 0.0)


def _spending(state: State, costs: dict[str, float], start: float, end: float) -> tuple[float, float]:
    """Return the dollars reported, and the estimated cost of the sessions that ended without reporting one."""
    days = [day for number, day in state.days.items() if start <= number * DAY < end]
    typical = sum(costs.values()) / len(costs)
    unpriced = (each for day in days for each in day.unpriced.items() if not state.settings.is_prepaid(each[0]))
    unknown = sum((costs.get(arm, typical) * count for arm, count in unpriced), 0.0)
    spent = sum(day.spent for day in days)
    if state.settings.has_prepaid_pools:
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
    """Forecast the sessions until `end` from the same hours of recent days, or on day one from the rate so far."""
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
    days = range(max(first, today - _FORECAST_DAYS), today + 1)
    picks = np.array([state.days[n].picks if n in state.days else [0] * 24 for n in days], dtype=float)
    # Hours before the first pick, or after the money ran out, say nothing about demand.
    opens = [first_hour if n == first else 0 for n in days]
    closes = [_hour_budget_ran_out(state, costs, n) for n in days[:-1]] + [int(hour)]
    observed = (np.array(opens)[:, None] <= _HOURS) & (np.array(closes)[:, None] > _HOURS)
    observed[-1] &= ~observed[:-1].any(axis=0)  # use today only for hours that no other day covers
    seen = observed.sum(axis=0)
    hourly = (picks * observed).sum(axis=0) / np.maximum(seen, 1)
    hourly[seen == 0] = hourly[seen > 0].mean() if seen.any() else pace * 3600
    by_now, by_end = (_cumulative_sessions(hourly, moment - today * DAY) for moment in (now, end))
    rest_of_today = (min(by_end, hourly.sum()) - by_now) * (picks[-1].sum() + 10) / (by_now + 10)
    return float(rest_of_today + max(by_end - hourly.sum(), 0.0))


def _cumulative_sessions(hourly: Floats, seconds: float) -> float:
    """Return the expected sessions in the first `seconds` after a midnight, given the count for each hour."""
    days, hours = divmod(seconds / 3600, 24)
    return float(days * hourly.sum() + hourly[: int(hours)].sum() + hourly[int(hours)] * (hours % 1))


def _hour_budget_ran_out(state: State, costs: dict[str, float], day: int) -> int:
    """Return the hour in which a budget ran out on that day, or 24 if none did."""
    periods = _periods(state, day * DAY)
    if all(sum(_spending(state, costs, each.start, (day + 1) * DAY)) < each.limit for each in periods):
        return 24
    picks = state.days[day].picks if day in state.days else []
    return max((hour for hour, count in enumerate(picks) if count), default=0)
