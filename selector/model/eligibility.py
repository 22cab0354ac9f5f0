"""Decides which arms may run a session, given context limits, guardrails and rests."""

import math

from selector.base.names import Context
from selector.config.settings import Limit
from selector.model.availability import resting_arms, why_resting
from selector.model.measures import Measure
from selector.model.state import State

_MIN_EVIDENCE = 7.5  # the effective sample size that a metric needs before its guardrail applies


def limit_violation(limit: Limit, context: Context) -> str | None:
    """Return why a limit excludes its arm from this context, or None if it does not."""
    for key, values in limit.only.items():
        if context.get(key) not in values:
            return f"limited to {key}={'|'.join(values)}"
    for key, values in limit.never.items():
        if context.get(key) in values:
            return f"barred from {key}={context[key]}"
    return None


def broken_guardrail(state: State, name: str) -> str | None:
    """Describe the guardrail that the arm clearly breaks, if any. The test is strict, as it runs after every grade."""
    for metric, rule in state.settings.metrics.items():
        measure = state.arms[name].measure(metric) if rule.min is not None or rule.max is not None else None
        if measure is None or measure.weight < _MIN_EVIDENCE:
            continue
        for side, bound, sign in (("over", rule.max, 1), ("under", rule.min, -1)):
            if bound is not None and sign * (measure.mean - bound) > _margin_of_error(measure, bound):
                record = f"{measure.mean:.4g} over {measure.weight:,.0f} sessions"
                return f"{side} the guardrail of {bound:g} on {metric}, at {record}"
    return None


def _margin_of_error(measure: Measure, bound: float) -> float:
    variance = measure.scatter / (measure.weight - 1)
    if math.isclose(measure.squares, measure.total, abs_tol=1e-9):
        # A run of equal binary values has no sample variance, but an arm exactly at the bound would have this much.
        variance = max(variance, bound * (1 - bound))
    return (3 + 10 / measure.weight) * math.sqrt(variance / measure.weight) + 1e-9 * abs(measure.mean)


def arms_within_guardrails(state: State) -> list[str]:
    """Return the active arms that break no guardrail."""
    return [arm for arm in state.settings.arms if not broken_guardrail(state, arm)]


def eligible(state: State, context: Context, now: float | None = None) -> tuple[list[str], dict[str, str]]:
    """Return the active arms that may run in this context, and the reason why each other one may not.

    If `now` is None, rests are ignored.
    """
    arms = state.settings.arms
    left_out = {
        arm: why
        for arm, limit in state.settings.limits.items()
        if (why := limit_violation(limit, context)) and arm in arms
    }
    if state.settings.metrics:
        left_out |= {arm: why for arm in arms if (why := broken_guardrail(state, arm))}
    if now is not None and (resting := resting_arms(state, now)):
        left_out = {arm: why_resting(*cause) for arm, cause in resting.items()} | left_out
    return [arm for arm in arms if arm not in left_out] if left_out else arms, left_out
