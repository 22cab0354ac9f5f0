"""Audit findings, and the silences that suppress them."""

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
        """The fields that identify a finding from one audit to the next, even as its figures change."""
        return self.check, self.severity, self.arm, self.harness


class Silence(Struct, frozen=True):
    """Suppresses a check's findings until a given time. If `arm` is None, it covers all of them."""

    check: str
    arm: str | None
    reason: str
    until: float

    def covers(self, finding: Finding, now: float) -> bool:
        return now < self.until and self.check == finding.check and self.arm in (None, finding.arm)
