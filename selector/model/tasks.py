"""One task's current status, computed from its attempts. No task is kept in memory."""

from typing import Literal, NamedTuple

from selector.model.events import SessionStatus
from selector.model.sessions import Session

TaskStatus = Literal["open", "pending", "solved", "out-of-rungs"]


def grade_of(attempt: Session) -> float | None:
    """Return the attempt's grade, or None if it has none or it was retracted."""
    outcome = attempt.outcome if attempt.status is SessionStatus.GRADED else None
    return sum(credit.grade for credit in outcome.credits) / len(outcome.credits) if outcome else None


def cost_of(attempt: Session) -> float | None:
    """Return what the attempt cost, even if it was voided."""
    known = attempt.figures
    return known.cost if known else None


class Task(NamedTuple):
    id: str
    attempts: list[Session]  # oldest first
    rungs: int
    passing_grade: float

    def is_solved_by(self, attempt: Session) -> bool:
        return (grade_of(attempt) or 0.0) >= self.passing_grade

    @property
    def winner(self) -> Session | None:
        return next(filter(self.is_solved_by, self.attempts), None)

    @property
    def pending(self) -> Session | None:
        return next((each for each in self.attempts if each.status is SessionStatus.PENDING), None)

    @property
    def failures(self) -> list[Session]:
        """The attempts that used a rung. One that was voided or has expired uses none."""
        return [each for each in self.attempts if each.status is SessionStatus.GRADED and not self.is_solved_by(each)]

    @property
    def spent(self) -> float:
        """The dollars that its attempts have reported."""
        return sum(cost_of(each) or 0.0 for each in self.attempts)

    @property
    def status(self) -> TaskStatus:
        if self.winner:
            return "solved"
        if self.pending:
            return "pending"
        return "out-of-rungs" if len(self.failures) >= self.rungs else "open"
