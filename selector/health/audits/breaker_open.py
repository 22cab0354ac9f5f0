"""A circuit breaker that stays open."""

from collections.abc import Iterator

from selector.base.wording import command
from selector.health.subject import Subject
from selector.model.findings import Finding
from selector.model.rests import describe_scope, scopes_of


def open_breakers(subject: Subject) -> Iterator[Finding]:
    """Report breakers that tripped more than once. A single trip may be transient, so a probe must fail too."""
    state = subject.state
    in_use = {scope for arm in state.settings.arms for scope in scopes_of(state.settings.pools, arm)}
    for scope, breaker in state.breakers.items():
        if breaker.trips > 1 and scope in in_use:
            kind, _, name = scope.partition(":")
            message = (
                f"Sessions on {describe_scope(scope)} keep failing ({breaker.reason}), so it gets only one probe at"
                " a time. Most likely its login, its quota, its permissions or its installation needs fixing."
                " The breaker closes once a probe succeeds, or when you unblock it."
            )
            arm, shared = (name, None) if kind == "arm" else (None, name)
            fix = command("arms", "unblock", name)
            yield Finding("breaker-open", "fault", arm, message, fix, shared, {"failures": breaker.failures})
