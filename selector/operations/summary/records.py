"""The records of a summary: what was solved and spent, what that saved, what changed, and what to do."""

from typing import Literal

from selector.base.records import Record
from selector.operations.messages import Reply


class Dollars(Record):
    """A sum of costs, with how much of it is in doubt.

    Attributes:
        total: The dollars that sessions reported.
        estimated: The part of `total` that was estimated from token counts.
        prepaid: The part of `total` that a prepaid pool covers.
        unknown: How many sessions ran and reported no cost. They are not in `total`.
    """

    total: float
    estimated: float
    prepaid: float
    unknown: int


class Totals(Record):
    """One period's work.

    A graded session with no task counts as a task, and a task belongs to the period of its last attempt.

    Attributes:
        since: When the period began.
        until: When it ended.
        sessions: The sessions, voided and ungraded ones included.
        imported: How many of those came from a file.
        tasks: The tasks that are solved, or have failed so far and have no attempt under way.
        solved: How many of them are solved.
        dollars: What the sessions cost.
        per_solved: The dollars for each solved task, failures and voids included, or None if that is unknown.
        priced: The tasks that `per_solved` is from, which are those with all their costs known.
        unrated: How many of the sessions are from the harnesses' own logs and have no grade. They are not tasks.
        unrated_dollars: What those cost.
    """

    since: str
    until: str
    sessions: int
    imported: int
    tasks: int
    solved: int
    dollars: Dollars
    per_solved: float | None
    priced: int
    unrated: int = 0
    unrated_dollars: float = 0.0


class Share(Record):
    """What was spent on one arm, or in one repository.

    Attributes:
        by: "arm" or "repo".
        name: The arm, a model in the logs that is no arm, or the value of the context's `repo`.
        sessions: Its sessions.
        dollars: What they cost.
        unknown: How many of them ran and reported no cost.
    """

    by: Literal["arm", "repo"]
    name: str
    sessions: int
    dollars: float
    unknown: int


class Amount(Record):
    """An estimate.

    Attributes:
        value: The best guess.
        interval: The range that holds the truth with a probability of 90%.
    """

    value: float
    interval: tuple[float, float]


class Saving(Record):
    """The picked tasks, against one attempt at each by one arm. Exploring and failed attempts are paid for.

    Attributes:
        against: That arm.
        tasks: How many tasks are compared.
        solved: How many more were solved than it would have solved, or None if the data cannot tell.
        dollars: How much less was spent than it would have spent, or None if the data cannot tell.
        priced: The tasks that `dollars` is from, which are those with all their costs known.
    """

    against: str
    tasks: int
    solved: Amount | None
    dollars: Amount | None
    priced: int


class ArmChange(Record):
    """A change in an arm's grades on like tasks, or in its share of the picks.

    Attributes:
        arm: The arm.
        what: "grade" or "traffic".
        before: Its mean grade or its share before.
        after: The same since.
        since: When it changed.
        cause: For traffic, the likeliest cause.
        grades: For grades, how many there have been since.
    """

    arm: str
    what: Literal["grade", "traffic"]
    before: float
    after: float
    since: str
    cause: str | None = None
    grades: int | None = None


class Advice(Record):
    """Something to do about an arm.

    Attributes:
        arm: The arm.
        action: "retire" or "trial".
        why: The reason.
        command: The command that does it.
    """

    arm: str
    action: Literal["retire", "trial"]
    why: str
    command: str


class SummaryLine(Record):
    """One statement of a summary.

    Attributes:
        topic: "work", "spent", "saved", "changed" or "to do".
        text: The statement.
        command: A command that follows from it, if there is one.
    """

    topic: Literal["work", "spent", "saved", "changed", "to do"]
    text: str
    command: str | None = None


class Summary(Reply):
    """A period summed up.

    Attributes:
        period: What was solved and spent.
        before: The same for a period as long, just before it.
        saving: What was saved, against always using one arm.
        changes: The arms that got better or worse, and the big moves of traffic.
        advice: The arms that can be retired, and those that need a trial.
        lines: All of this in sentences.
        spending: Where the period's dollars went.
    """

    period: Totals
    before: Totals
    saving: Saving
    changes: list[ArmChange]
    advice: list[Advice]
    lines: list[SummaryLine]
    spending: list[Share] = []
