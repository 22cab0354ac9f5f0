"""A posterior that holds more evidence than its grades could have given it."""

from collections.abc import Iterator

from selector.base.wording import command, counted
from selector.health.subject import Subject
from selector.model.evidence import Evidence
from selector.model.findings import Finding

_SLACK = 2.0  # the pseudo-observations that another tool's prior may add


def impossible(evidence: Evidence) -> bool:
    """Whether the evidence is negative or exceeds its grades. Each adds 1 to alpha + beta, and decay only subtracts."""
    return min(evidence.successes, evidence.failures) < -1e-9 or evidence.weight > evidence.grades + _SLACK


def impossible_evidence(subject: Subject) -> Iterator[Finding]:
    for name, arm in subject.state.arms.items():
        cells = {"": arm.evidence} | {f" in the context {key}": arm.context(key) for key in arm.contexts}
        for where, cell in cells.items():
            if impossible(cell):
                message = (
                    f"{name}{where} is at Beta({1 + cell.successes:,.2f}, {1 + cell.failures:,.2f}) after"
                    f" {counted(cell.grades, 'grade')}, and each grade adds just 1 to alpha + beta, and takes nothing"
                    " from either. The likely cause is a backfill or an edit that wrote to the posterior directly."
                )
                fix = ("import", subject.file, "--impossible", "reset") if subject.file else ("arms", "reset", name)
                figures = {"evidence": cell.weight, "grades": cell.grades}
                yield Finding("impossible-evidence", "fault", name, message, command(*fix), figures=figures)
                break
