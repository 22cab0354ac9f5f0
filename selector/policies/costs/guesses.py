"""A first guess at what each arm's session costs, from local logs, published costs and the price of its model."""

import math
from statistics import fmean

from selector.base.model_names import split_effort
from selector.base.names import split_arm
from selector.config.settings import Settings
from selector.model.logged import logged_costs
from selector.model.measures import CENT
from selector.model.prices import list_price, user_price
from selector.model.published import matched_scores
from selector.model.state import State

# The millions of tokens in a typical session. Only the guesses' ratios matter once any session has reported a cost.
_INPUT, _CACHED_INPUT, _OUTPUT = 0.08, 0.8, 0.02
_GUESS_SESSIONS = 3.0  # the logged sessions that weigh as much as a guess from prices


def cost_guesses(settings: Settings, arms: list[str]) -> dict[str, float]:
    """Return the dollars for each arm of which anything is known. There are none unless costs can sway a pick."""
    if not _costs_matter(settings):
        return {}
    tables = [
        {arm: match.cost for arm, match in matches.items() if match.cost is not None}
        for matches in matched_scores(settings, arms).values()
    ]
    published = _combined([_logs(table) for table in sorted(tables, key=len, reverse=True)])
    priced = _logs({arm: cost for arm in arms if (cost := _typical_session(settings, arm)) is not None})
    guesses = _aligned(priced, published) | published
    return _dollars({arm: guesses[arm] for arm in arms if arm in guesses})


def with_logged_costs(state: State, guesses: dict[str, float]) -> dict[str, float]:
    """Move the guesses toward what the arms' sessions cost in the harnesses' own logs, and onto that scale."""
    if not (_costs_matter(state.settings) and (logged := logged_costs(state))):
        return guesses
    # The mean logarithm is steadier than the mean, and one factor for all the arms makes up the difference.
    typical = {arm: each.logs / each.weight for arm, each in logged.items()}
    spent = sum(each.total + CENT * each.weight for each in logged.values())
    skew = math.log(spent / sum(each.weight * math.exp(typical[arm]) for arm, each in logged.items()))
    own = {arm: log + skew for arm, log in typical.items()}
    blended = _aligned(_logs(guesses), own)
    for arm, log in own.items():
        share = logged[arm].weight / (logged[arm].weight + _GUESS_SESSIONS)
        blended[arm] = share * log + (1 - share) * blended.get(arm, log)
    return _dollars(blended)


def _costs_matter(settings: Settings) -> bool:
    return bool(settings.cost_weight or settings.budget.daily is not None or settings.budget.monthly is not None)


def _dollars(logs: dict[str, float]) -> dict[str, float]:
    return {arm: round(max(math.exp(log) - CENT, 0.0), 4) for arm, log in logs.items()}


def _typical_session(settings: Settings, arm: str) -> float | None:
    if not (model := split_effort(split_arm(arm)[1] or "")[0]):
        return None
    if (price := user_price(settings.prices, [model]) or list_price(model)) is None:
        return None
    cached = price.input if price.cache_read is None else price.cache_read
    return _INPUT * price.input + _CACHED_INPUT * cached + _OUTPUT * price.output


def _logs(costs: dict[str, float]) -> dict[str, float]:
    return {arm: math.log(cost + CENT) for arm, cost in costs.items()}


def _combined(tables: list[dict[str, float]]) -> dict[str, float]:
    """Average the tables of log costs, on the scale of the first, since some benchmarks have much longer tasks."""
    seen: dict[str, list[float]] = {}
    for table in tables:
        for arm, log in _aligned(table, {arm: fmean(logs) for arm, logs in seen.items()}).items():
            seen.setdefault(arm, []).append(log)
    return {arm: fmean(logs) for arm, logs in seen.items()}


def _aligned(table: dict[str, float], reference: dict[str, float]) -> dict[str, float]:
    """Shift a table of log costs so that it agrees with the reference, on average, about the arms that both have."""
    gaps = [reference[arm] - log for arm, log in table.items() if arm in reference]
    shift = fmean(gaps) if gaps else 0.0
    return {arm: log + shift for arm, log in table.items()}
