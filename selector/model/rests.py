"""Rests (timed pauses) and circuit breakers. Each covers a scope: an arm, harness or pool, written `kind:name`."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from selector.base.errors import NotFound
from selector.base.model_names import provider_of
from selector.base.names import split_arm
from selector.base.validation import quoted, suggest
from selector.config.pools import Pool

FAILURES = ("rate-limit", "auth", "crash", "denied")  # the void reasons that count against what ran
USUAL_REST = 15 * 60.0  # the rest after a rate limit that gives no reset time


class Rest(Struct, frozen=True, array_like=True):
    until: float
    reason: str


class Breaker(Struct):
    """Counts the failures since the last successful start. Sessions are ordered by their pick numbers."""

    failures: int = 0
    failed: int = 0  # the latest pick number at the time of the last failure
    trips: int = 0
    tripped: int = 0  # the latest pick number at the time of the last trip
    reason: str = ""
    probe: str | None = None


def scopes_of(pools: Mapping[str, Pool], arm: str) -> list[str]:
    """Return every scope that covers the arm."""
    return [f"arm:{arm}", *_harness_scope(arm), *_pool_scopes(pools, arm)]


def scopes_named(pools: Mapping[str, Pool], arms: Iterable[str], name: str) -> list[str]:
    """Return the scope of every arm, harness and pool with this name. Raises `NotFound` if there is none."""
    known = {scope for arm in arms for scope in scopes_of(pools, arm)}
    if scopes := [scope for kind in ("arm", "harness", "pool") if (scope := f"{kind}:{name}") in known]:
        return scopes
    names = sorted(scope.partition(":")[2] for scope in known)
    raise NotFound(f"no arm, harness or pool is called {quoted(name)}{suggest(name, names)}")


def scopes_hit(pools: Mapping[str, Pool], arm: str, reason: str) -> list[str]:
    """Return the scopes that a failure affects.

    A rate limit affects the arm's pools, and a failed login or a denial affects its harness. Anything else affects only
    the arm.
    """
    shared = _harness_scope(arm) if reason in ("auth", "denied") else []
    return (_pool_scopes(pools, arm) if reason == "rate-limit" else shared) or [f"arm:{arm}"]


def account_scopes(pools: Mapping[str, Pool], arm: str, arms: Iterable[str]) -> list[str]:
    """Return the scopes that an account-wide limit stops: the arm's pools and harness, except other providers' arms."""
    harness, provider = split_arm(arm)[0], provider_of(split_arm(arm)[1] or "")
    siblings = [other for other in arms if harness and split_arm(other)[0] == harness]
    hit = [other for other in siblings if not provider or provider_of(split_arm(other)[1] or "") in (provider, None)]
    own = _harness_scope(arm) if hit == siblings else [f"arm:{other}" for other in hit]
    return [*(own or [f"arm:{arm}"]), *_pool_scopes(pools, arm)]


def describe_scope(scope: str) -> str:
    """
    >>> describe_scope("pool:max"), describe_scope("arm:codex:gpt-5.4")
    ('the pool max', 'codex:gpt-5.4')
    """
    kind, _, name = scope.partition(":")
    return name if kind == "arm" else f"the {kind} {name}"


def _harness_scope(arm: str) -> list[str]:
    harness = split_arm(arm)[0]
    return [f"harness:{harness}"] if harness else []


def _pool_scopes(pools: Mapping[str, Pool], arm: str) -> list[str]:
    return [f"pool:{name}" for name, pool in pools.items() if pool.holds(arm)]
