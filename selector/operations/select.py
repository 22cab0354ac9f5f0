"""`select`: pick the arm for a session."""

import math

from selector.base import validation
from selector.base.errors import Conflict, Refused, TryLater
from selector.base.model_names import split_effort
from selector.base.names import Context, split_arm
from selector.base.times import iso
from selector.base.validation import clean_context
from selector.base.wording import command
from selector.engine.transaction import Transaction
from selector.model.availability import resting_arms
from selector.model.eligibility import eligible
from selector.model.events import Selected
from selector.model.state import State
from selector.operations.messages import Change, RawContext, Reply, check_id
from selector.policies.sampler import draw
from selector.selection.budget import affordable, paced
from selector.selection.exploration import ForcedExploration, forced_exploration, forced_reason
from selector.selection.quota import within_quotas


class Select(Change):
    """Pick the arm for a session. Asking again with the same id returns the same decision.

    `launcher` names who is going to run it. While the session is pending, another launcher gets a conflict.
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
    """A pick. With several arms, `arm` is the likeliest of them, and probabilities are chances of inclusion."""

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
    tx = tx.rehearsal() if request.preview else tx
    state = tx.state
    context = {key: value for key, value in clean_context(request.context).items() if value}
    session = tx.session(request.id or tx.new_id(request.key))
    if session.decision and not (session.voided and request.id):
        if (
            session.standing == "pending"
            and request.launcher
            and session.decision.launcher not in ("", request.launcher)
        ):
            fix = command("void", session.id, "--reason", "cancelled")
            raise Conflict(f"session {session.id!r} is being run from elsewhere. If that run has died: {fix}")
        return decision_of(session.decision)
    if session.standing == "graded":
        raise Conflict(f"session {session.id!r} was already observed and graded; give this session another id")
    if request.count > 1 and state.settings.kind == "one-of":
        raise Refused('a one-of bandit runs one arm a session; for several, make a bandit with kind = "many-of"')
    arms, left_out = _candidates(state, request, context, tx.now)
    paid_for, limit = affordable(state, arms, tx.now)
    if paid_for is not arms:
        left_out = left_out | dict.fromkeys(sorted(set(arms) - set(paid_for)), "not prepaid, and the budget is spent")
    count = min(request.count, len(paid_for))
    usual, forcing_plan, tight = _plan(tx, paid_for, context, count, request.force_explore, limit)
    forcing = forcing_plan if forcing_plan and tx.rng.random() < forcing_plan.share else None
    # Tossing for the forced part first, and drawing within the part, is one draw from the blend of the two.
    picked = draw(forcing.forced(usual, count) if forcing else usual, count, tx.rng)
    probabilities = forcing_plan.blend(usual, count) if forcing_plan else usual
    if forcing:
        picked.sort(key=lambda arm: arm not in forcing.weights)
    cause = forcing.cause if forcing and picked[0] in forcing.weights else None
    event = Selected(
        id=session.id,
        arms=picked,
        probabilities=probabilities,
        policy=state.settings.policy,
        reason=forced_reason(tx, picked[0], cause) if cause else _reason(tx, picked[0], usual, context, tight),
        forced=cause,
        context=context,
        left_out=left_out,
        launcher=request.launcher or "",
    )
    tx.emit(event)
    return decision_of(event)


def probabilities(tx: Transaction, arms: list[str], context: Context) -> dict[str, float]:
    """The vector that the next pick of one of these arms would be drawn from."""
    try:
        arms, limit = affordable(tx.state, arms, tx.now)
    except TryLater:
        return {}
    usual, forcing_plan, _ = _plan(tx, arms, context, 1, False, limit)
    return forcing_plan.blend(usual, 1) if forcing_plan else usual


def _plan(
    tx: Transaction, arms: list[str], context: Context, count: int, by_hand: bool, limit: float | None
) -> tuple[dict[str, float], ForcedExploration | None, float | None]:
    """The chances before forcing, the forcing, and the budget's limit if it binds, which stops automatic forcing."""
    if tx.state.settings.pools and count == 1:
        usual = within_quotas(tx.state, tx.now, arms, lambda some: _policy_chances(tx, some, context, 1))
    else:
        usual = _policy_chances(tx, arms, context, count)
    forcing_plan = forced_exploration(tx, usual, context, by_hand)
    if limit is None or count > 1 or not arms or (forcing_plan and forcing_plan.cause != "auto"):
        return usual, forcing_plan, None
    cheaper = paced(tx, forcing_plan.blend(usual, 1) if forcing_plan else usual, context, limit)
    return (cheaper, None, limit) if cheaper else (usual, forcing_plan, None)


def _policy_chances(tx: Transaction, arms: list[str], context: Context, count: int) -> dict[str, float]:
    if count >= len(arms):
        return dict.fromkeys(arms, 1.0)
    return dict(zip(arms, tx.policy.probabilities(tx.state, arms, context, count, tx.now).tolist(), strict=True))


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


def _candidates(state: State, request: Select, context: Context, now: float) -> tuple[list[str], dict[str, str]]:
    arms, left_out = eligible(state, context, now)
    if request.only is None and not request.exclude and arms:
        return arms, left_out
    wanted = set(state.settings.arms if request.only is None else map(state.known_arm, request.only))
    wanted -= set(map(state.known_arm, request.exclude))
    arms = [arm for arm in arms if arm in wanted]
    if not arms:
        causes = [f"{arm} is {left_out.get(arm, 'retired')}" for arm in sorted(wanted)[:8]]
        resting = resting_arms(state, now)
        ends = [resting[arm][1].until for arm in eligible(state, context)[0] if arm in wanted]
        back = iso(math.ceil(min(ends))) if ends else None
        fix = f"The first is back at {back}; see" if back else "Widen the request, or see"
        raise TryLater(
            f"no arm is available: {'; '.join(causes) or 'the request leaves out every arm'}. {fix} `selector status`."
        ).until(back)
    return arms, left_out


def _reason(tx: Transaction, arm: str, probabilities: dict[str, float], context: Context, limit: float | None) -> str:
    if len(probabilities) == 1:
        return "the only eligible arm"
    return (
        f"{tx.state.settings.policy} gave it a chance of {probabilities[arm]:.1%} among {len(probabilities)} arms:"
        f" {tx.policy.reason(tx.state, arm, context, tx.now)}"
        + ("" if limit is None else f"; the budget allows ${limit:,.2f} a session")
    )
