"""Grades that have fallen: for an arm, for a harness or for everything."""

from collections.abc import Iterator

from selector.base.times import iso
from selector.base.wording import command, listed
from selector.health.subject import Subject
from selector.model.findings import Finding


def declines(subject: Subject) -> Iterator[Finding]:
    for drop in subject.drops:
        since = iso(drop.since)
        lead = f"Since {since}, {drop}, beyond noise and beyond any change in the mix of contexts."
        figures = {"before": drop.before, "after": drop.after, "grades": drop.grades}
        if drop.harness:
            message = (
                f"{lead} Its arms fell together ({listed(drop.arms)}), so suspect the harness, or how the grader reads"
                " its transcripts, and not the models. If the grades are wrong, retract them."
            )
            fix = command("amend", "--harness", drop.harness, "--since", since, "--retract")
            yield Finding("harness-drop", "fault", None, message, fix, drop.harness, figures)
        elif drop.arm is None:
            message = f"{lead} Suspect the grader, or what all the arms share. If the grades are wrong, retract them."
            fix = command("amend", "--since", since, "--retract")
            yield Finding("declining", "fault", None, message, fix, figures=figures)
        elif drop.arm in subject.state.settings.arms:
            message = (
                f"{lead} Most likely its model changed. The bandit is picking it less; a reset clears its evidence."
            )
            yield Finding("declining", "note", drop.arm, message, command("arms", "reset", drop.arm), figures=figures)
