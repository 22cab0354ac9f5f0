"""`select`: pick the arm for a session."""

from collections.abc import Iterator
from copy import deepcopy

from selector.base import validation
from selector.base.errors import Conflict, Refused
from selector.base.model_names import split_effort
from selector.base.names import Context, overlay, split_arm
from selector.base.validation import clean_context
from selector.base.wording import command
from selector.config.ladder import check_rungs
from selector.engine.transaction import Transaction
from selector.model.events import Attempted, Selected, SessionStatus
from selector.model.guards import call_warnings
from selector.model.plans import LadderPlan, LadderStep
from selector.model.sessions import Session
from selector.model.tasks import Task
from selector.operations.messages import Change, RawContext, Reply, check_id
from selector.operations.tasks import check_open
from selector.selection.budget import session_cap
from selector.selection.exploration import forced_reason
from selector.selection.ladder import plan_of
from selector.selection.pick import Pick
from selector.selection.stages import run_stages

BUDGET_REASON = "the budget allows"  # in the reason of each pick that the budget steered


class Select(Change):
    """Pick the arm for a session. Asking again with the same id returns the same decision.

    `only` and `exclude` name arms, harnesses or pools. An arm's own name wins.
    `launcher` identifies who will run the session. While it is pending, a different launcher gets a conflict.
    With `task`, the session is that task's next attempt, of at most `rungs` [the setting `ladder.rungs`].
    """

    id: str | None = None
    context: RawContext = {}
    only: list[str] | None = None
    exclude: list[str] = []
    count: int = 1
    force_explore: bool = False
    preview: bool = False  # record nothing
    launcher: str | None = None
    task: str | None = None
    rungs: int | None = None

    def verify(self) -> None:
        check_id(self.id)
        if self.launcher is not None:
            validation.check_text("the launcher", self.launcher)
        if self.task is not None:
            validation.check_text("the task id", self.task)
        if self.rungs is not None:
            check_rungs(self.rungs)
            if self.task is None:
                raise Refused("rungs count the attempts at one task; give the task's id too")
        if not 1 <= self.count <= validation.MAX_ARMS:
            raise Refused(f"the count {self.count} is out of range; ask for 1 to {validation.MAX_ARMS:,} arms")


class Decision(Reply):
    """A pick. With several arms, `arm` is the most probable one, and the probabilities are those of inclusion.

    An attempt at a task has its `task`, its `rung` from 1, and the `plan` for the rest of the ladder. `cap` is
    the most dollars that the session may cost, under the setting `budget.session`.
    """

    id: str
    arm: str
    harness: str | None
    model: str | None
    arms: list[str]
    probability: float
    probabilities: dict[str, float]
    reason: str
    policy: str
    context: Context
    forced: bool
    effort: str | None = None
    task: str | None = None
    rung: int | None = None
    plan: LadderPlan | None = None
    cap: float | None = None


def select(tx: Transaction, request: Select) -> Decision:
    tx = tx.dry_run() if request.preview else tx
    context = {key: value for key, value in clean_context(request.context).items() if value}
    session = tx.session(request.id or tx.new_id(request.key))
    if session.decision and not (session.status is SessionStatus.VOIDED and request.id):
        decision = _repeat_decision(session, session.decision, request)
        decision.warnings += call_warnings(tx.state, decision.context)
        return decision
    if session.status is SessionStatus.GRADED:
        raise Conflict(f"session {session.id!r} was already observed and graded; give this session another id")
    if session.logged:
        raise Conflict(f"session {session.id!r} was imported from a harness's log; give this session another id")
    if request.count > 1 and tx.state.settings.kind == "one-of":
        raise Refused('a one-of bandit runs one arm a session; for several, make a bandit with kind = "many-of"')
    task = None if request.task is None else _open_task(tx, request.task, request.rungs)
    if task and task.attempts:
        context = _context_of_retry(task.attempts[-1], clean_context(request.context))
    pick = run_stages(Pick(tx, context, request.count, request.only, request.exclude, request.force_explore, task))
    arms, forced_by = pick.draw()
    event = Selected(
        id=session.id,
        arms=arms,
        probabilities=pick.overall_probabilities,
        policy=tx.state.settings.policy,
        reason=forced_reason(pick, arms[0], forced_by) if forced_by else _reason(pick, arms[0]),
        forced=forced_by,
        context=context,
        left_out=pick.left_out,
        launcher=request.launcher or "",
        other_reasons=[_reason(pick, arm) for arm in arms[1:]],
    )
    event.cap = session_cap(tx.state, arms)
    if task and pick.planner:
        event.task, event.rung = task.id, len(task.failures) + 1
        event.plan, event.retry = plan_of(pick, arms[0]), pick.planner.retry(arms[0])
    tx.emit(event)
    decision = decision_of(event)
    if tx.state.settings.limits:
        decision.warnings += call_warnings(tx.state, context)
    if task and event.plan:
        tx.emit(Attempted(task=task.id, session=event.id, rungs=request.rungs))
        decision.warnings += _ladder_warnings(pick, task, event.plan.steps[0])
    return decision


def _open_task(tx: Transaction, task_id: str, rungs: int | None) -> Task:
    if tx.state.settings.kind != "one-of":
        raise Refused("a task's attempts run one arm each, and this bandit is many-of; use a one-of bandit")
    check_open(tx, task := tx.task(task_id, rungs))
    return task


def _context_of_retry(last: Session, given: Context) -> Context:
    """Return the context of the task's last attempt, with any changes that the caller gives."""
    known = last.outcome or last.decision
    validation.check_context_size(context := overlay(known.context if known else {}, given))
    return context


def _ladder_warnings(pick: Pick, task: Task, first: LadderStep) -> Iterator[str]:
    settings = pick.tx.state.settings
    if not task.attempts and task.rungs > 1 and pick.is_planned and not settings.cost_weight:
        yield (
            "cost_weight is 0, so the ladder is planned for solving at almost any price."
            " If a solved task is worth $20, set cost_weight = 0.05 in selector.toml."
        )
    if settings.ladder.max_cost is not None and (first.cost or 0.0) > settings.ladder.max_cost:
        yield f"every arm is expected to exceed ladder.max_cost; {first.arm} runs, as its cost is not yet sure"


def _repeat_decision(session: Session, decision: Selected, request: Select) -> Decision:
    if request.task is not None and request.task != decision.task:
        raise Conflict(f"session {session.id!r} is not an attempt at task {request.task!r}; give this one another id")
    has_other_launcher = request.launcher and decision.launcher not in ("", request.launcher)
    if has_other_launcher and session.status is SessionStatus.PENDING:
        fix = command("void", session.id, "--reason", "cancelled")
        raise Conflict(f"session {session.id!r} is being run from elsewhere. If that run has died: {fix}")
    return decision_of(decision)


def _reason(pick: Pick, arm: str) -> str:
    if pick.task and pick.tx.state.settings.ladder.pin:
        return "the next arm of the pinned ladder that may run"
    if len(pick.arms) == 1:
        return "the only eligible arm"
    tx, after = pick.tx, ", after forced exploration's share" * bool(pick.exploration)
    return (
        f"{tx.state.settings.policy} gave it a probability of {pick.overall_probabilities[arm]:.1%} among"
        f" {len(pick.arms)} arms{after}: {tx.policy.reason(tx.state, arm, pick.context, tx.now)}"
        + (" on a first attempt" if pick.task and pick.task.failures else "")
        + (f"; {BUDGET_REASON} ${pick.allowance:,.2f} a session" if pick.is_over_budget else "")
    )


def decision_of(event: Selected) -> Decision:
    arm = event.arms[0]
    harness, named = split_arm(arm)
    model, effort = split_effort(named) if named else (None, None)
    return Decision(
        id=event.id,
        arm=arm,
        harness=harness,
        model=model,
        effort=effort,
        arms=list(event.arms),
        probability=event.probabilities[arm],
        probabilities=dict(event.probabilities),
        reason=event.reason,
        policy=event.policy,
        context=dict(event.context),
        forced=event.forced is not None,
        task=event.task or None,
        rung=event.rung or None,
        plan=event.plan and deepcopy(event.plan),
        cap=event.cap,
    )
