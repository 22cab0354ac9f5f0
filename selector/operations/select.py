"""`select`: pick the arm for a session."""

from selector.base import validation
from selector.base.errors import Conflict, Refused
from selector.base.model_names import split_effort
from selector.base.names import Context, split_arm
from selector.base.validation import clean_context
from selector.base.wording import command
from selector.engine.transaction import Transaction
from selector.model.events import Selected, SessionStatus
from selector.model.sessions import Session
from selector.operations.messages import Change, RawContext, Reply, check_id
from selector.selection.exploration import forced_reason
from selector.selection.pick import Pick
from selector.selection.stages import run_stages


class Select(Change):
    """Pick the arm for a session. Asking again with the same id returns the same decision.

    `launcher` identifies who will run the session. While it is pending, a different launcher gets a conflict.
    """

    id: str | None = None
    context: RawContext = {}
    only: list[str] | None = None
    exclude: list[str] = []
    count: int = 1
    force_explore: bool = False
    preview: bool = False  # record nothing
    launcher: str | None = None

    def verify(self) -> None:
        check_id(self.id)
        if self.launcher is not None:
            validation.check_text("the launcher", self.launcher)
        if not 1 <= self.count <= validation.MAX_ARMS:
            raise Refused(f"the count {self.count} is out of range; ask for 1 to {validation.MAX_ARMS:,} arms")


class Decision(Reply):
    """A pick. With several arms, `arm` is the most probable one, and the probabilities are those of inclusion."""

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


def select(tx: Transaction, request: Select) -> Decision:
    tx = tx.dry_run() if request.preview else tx
    context = {key: value for key, value in clean_context(request.context).items() if value}
    session = tx.session(request.id or tx.new_id(request.key))
    if session.decision and not (session.status is SessionStatus.VOIDED and request.id):
        return _repeat_decision(session, session.decision, request)
    if session.status is SessionStatus.GRADED:
        raise Conflict(f"session {session.id!r} was already observed and graded; give this session another id")
    if request.count > 1 and tx.state.settings.kind == "one-of":
        raise Refused('a one-of bandit runs one arm a session; for several, make a bandit with kind = "many-of"')
    pick = run_stages(Pick(tx, context, request.count, request.only, request.exclude, request.force_explore))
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
    )
    tx.emit(event)
    return decision_of(event)


def _repeat_decision(session: Session, decision: Selected, request: Select) -> Decision:
    has_other_launcher = request.launcher and decision.launcher not in ("", request.launcher)
    if has_other_launcher and session.status is SessionStatus.PENDING:
        fix = command("void", session.id, "--reason", "cancelled")
        raise Conflict(f"session {session.id!r} is being run from elsewhere. If that run has died: {fix}")
    return decision_of(decision)


def _reason(pick: Pick, arm: str) -> str:
    if len(pick.arms) == 1:
        return "the only eligible arm"
    tx = pick.tx
    return (
        f"{tx.state.settings.policy} gave it a probability of {pick.probabilities[arm]:.1%} among"
        f" {len(pick.arms)} arms: {tx.policy.reason(tx.state, arm, pick.context, tx.now)}"
        + (f"; the budget allows ${pick.allowance:,.2f} a session" if pick.is_over_budget else "")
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
    )
