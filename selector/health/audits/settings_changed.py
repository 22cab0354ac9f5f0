"""An edit of selector.toml that may have been an accident."""

from collections.abc import Iterator

from selector.base.times import iso
from selector.base.wording import command
from selector.health.subject import Subject
from selector.model.findings import Finding


def settings_changed(subject: Subject) -> Iterator[Finding]:
    """Report recent file edits that retired an arm or changed the decay rule, if they are still in effect."""
    state, noted = subject.state, set()
    for edit in subject.edits:
        prefix = f"An edit of selector.toml at {iso(edit.at)}"
        for arm in edit.retired:
            if arm in state.arms and arm not in state.settings.arms and arm not in noted and edit.source == "file":
                message = f"{prefix} retired {arm}, which keeps its {state.arms[arm].evidence.grades:,} grades."
                yield Finding("settings-changed", "note", arm, message, command("arms", "restore", arm))
            noted.add(arm)
        if (old := edit.former_decay) and "" not in noted:
            noted.add("")
            if edit.source == "file":
                rest = ("--rate", old.rate) if old.rate else ("--half-life", old.half_life) if old.half_life else ()
                message = (
                    f"{prefix} changed the decay from {old} to {edit.settings.decay}. If that was not meant, undo it."
                )
                yield Finding("settings-changed", "note", None, message, command("decay", "set", old.scope, *rest))
