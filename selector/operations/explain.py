"""`explain`: why a session got its arm, how a task went, or how an arm came to have its posterior."""

from selector.base.errors import NotFound
from selector.base.records import Record
from selector.base.validation import quoted, suggest
from selector.base.wording import command, counted, dollars, listed
from selector.config.decay import Decay
from selector.engine.transaction import Transaction
from selector.health.exploration import given_up
from selector.model.arms import Loss
from selector.model.events import SessionStatus
from selector.model.logged import logged_costs
from selector.model.posteriors import PublishedHint
from selector.model.published import matched_scores
from selector.model.sessions import Session
from selector.operations.descriptions import LogEntry, entry
from selector.operations.messages import Reply, Request
from selector.operations.select import Decision, decision_of
from selector.operations.status import ArmView, arm_views, memory_days
from selector.operations.tasks import TaskView, describe_task, task_view
from selector.selection.budget import budgets
from selector.selection.exploration import needs

_LOSS_DESCRIPTIONS: dict[Loss, str] = {
    "per-arm": "decayed as its own later grades arrived (per-arm decay)",
    "global": "decayed as sessions of any arm were graded (global decay)",
    "time": "decayed with time",
    "by-hand": "were removed by `decay apply`",
    "reset": "were removed by a reset",
    "retracted": "were taken back",
    "earlier": "were lost before the evidence was imported",
}
_STATUS_DESCRIPTIONS = {
    SessionStatus.PENDING: "It is waiting for its grade.",
    SessionStatus.EXPIRED: "No grade came in time. It affects no posterior, but a late grade would still be accepted.",
    SessionStatus.UNGRADED: "It has no grade, so only its cost counts. `selector rate` asks for one.",
}


class Explain(Request):
    """Explain why a session got its arm, or why an arm is or is not being picked.

    `subject` is an arm's name, a session's id or a task's id. With `task`, it is taken as a task's in any case.
    """

    subject: str
    task: bool = False


class SessionStory(Record):
    id: str
    standing: str  # the session's status
    decision: Decision | None
    left_out: dict[str, str]
    weights: dict[str, float]  # the current weight of its grade in each arm that holds it
    events: list[LogEntry]


class ArmStory(Record):
    arm: str
    view: ArmView
    decay: Decay
    received: int
    kept: float
    lost: dict[str, float]
    memory_days: float | None
    published: PublishedHint | None = None


class Explanation(Reply):
    """`summary` is the explanation in sentences. One of `session`, `arm` and `task` has the figures."""

    summary: list[str]
    session: SessionStory | None = None
    arm: ArmStory | None = None
    task: TaskView | None = None


def explain(tx: Transaction, request: Explain) -> Explanation:
    state, subject = tx.state, request.subject
    if not request.task:
        if subject in state.arms or subject in state.settings.aliases:
            return _explain_arm(tx, state.known_arm(subject))
        if (session := tx.session(subject)).status is not SessionStatus.UNKNOWN:
            return explain_session(tx, session)
        if not tx.task(subject).attempts:
            raise NotFound(
                f"{quoted(subject)} is neither a session's id nor an arm nor a task{suggest(subject, state.arms)}"
            )
    task = task_view(tx, subject)
    return Explanation(describe_task(task), task=task)


def explain_session(tx: Transaction, session: Session) -> Explanation:
    state, decision, outcome = tx.state, session.decision, session.outcome
    unpicked = "imported, and has no probability" if session.is_imported else "observed, not picked"
    summary = [f"{decision.arms[0]} was picked: {decision.reason}." if decision else f"It was {unpicked}."]
    if decision:  # an older ledger has no reasons for the other arms
        others = zip(decision.arms[1:], decision.other_reasons, strict=False)
        summary += [f"{arm} was picked: {reason}." for arm, reason in others]
    if decision and decision.plan:
        summary.append(f"It is rung {decision.rung} of task {decision.task!r}, with the plan: {decision.plan.text}.")
    weights: dict[str, float] = {}
    if session.status is SessionStatus.GRADED and outcome:
        for credit in outcome.credits:
            arm, weight = state.surviving(credit, outcome.occurred)
            weight *= state.idle_fade(tx.now)
            weights[arm] = weights.get(arm, 0.0) + weight
            summary.append(f"Its grade of {credit.grade:g} weighs {weight:.3g} in the posterior of {arm} today.")
    else:
        summary.append(
            _STATUS_DESCRIPTIONS.get(session.status, f"It was voided ({session.void_reason}), and moves no posterior.")
        )
    story = SessionStory(
        id=session.id,
        standing=session.status.value,
        decision=decision_of(decision) if decision else None,
        left_out=dict(decision.left_out) if decision else {},
        weights=weights,
        events=[entry(event) for event in tx.events_of(session.id)],
    )
    return Explanation(summary, session=story)


def _explain_arm(tx: Transaction, name: str) -> Explanation:
    state, views = tx.state, arm_views(tx)
    arm, view = state.arms[name], views[name]
    lost = dict(arm.lost)
    lost["time"] = lost.get("time", 0.0) + arm.evidence.weight - view.evidence
    lost = {cause: lost[cause] for cause in _LOSS_DESCRIPTIONS if lost.get(cause, 0.0) > 1e-9}
    received = view.rewards + arm.retracted
    days = memory_days(state, arm.traffic, tx.now)
    summary = [f"{name} received {counted(received, 'grade')} and keeps {view.evidence:,.1f} effective observations."]
    summary += [f"{weight:,.2f} {_LOSS_DESCRIPTIONS[cause]}." for cause, weight in lost.items()]
    if days is not None:
        summary.append(f"Under decay {state.settings.decay}, it remembers about {days:,.1f} days at today's traffic.")
    if view.pending or view.ungraded:
        counts = ", ".join(f"{n:,} {why}" for why, n in {"pending": view.pending, **view.ungraded}.items() if n)
        summary.append(f"Of its {counted(view.selections, 'pick')}, these have no grade: {counts}.")
    hint = tx.policy.published_hint(state, name, tx.now)
    summary += _published_reasons(tx, name, hint) + _cost_reasons(tx, name) + _selection_reasons(tx, name, views)
    shown = {str(cause): weight for cause, weight in lost.items()}
    story = ArmStory(name, view, state.settings.decay, received, view.evidence, shown, days, hint)
    return Explanation(summary, arm=story)


def _published_reasons(tx: Transaction, name: str, hint: PublishedHint | None) -> list[str]:
    """Return sentences that say what the published scores contribute, and whether they have held up."""
    settings = tx.state.settings
    if hint is None:
        is_unused = tx.policy.uses_published_scores and any(settings.published.values())
        return ["The published scores are not used, as no benchmark has scores for two of the arms."] * is_unused
    sources = [
        f"{match.score:.2f} on {benchmark}" + f" (as {listed(match.names)})" * (match.names != (name,))
        for benchmark, table in matched_scores(settings, [name]).items()
        for match in table.values()
    ]
    own = (
        f"Its published scores are {listed(sources)}; they move its expected grade by {hint.shift:+.2f} today."
        if sources
        else "It has no published score, so it starts as an average arm of which less is known."
    )
    verdict = "have held up" if hint.trust >= 0.9 else "have not held up" if hint.trust <= 0.3 else "are still on trial"
    return [
        own,
        f"The published scores {verdict}: the probability that they predict this bandit's grades began at"
        f" {hint.prior_trust:.0%}, and is {hint.trust:.0%} now.",
    ]


def _cost_reasons(tx: Transaction, name: str) -> list[str]:
    state = tx.state
    guess = state.calibration.costs.guesses.get(name) if state.calibration else None
    if guess is None or state.arms[name].costed:
        return []
    source = "The imported logs" if logged_costs(state) else "Published costs"
    return [f"It has reported no cost. {source} or its model's price suggest {dollars(guess)} a session."]


def _selection_reasons(tx: Transaction, name: str, views: dict[str, ArmView]) -> list[str]:
    """Return sentences that say why the arm is or is not being picked."""
    state, view = tx.state, views[name]
    if view.state == "retired":
        return [f"It is retired, and so never picked. To pick it again: {command('arms', 'restore', name)}"]
    sentences = [f"It is {state.settings.limits[name]}."] if name in state.settings.limits else []
    arm_needs = [need for need in needs(tx) if need.arm == name]
    sentences += [f"It is an exploration target: {need.detail}." for need in arm_needs]
    if view.barred:
        sentences.append(f"It is {view.barred}, and so not picked.")
    if view.resting:
        sentences.append(f"It is {view.resting}.")
    if view.cost and view.cost > (most := min((b.allowance for b in budgets(state, tx.now)), default=view.cost)):
        sentences.append(f"It costs about {dollars(view.cost)} a session, and the budget allows {dollars(most)}.")
    if view.belief and view.belief.why:
        sentences.append(
            f"The policy believes {view.belief.mean:.2f}, and its own posterior {view.mean:.2f}: {view.belief.why}."
        )
    if view.ordered:
        sentences.append(f"By `selector explore`, it gets the next {counted(view.ordered, 'session')} that it may run.")
    if given_up(state.arms[name]):
        sentences.append(
            f"Its last {state.arms[name].fruitless:,} picks brought no grade, so it is not force-explored."
        )
    belief = tx.policy.reason(state, name, {}, tx.now)
    sentences.append(f"With no context, its probability of getting the next pick is {view.chance:.1%}: {belief}.")
    if view.barred:
        return sentences
    leader = max(state.settings.arms, key=lambda arm: views[arm].p_best)
    if view.p_best >= views[leader].p_best:
        return [*sentences, f"No arm is likelier to be the best ({view.p_best:.0%})."]
    verdict = (
        "clearly ahead" if view.p_best < 0.01 and not arm_needs else "ahead, but this arm may still turn out better"
    )
    ahead = views[leader].belief
    worth = f"thought to be worth {ahead.worth:.2f}" if ahead else f"with a mean of {views[leader].mean:.2f}"
    return [*sentences, f"{leader}, {worth}, is {verdict}."]
