"""An arm that breaks a guardrail."""

from collections.abc import Iterator

from selector.base.wording import command
from selector.health.subject import Subject
from selector.model.eligibility import broken_guardrail
from selector.model.findings import Finding


def guardrails(subject: Subject) -> Iterator[Finding]:
    state = subject.state
    for name in state.settings.arms:
        if why := broken_guardrail(state, name):
            message = (
                f"{name} is {why}, so it is not being picked. Once the cause is fixed, a reset gives it a new trial;"
                " or loosen the guardrail in selector.toml."
            )
            yield Finding("guardrail", "fault", name, message, command("arms", "reset", name))
