"""An arm that often crashes. Crashes are voided, so its grades would otherwise hide them."""

from collections.abc import Iterator

from selector.base.wording import command
from selector.health.subject import Subject
from selector.model.findings import Finding

_MIN_CRASHES = 4.5  # five, with a little decay
_CRASH_SHARE = 0.2


def crashing_arms(subject: Subject) -> Iterator[Finding]:
    state = subject.state
    for name in state.settings.arms if state.settings.kind == "one-of" else ():
        runs = state.arms[name].runs
        sessions = runs.crashed + runs.graded
        if runs.crashed >= _MIN_CRASHES and (rate := runs.crashed / sessions) >= _CRASH_SHARE:
            message = (
                f"{name} crashed in {rate:.0%} of about its last {sessions:,.0f} sessions. A crash is voided, so its"
                f" mean of {subject.mean(name):.2f} covers only the other sessions. Most likely its harness or its"
                " set-up is broken. Fix that, or retire it; if the crashes are its own fault, grade them 0."
            )
            figures = {"rate": rate, "sessions": sessions}
            yield Finding("crashing", "fault", name, message, command("arms", "retire", name), figures=figures)
