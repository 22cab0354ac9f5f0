"""Works out which arms are resting (temporarily unavailable), and until when. This never affects a posterior."""

from selector.base.times import iso, parse_duration
from selector.model.quotas import Usage
from selector.model.rests import Rest, describe_scope, scopes_of
from selector.model.state import State


def usage_of(state: State, pool: str, now: float) -> Usage:
    return state.usage.get(pool, Usage()).during(state.settings.pools[pool].window(now)[0])


def resting_scopes(state: State, now: float) -> dict[str, Rest]:
    """Return each scope that may not run now, with the rest that ends last."""
    causes = list(state.rests.items())
    for scope, breaker in state.breakers.items():
        if probe := state.pending.get(breaker.probe or ""):
            # If a probe's launcher died, the scope must not stay blocked until that session expires.
            lapses = probe.at + parse_duration(state.settings.breaker.longest)
            causes.append((scope, Rest(lapses, f"{breaker.reason}; or until its probe {breaker.probe} ends")))
    for name, pool in state.settings.pools.items():
        if pool.has_allowance and usage_of(state, name, now).sessions_left(pool) <= 0:
            causes.append((f"pool:{name}", Rest(pool.window(now)[1], "its allowance is used up")))
    return {scope: rest for scope, rest in sorted(causes, key=lambda cause: cause[1].until) if rest.until > now}


def resting_arms(state: State, now: float) -> dict[str, tuple[str, Rest]]:
    """Return the active arms that may not run now, each with the scope and the rest that ends last."""
    if not (state.rests or state.breakers or state.settings.pools) or not (scopes := resting_scopes(state, now)):
        return {}
    arms = {}
    for arm in state.settings.arms:
        if causes := [(scope, scopes[scope]) for scope in scopes_of(state.settings.pools, arm) if scope in scopes]:
            arms[arm] = max(causes, key=lambda cause: cause[1].until)
    return arms


def why_resting(scope: str, rest: Rest) -> str:
    """Describe a rest, as a phrase that completes "ARM is ..."."""
    shared_with = "" if scope.startswith("arm:") else f" with {describe_scope(scope)}"
    return f"resting{shared_with} until {iso(rest.until)} ({rest.reason})"
