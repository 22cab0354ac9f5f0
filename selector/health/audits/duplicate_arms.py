"""One arm under two names."""

import re
from collections.abc import Iterator

from selector.base.names import split_arm
from selector.base.wording import command
from selector.health.subject import Subject
from selector.model.findings import Finding

_DATE = re.compile(r"20\d{6}|latest")


def duplicate_arms(subject: Subject) -> Iterator[Finding]:
    """Report arms whose names differ only in spelling, a vendor prefix or a date suffix."""
    state = subject.state
    first_of: dict[tuple[str, ...], str] = {}
    for name in state.settings.arms:
        first_of.setdefault(_name_parts(name), name)
    for name in state.settings.arms:
        twin = next((first_of[form] for form in _shorter_forms(name) if first_of.get(form, name) != name), None)
        if twin is None:
            continue
        minor, major = sorted((name, twin), key=lambda arm: state.arms[arm].evidence.grades)
        counts = [state.arms[arm].evidence.grades for arm in (minor, major)]
        message = (
            f"{minor} ({counts[0]:,} grades) and {major} ({counts[1]:,}) look like one arm under two names, which"
            " splits its evidence. A merge adds the evidence up and keeps one prior. If they do differ, silence this."
        )
        # The finding names the longer spelling, which stays the same as the counts change.
        yield Finding("duplicate-arms", "fault", name, message, command("arms", "alias", minor, major))


def _name_parts(arm: str) -> tuple[str, ...]:
    """Split a name into the harness, as one word, followed by the model's words and numbers."""
    harness, model = split_arm(arm.casefold())
    return "".join(re.findall(r"[^\W_]+", harness or "")), *re.findall(r"[^\W\d_]+|\d+|[+#]+", model or arm.casefold())


def _shorter_forms(arm: str) -> Iterator[tuple[str, ...]]:
    harness, *words = _name_parts(arm)
    yield harness, *words
    if not harness:
        return
    undated = words[:-1] if len(words) > 2 and _DATE.fullmatch(words[-1]) else words
    for form in (words, undated):
        for start in range(len(form) - 1):
            if form[start].isdigit():
                break
            yield harness, *form[start:]
