"""What a ladder returns, to Python and as the JSON of `run`."""

from typing import Literal

from selector.base.records import Record

TaskEnd = Literal["solved", "out-of-rungs", "not-worth-it", "max-cost", "outage", "ungraded", "interrupted"]


class AttemptResult(Record):
    """One session of a task.

    `plan` is the ladder as it was planned at this pick. `reason` is why the session was voided, if it was, and `why`
    says in words how it ended. `passed` is the verdict of the checks. `ref` is the git ref that keeps its work, or None
    if it changed nothing or its work is in the folder.
    """

    id: str
    arm: str
    rung: int
    plan: str
    solved: bool
    grade: float | None
    passed: bool | None
    reason: str | None
    why: str
    cost: float | None
    estimated: bool
    metrics: dict[str, float]
    exit_code: int | None
    timed_out: bool
    transcript: str | None
    ref: str | None
    warnings: list[str]


class TaskResult(Record):
    """How a task ended.

    `status` is "solved", or else why the bandit gave up: "out-of-rungs", "not-worth-it" or "max-cost". After "outage",
    "ungraded" (a check or the grader gave no verdict) or "interrupted" the task is still open, and can be resumed.

    `arm` is the arm that solved it. `spent` is the known cost in dollars of all its attempts, those of earlier runs
    included, while `attempts` has only those of this run. `start` is the git ref that keeps the folder as this run
    found it, and `rescued` the one that keeps what a killed run had left. `branch` has the change made in a worktree.
    """

    task: str
    status: TaskEnd
    solved: bool
    why: str
    arm: str | None
    spent: float
    attempts: list[AttemptResult]
    start: str | None
    rescued: str | None
    branch: str | None
