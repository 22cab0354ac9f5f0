"""Tasks as callers see them: whether one may have another attempt, its attempts so far, and today's ladders."""

from selector.base.errors import Conflict, NotFound, TaskSettled, TryLater
from selector.base.names import Context, parse_context_key
from selector.base.records import Record
from selector.base.validation import quoted
from selector.base.wording import command, counted, dollars
from selector.engine.transaction import Transaction
from selector.model.events import SessionStatus
from selector.model.plans import LadderPlan
from selector.model.sessions import Session, arms_of
from selector.model.state import State
from selector.model.tasks import Task, TaskStatus, cost_of, grade_of
from selector.operations.endings import known_session
from selector.selection.ladder import plan_of
from selector.selection.pick import Pick
from selector.selection.stages import run_stages

_MAX_LADDERS = 10


class AttemptView(Record):
    """One attempt at a task.

    Attributes:
        id: The session's id.
        arm: The arm that ran.
        rung: Its place on the ladder when it was picked, from 1.
        standing: "pending", "graded", "voided" or "expired".
        grade: Its grade, or None if it has none.
        cost: Its cost in dollars, or None if it reported none.
        solved: Whether its grade solves the task.
        taken_back: Whether it did, until it was amended.
    """

    id: str
    arm: str
    rung: int
    standing: str
    grade: float | None
    cost: float | None
    solved: bool
    taken_back: bool = False


class TaskView(Record):
    """A task and its attempts.

    Attributes:
        id: The task's id.
        status: "solved", "out-of-rungs", "pending" while an attempt awaits its grade, or else "open". Whether an open
            task is worth another attempt is judged at each `select`.
        rungs: The most graded attempts that it may have.
        spent: The dollars that its attempts have reported.
        attempts: The attempts, oldest first.
    """

    id: str
    status: TaskStatus
    rungs: int
    spent: float
    attempts: list[AttemptView]


class LadderView(Record):
    """The ladder that a new task would most likely get.

    Attributes:
        context: A busy key and value, or nothing for a task with no context.
        plan: The ladder.
    """

    context: Context
    plan: LadderPlan


def check_open(tx: Transaction, task: Task) -> None:
    """Raise an error unless the task may have another attempt."""
    if winner := task.winner:
        raise TaskSettled(
            f"task {task.id!r} is solved, by {arms_of(tx.state, winner)[0]} in session {winner.id}", "solved"
        )
    if pending := task.pending:
        raise Conflict(
            f"task {task.id!r} has an attempt under way, session {pending.id}. Grade it first, or if it has died:"
            f" {command('void', pending.id, '--reason', 'cancelled')}"
        )
    if task.status == "out-of-rungs":
        attempts = counted(len(task.failures), "attempt")
        raise TaskSettled(f"task {task.id!r} is unsolved after {attempts}, and is out of rungs", "out-of-rungs")


def session_or_winner(tx: Transaction, name: str, may_be_task: bool) -> Session:
    """Return the session with this id, or else the winner of the task with this id, even if that was taken back."""
    if (session := tx.session(name)).status is not SessionStatus.UNKNOWN:
        return session
    if not (task := tx.task(name)).attempts:
        return known_session(tx, name)
    taken_back = (each for each in reversed(task.attempts) if each.outcome and each.outcome.taken_back)
    if may_be_task and (winner := task.winner or next(taken_back, None)):
        return winner
    problem = "has no winning attempt" if may_be_task else "stands for its winner only with a signal or --amend"
    raise NotFound(
        f"{name!r} is a task, which {problem}; give an attempt's id, such as its last, {task.attempts[-1].id}"
    )


def check_veto_is_new(tx: Transaction, task_id: str, winner: Session, signals: dict[str, float]) -> None:
    """Refuse a veto by the task's id if an earlier winner has had it, since it may be that one delivered again."""
    vetoes = {name for name, value in signals.items() if value > 0 and tx.state.settings.grade.get(name) == "veto"}
    for attempt in tx.task(task_id).attempts if vetoes else ():
        if attempt.id != winner.id and attempt.signals and any(attempt.signals.signals.get(name) for name in vetoes):
            raise Conflict(
                f"task {task_id!r} has had that veto for session {attempt.id}, so this may be a repeat. If it is meant"
                f" for the latest winner, give that session's id: {winner.id}"
            )


def task_view(tx: Transaction, task_id: str) -> TaskView:
    task = tx.task(task_id)
    if not task.attempts:
        raise NotFound(f"no task has the id {quoted(task_id)}; check the id and the bandit with `selector log`")

    def view(attempt: Session) -> AttemptView:
        arm, rung = arms_of(tx.state, attempt)[0], attempt.decision.rung if attempt.decision else 0
        figures = grade_of(attempt), cost_of(attempt), task.is_solved_by(attempt)
        return AttemptView(
            attempt.id, arm, rung, attempt.status.value, *figures, bool(attempt.outcome and attempt.outcome.taken_back)
        )

    return TaskView(task.id, task.status, task.rungs, round(task.spent, 6), list(map(view, task.attempts)))


def describe_task(task: TaskView) -> list[str]:
    unknown = sum(each.cost is None for each in task.attempts)
    spent = dollars(task.spent) + f", not counting {unknown:,} with no reported cost" * bool(unknown)
    status = {"pending": "under way"}.get(task.status, task.status.replace("-", " "))
    lines = [f"Task {task.id!r} is {status}. It has had {counted(len(task.attempts), 'attempt')}, for {spent}."]
    for each in task.attempts:
        result = f"is {each.standing}" if each.grade is None else f"got {each.grade:g}"
        cost = "" if each.cost is None else f", for {dollars(each.cost)}"
        lines.append(f"Rung {each.rung}: {each.arm} {result}{cost} (session {each.id}).")
    return lines


def has_ladders(state: State) -> bool:
    return state.settings.kind == "one-of" and bool(state.tasks or "ladder" in state.written)


def ladder_views(tx: Transaction, context: Context) -> list[LadderView]:
    """Return today's ladder for this context, or else for none and for each busy one, if the bandit has tasks."""
    if not has_ladders(tx.state):
        return []
    busy = tx.policy.busy_facets(tx.state)
    facets = ["", *sorted(busy, key=lambda facet: -busy[facet])[:_MAX_LADDERS]]
    contexts = [context] if context else map(parse_context_key, facets)
    return [LadderView(each, usual_plan(pick)) for each in contexts if (pick := first_pick(tx, each))]


def first_pick(tx: Transaction, context: Context) -> Pick | None:
    """Return the pick for a new task's first attempt, or None if no task can start."""
    ladder = tx.state.settings.ladder
    try:
        return run_stages(Pick(tx, context, task=Task("", [], ladder.max_rungs, ladder.solved)))
    except (TryLater, TaskSettled):
        return None


def usual_plan(pick: Pick) -> LadderPlan:
    return plan_of(pick, max(pick.probabilities, key=pick.probabilities.__getitem__))
