"""Starts, ends and lists rests: the pauses that follow a manual block, an outage or a tripped circuit breaker."""

from selector.base import validation
from selector.base.errors import Refused
from selector.base.records import Record
from selector.base.times import iso, parse_deadline, parse_duration
from selector.engine.transaction import Transaction
from selector.model.availability import resting_arms, resting_scopes, usage_of, why_resting
from selector.model.events import Blocked, Unblocked, VoidReason
from selector.model.rests import (
    FAILURES,
    USUAL_REST,
    account_scopes,
    describe_scope,
    scopes_hit,
    scopes_named,
    scopes_of,
)
from selector.model.state import State
from selector.operations.messages import Change, Changed


class RestView(Record):
    """A paused arm, harness or pool, as `kind` says. With no `until`, its breaker is open and awaits a probe."""

    kind: str
    name: str
    arms: list[str]
    reason: str
    until: str | None


class QuotaView(Record):
    """`used` is the share that the harness last reported. `sessions_left` is an estimate."""

    window: str
    used: float
    resets: str
    sessions_left: float


class PoolView(Record):
    """`allowed` and `used` count the sessions or the tokens of the period that ends at `resets`."""

    name: str
    arms: list[str]
    allowed: dict[str, float]
    used: dict[str, float]
    resets: str | None
    prepaid: bool = False
    quotas: list[QuotaView] = []


class Block(Change):
    """Pause an arm, a harness or a pool for a duration or until a time. This never shortens an existing pause."""

    name: str
    until: str
    reason: str = "blocked by hand"

    def verify(self) -> None:
        validation.check_text("the reason", self.reason)


class Unblock(Change):
    """Resume an arm, a harness or a pool, including the arms in it, and close their circuit breakers."""

    name: str


def block(tx: Transaction, request: Block) -> Changed:
    scopes, until = _scopes_named(tx.state, request.name), parse_deadline(request.until, tx.now)
    if until <= tx.now:
        raise Refused(f"{iso(until)} has passed; give a later time, or a duration such as 2h")
    for scope in scopes:
        rest(tx, scope, until, request.reason)
    return Changed(describe_rests(tx, scopes))


def unblock(tx: Transaction, request: Unblock) -> Changed:
    state, scopes = tx.state, _scopes_named(tx.state, request.name)
    covered = _arms_under(state, scopes)
    scopes += [f"arm:{arm}" for arm in covered if f"arm:{arm}" not in scopes]
    lifted = [s for s in scopes if s in state.breakers or (s in state.rests and state.rests[s].until > tx.now)]
    if lifted:
        tx.emit(Unblocked(scopes=lifted, arms=_arms_under(state, lifted)))
    still = resting_arms(state, tx.now)
    return Changed(
        [f"{describe_scope(scope)} is no longer resting" for scope in lifted],
        warnings=[f"{arm} is still {why_resting(*still[arm])}" for arm in covered if arm in still][:8],
    )


def rest(tx: Transaction, scope: str, until: float, reason: str, tripped: bool = False) -> None:
    known = tx.state.rests.get(scope)
    if tripped or until > max(known.until if known else 0.0, tx.now):
        arms = _arms_under(tx.state, [scope])
        tx.emit(Blocked(scope=scope, until=until, reason=reason, tripped=tripped, arms=arms))


def scopes_affected(state: State, arms: list[str], reason: VoidReason, whole_account: bool) -> list[str]:
    pools, active = state.settings.pools, state.settings.arms
    hit = (account_scopes(pools, arm, active) if whole_account else scopes_hit(pools, arm, reason) for arm in arms)
    return list(dict.fromkeys(scope for scopes in hit for scope in scopes))


def counts_as_failure(state: State, reason: VoidReason) -> bool:
    """Whether breakers count this void. In a many-of bandit they do not, since no single arm can be blamed."""
    return reason in FAILURES and state.settings.kind == "one-of" and state.settings.breaker.failures > 0


def trip_if_due(tx: Transaction, scope: str, number: int, reason: VoidReason) -> None:
    """Trip the breaker if pick `number` was one failure too many, unless that pick came before the last trip."""
    rule, breaker = tx.state.settings.breaker, tx.state.breakers[scope]
    if breaker.failures >= rule.failures and number > breaker.tripped:
        pause = min(parse_duration(rule.backoff) * 2 ** min(breaker.trips, 40), parse_duration(rule.longest))
        rest(tx, scope, tx.now + pause, f"{reason}: its breaker tripped after {breaker.failures:,} failures", True)


def back_off(tx: Transaction, scope: str, number: int, until: float, reason: VoidReason) -> None:
    """Rest the scope until `until` after a first failure, and twice as long after each probe that also fails."""
    breaker, longest = tx.state.breakers[scope], parse_duration(tx.state.settings.breaker.longest)
    if number <= breaker.tripped:  # the session began before the last trip
        rest(tx, scope, until, reason)
        return
    longer = max(min(USUAL_REST * 2 ** min(breaker.trips, 40), longest) - USUAL_REST, 0.0)
    why = f"{reason}, {breaker.trips + 1} times in a row" if breaker.trips else reason
    rest(tx, scope, until + longer, why, tripped=True)


def end_of_rests(tx: Transaction, scopes: list[str]) -> str | None:
    now = resting_scopes(tx.state, tx.now)
    return max((iso(now[scope].until) for scope in scopes if scope in now), default=None)


def describe_rests(tx: Transaction, scopes: list[str]) -> list[str]:
    now = resting_scopes(tx.state, tx.now)
    return [f"{describe_scope(s)} rests until {iso(now[s].until)} ({now[s].reason})" for s in scopes if s in now]


def rest_views(state: State, now: float) -> list[RestView]:
    """List the rests, the soonest to end first. A breaker that awaits a probe comes last, with no `until`."""
    resting: dict[str, tuple[str, str | None]] = {
        scope: (each.reason, iso(each.until)) for scope, each in resting_scopes(state, now).items()
    }
    for scope, breaker in state.breakers.items():
        if breaker.trips:
            resting.setdefault(scope, (breaker.reason, None))
    return [
        RestView(scope.partition(":")[0], scope.partition(":")[2], arms, *why)
        for scope, why in resting.items()
        if (arms := _arms_under(state, [scope]))
    ]


def pool_views(state: State, now: float) -> list[PoolView]:
    views = []
    for name, pool in state.settings.pools.items():
        arms, usage = _arms_under(state, [f"pool:{name}"]), usage_of(state, name, now)
        used = {"sessions": usage.sessions, "tokens": round(usage.expected_tokens)}
        allowed = {key: limit for key in used if (limit := getattr(pool, key)) is not None}
        resets = iso(pool.window(now)[1]) if allowed else None
        quotas = [
            QuotaView(window, quota.used, iso(quota.resets), round(quota.sessions_left, 1))
            for window, quota in state.quotas.get(name, {}).items()
            if quota.resets > now
        ]
        views.append(PoolView(name, arms, allowed, {key: used[key] for key in allowed}, resets, pool.prepaid, quotas))
    return views


def _arms_under(state: State, scopes: list[str]) -> list[str]:
    wanted = set(scopes)
    return [arm for arm in state.settings.arms if not wanted.isdisjoint(scopes_of(state.settings.pools, arm))]


def _scopes_named(state: State, name: str) -> list[str]:
    return scopes_named(state.settings.pools, state.arms, state.settings.aliases.get(name, name))
