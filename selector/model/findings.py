"""What an audit finds."""

from typing import Literal

from msgspec import Struct

from selector.base.records import Record

Severity = Literal["fault", "note"]


class Finding(Record):
    """`message` has the figures and the likely cause, and `fix` is a command to paste."""

    check: str
    severity: Severity
    arm: str | None
    message: str
    fix: str
    harness: str | None = None
    figures: dict[str, float] = {}

    @property
    def identity(self) -> tuple[str, str, str | None, str | None]:
        """What makes it the same finding from one audit to the next, while its figures move."""
        return self.check, self.severity, self.arm, self.harness


class Silence(Struct, frozen=True):
    """With no `arm`, it covers every finding of the check."""

    check: str
    arm: str | None
    reason: str
    until: float

    def covers(self, finding: Finding, now: float) -> bool:
        return now < self.until and self.check == finding.check and self.arm in (None, finding.arm)
