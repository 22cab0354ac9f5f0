"""Updates rests, circuit breakers and pool usage."""

from selector.config.pools import TOKENS
from selector.model.availability import usage_of
from selector.model.events import Blocked, EndEvent, Finished, Graded, Selected, SessionStatus, Voided
from selector.model.quotas import Quota
from selector.model.rests import Breaker, Rest, scopes_of
from selector.model.state import State

_USED_NOTHING = ("rate-limit", "auth", "not-run")
_WINDOWS_KEPT = 8


def note_pick(state: State, event: Selected) -> None:
    if state.rests:
        state.rests = {scope: rest for scope, rest in state.rests.items() if rest.until > event.at}
    for scope in _scopes(state, event.arms) if state.breakers else ():
        if (breaker := state.breakers.get(scope)) and breaker.trips:
            breaker.probe = event.id
    _add_usage(state, event.arms, event.at, 1, None)
    for pool, windows in state.quotas.items():
        for quota in windows.values():
            quota.since += any(map(state.settings.pools[pool].holds, event.arms))


def note_finish(state: State, event: Finished) -> None:
    if event.sound:
        _note_successful_start(state, event.id, event.picked)
    if event.earlier:
        _add_usage(state, event.picked, event.began, 0, _reported_tokens(event.earlier), -1)
    # A void that seemed to have used nothing gave its session back to the pool.
    has_run_after_all = _used_nothing(event.was, event.earlier) and not _used_nothing(event.was, event.metrics)
    _add_usage(state, event.picked, event.began, int(has_run_after_all), _reported_tokens(event.metrics))
    for name, pool in state.settings.pools.items() if event.quotas else ():
        if any(map(pool.holds, event.picked)):
            windows = state.quotas.setdefault(name, {})
            for report in event.quotas:
                windows[report.window] = windows.get(report.window, Quota(report.used, report.resets)).after(report)
            for window in sorted(windows, key=lambda each: windows[each].resets)[:-_WINDOWS_KEPT]:
                del windows[window]


def note_ending(state: State, event: EndEvent) -> None:
    """Update breakers and pool usage for a session's ending. Call this before the ending is applied."""
    if not (state.breakers or state.settings.pools or isinstance(event, Voided)):
        return
    if isinstance(event, Graded) and not event.outcome.imported:
        ran = [state.follow(credit.arm, credit.place.seq)[0] for credit in event.outcome.credits]
        _note_successful_start(state, event.id, [arm for arm in ran if arm in event.picked])
        _charge_graded_session(state, event, ran)
    elif isinstance(event, Voided) and event.earlier_status.awaits_grade:
        for scope in event.blames:
            breaker = state.breakers.setdefault(scope, Breaker())
            breaker.failures, breaker.failed = breaker.failures + 1, state.picks
        if _used_nothing(event.reason, event.reported):
            _add_usage(
                state,
                event.picked,
                state.pending[event.id].at if event.earlier_status is SessionStatus.PENDING else event.began,
                -1,
                None,
            )
    for breaker in state.breakers.values():
        if breaker.probe == event.id:
            breaker.probe = None


def block(state: State, event: Blocked) -> None:
    """Start or extend a rest, and record a breaker's trip. A later block never shortens an earlier one."""
    if event.until > state.rests.get(event.scope, Rest(0.0, "")).until:
        state.rests[event.scope] = Rest(event.until, event.reason)
    if event.tripped:
        breaker = state.breakers[event.scope]
        breaker.trips, breaker.tripped, breaker.reason = breaker.trips + 1, state.picks, event.reason


def unblock(state: State, scopes: list[str]) -> None:
    for scope in scopes:
        state.rests.pop(scope, None)
        state.breakers.pop(scope, None)


def follow_settings(state: State) -> None:
    """Bring rests, breakers and usage in line with new settings. Call this after aliases are merged.

    A merged arm keeps the longer of the two rests, and removed pools are forgotten.
    """
    settings = state.settings
    for alias, arm in settings.aliases.items():
        state.breakers.pop(f"arm:{alias}", None)
        if rest := state.rests.pop(f"arm:{alias}", None):
            block(state, Blocked(scope=f"arm:{arm}", until=rest.until, reason=rest.reason))
    known = [*state.rests, *state.breakers]
    unblock(state, [scope for scope in known if scope.startswith("pool:") and scope[5:] not in settings.pools])
    state.usage = {name: usage for name, usage in state.usage.items() if name in settings.pools}
    state.quotas = {name: windows for name, windows in state.quotas.items() if name in settings.pools}
    if not settings.breaker.failures:
        state.breakers = {}


def forget_denials(state: State) -> None:
    """Clear the rests and breakers caused by denied tools, since new permissions may have fixed them."""
    causes: list[tuple[str, Rest | Breaker]] = [*state.rests.items(), *state.breakers.items()]
    unblock(state, [scope for scope, cause in causes if cause.reason.startswith("denied")])


def _scopes(state: State, arms: list[str]) -> list[str]:
    return [scope for arm in arms for scope in scopes_of(state.settings.pools, arm)]


def _note_successful_start(state: State, session_id: str, arms: list[str]) -> None:
    """Close the arms' breakers, unless the session began before the last failure and so proves nothing."""
    if state.breakers and (pending := state.pending.get(session_id)):
        for scope in _scopes(state, arms):
            breaker = state.breakers.get(scope)
            if breaker and (pending.number > breaker.failed or breaker.probe == session_id):
                del state.breakers[scope]


def _reported_tokens(reported: dict[str, float]) -> float | None:
    """Return the token count, or None for zero, which a harness may report when it never got an answer."""
    return reported.get(TOKENS) or None


def _used_nothing(status: str, reported: dict[str, float]) -> bool:
    return status in _USED_NOTHING and not _reported_tokens(reported)


def _charge_graded_session(state: State, event: Graded, ran: list[str]) -> None:
    """Charge the pools of the arms that really ran, in place of the picked arms or those of an earlier grade."""
    began, tokens = event.outcome.occurred, event.outcome.metrics.get(TOKENS)
    if event.outcome.credits[0].place.rounds > state.rounds:
        counted = not _used_nothing(event.was, event.reported)
        _add_usage(state, event.picked, began, -counted, _reported_tokens(event.reported), -1)
        _add_usage(state, ran, began, 1, tokens)
    elif old := event.replaces:
        before = [state.follow(credit.arm, credit.place.seq)[0] for credit in old.credits]
        if (before, old.metrics.get(TOKENS)) != (ran, tokens):
            _add_usage(state, before, began, -1, old.metrics.get(TOKENS), -1)
            _add_usage(state, ran, began, 1, tokens)


def _add_usage(state: State, arms: list[str], began: float, sessions: int, tokens: float | None, sign: int = 1) -> None:
    """Add sessions and tokens to the arms' pools, in the period when the session began. `sign` applies to tokens."""
    for name, pool in state.settings.pools.items():
        if pool.has_allowance and any(map(pool.holds, arms)):
            state.usage[name] = usage = usage_of(state, name, state.at)
            if began >= usage.start:
                usage.sessions = max(usage.sessions + sessions, 0)
                if tokens is not None:
                    usage.tokens, usage.metered = max(usage.tokens + sign * tokens, 0.0), max(usage.metered + sign, 0)
