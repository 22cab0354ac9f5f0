"""Rests and breakers. Each covers a scope: an arm, a harness or a pool, written as `kind:name`."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from selector.base.model_names import provider_of
from selector.base.names import split_arm
from selector.config.pools import Pool

FAILURES = ("rate-limit", "auth", "crash", "denied")  # the reasons for a void that say something of what ran
USUAL_REST = 15 * 60.0  # after a limit that names no time


class Rest(Struct, frozen=True, array_like=True):
    until: float
    reason: str


class Breaker(Struct):
    """Failures with no later start that went well. Sessions are told apart in time by their number among the picks."""

    failures: int = 0
    failed: int = 0  # the latest pick when the last failure came
    trips: int = 0
    tripped: int = 0  # the latest pick when it last tripped
    reason: str = ""
    probe: str | None = None


def scopes_of(pools: Mapping[str, Pool], arm: str) -> list[str]:
    """Every scope that covers the arm."""
    return [f"arm:{arm}", *_harness_scope(arm), *_pool_scopes(pools, arm)]


def scopes_hit(pools: Mapping[str, Pool], arm: str, reason: str) -> list[str]:
    """A rate limit is the pool's, and a dead login or a denial the harness's. Anything else is the arm's own."""
    shared = _harness_scope(arm) if reason in ("auth", "denied") else []
    return (_pool_scopes(pools, arm) if reason == "rate-limit" else shared) or [f"arm:{arm}"]


def account_scopes(pools: Mapping[str, Pool], arm: str, arms: Iterable[str]) -> list[str]:
    """What a limit on the arm's whole account stops: its pools, and its harness but for arms of other providers."""
    harness, provider = split_arm(arm)[0], provider_of(split_arm(arm)[1] or "")
    siblings = [other for other in arms if harness and split_arm(other)[0] == harness]
    hit = [other for other in siblings if not provider or provider_of(split_arm(other)[1] or "") in (provider, None)]
    own = _harness_scope(arm) if hit == siblings else [f"arm:{other}" for other in hit]
    return [*(own or [f"arm:{arm}"]), *_pool_scopes(pools, arm)]


def spoken(scope: str) -> str:
    """
    >>> spoken("pool:max"), spoken("arm:codex:gpt-5.4")
    ('the pool max', 'codex:gpt-5.4')
    """
    kind, _, name = scope.partition(":")
    return name if kind == "arm" else f"the {kind} {name}"


def _harness_scope(arm: str) -> list[str]:
    harness = split_arm(arm)[0]
    return [f"harness:{harness}"] if harness else []


def _pool_scopes(pools: Mapping[str, Pool], arm: str) -> list[str]:
    return [f"pool:{name}" for name, pool in pools.items() if pool.holds(arm)]
