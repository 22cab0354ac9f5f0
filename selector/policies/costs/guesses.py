"""A first guess at what each arm's session costs, from published costs or else from the price of its model."""

import math
from statistics import fmean

from selector.base.model_names import split_effort
from selector.base.names import split_arm
from selector.config.settings import Settings
from selector.model.measures import CENT
from selector.model.prices import list_price, user_price
from selector.model.published import matched_scores

# The millions of tokens in a typical session. Only the guesses' ratios matter once any session has reported a cost.
_INPUT, _CACHED_INPUT, _OUTPUT = 0.08, 0.8, 0.02


def cost_guesses(settings: Settings, arms: list[str]) -> dict[str, float]:
    """Return the dollars for each arm of which anything is known. There are none unless costs can sway a pick."""
    if not (settings.cost_weight or settings.budget.daily is not None or settings.budget.monthly is not None):
        return {}
    tables = [
        {arm: match.cost for arm, match in matches.items() if match.cost is not None}
        for matches in matched_scores(settings, arms).values()
    ]
    published = _combined([_logs(table) for table in sorted(tables, key=len, reverse=True)])
    priced = _logs({arm: cost for arm in arms if (cost := _typical_session(settings, arm)) is not None})
    guesses = _aligned(priced, published) | published
    return {arm: round(max(math.exp(guesses[arm]) - CENT, 0.0), 4) for arm in arms if arm in guesses}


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
