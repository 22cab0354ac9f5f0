"""Checks of what voiding a failed session would otherwise hide."""

from collections.abc import Iterator

from selector.core.findings import Finding
from selector.core.rests import scopes_of, spoken
from selector.core.wording import command
from selector.health.subject import Subject

_FEWEST_CRASHES = 4.5  # five, with a little decay
_CRASH_SHARE = 0.2


def crashing_arms(subject: Subject) -> Iterator[Finding]:
    state = subject.state
    for name in state.settings.arms if state.settings.kind == "one-of" else ():
        runs = state.arms[name].runs
        sessions = runs.crashed + runs.graded
        if runs.crashed >= _FEWEST_CRASHES and (rate := runs.crashed / sessions) >= _CRASH_SHARE:
            message = (
                f"{name} crashed in {rate:.0%} of about its last {sessions:,.0f} sessions. A crash is voided, so its"
                f" mean of {subject.mean(name):.2f} tells only of the others. Most likely its harness or its set-up is"
                " broken. Mend that, or retire it; if the crashes are its own doing, grade them 0."
            )
            figures = {"rate": rate, "sessions": sessions}
            yield Finding("crashing", "fault", name, message, command("arms", "retire", name), figures=figures)


def open_breakers(subject: Subject) -> Iterator[Finding]:
    """One trip is a hiccup. This waits for a probe to fail too."""
    state = subject.state
    in_use = {scope for arm in state.settings.arms for scope in scopes_of(state.settings.pools, arm)}
    for scope, breaker in state.breakers.items():
        if breaker.trips > 1 and scope in in_use:
            kind, _, name = scope.partition(":")
            message = (
                f"Sessions on {spoken(scope)} keep failing ({breaker.reason}), so it gets only one probe at a time."
                " Most likely its login, its quota, its permissions or its installation needs you. A probe that runs"
                " ends this; unblock it to end it sooner."
            )
            arm, shared = (name, None) if kind == "arm" else (None, name)
            fix = command("arms", "unblock", name)
            yield Finding("breaker-open", "fault", arm, message, fix, shared, {"failures": breaker.failures})
