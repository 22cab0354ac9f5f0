"""The posteriors as `status` and bandit.json show them."""

from copy import deepcopy

import numpy as np
from msgspec import structs

from selector.base.names import Context, parse_context_key
from selector.base.records import Record
from selector.base.times import DAY, iso
from selector.base.validation import clean_context
from selector.config.decay import Decay
from selector.config.ladder import LadderSettings
from selector.config.settings import Kind, Limit, decay_warning
from selector.config.signals import Weights
from selector.engine.transaction import Transaction
from selector.model.arms import Arm, Traffic
from selector.model.availability import resting_arms, why_resting
from selector.model.eligibility import arms_within_guardrails, broken_guardrail
from selector.model.idle_settings import idle_setting_warnings
from selector.model.logged import logged_costs
from selector.model.measures import COST
from selector.model.posteriors import ArmBelief, Posterior
from selector.model.state import State
from selector.operations.contexts import arms_in_context, context_warnings, why_no_session
from selector.operations.drops import ChangeView, changes
from selector.operations.messages import RawContext, Reply, Request
from selector.operations.rests import PoolView, RestView, pool_views, rest_views
from selector.operations.tasks import LadderView, ladder_views
from selector.policies import policy_warning
from selector.policies.grid import beta_intervals
from selector.selection.budget import BudgetView, budgets
from selector.selection.stages import next_probabilities


class GetStatus(Request):
    """Get every arm's posterior and counts, along with the budgets, pools and paused arms.

    With `context`, the posteriors, beliefs, costs, chances, barred arms, frontier and ladder are that context's.
    """

    context: RawContext = {}


class ContextView(Posterior):
    rewards: int


class FrontierPoint(Record):
    arm: str
    cost: float
    grade: float


class MetricView(Record):
    mean: float
    deviation: float
    evidence: float


class ArmView(Record):
    alpha: float
    beta: float
    mean: float
    selections: int
    rewards: int
    state: str  # active or retired
    interval: tuple[float, float]  # 90% credible
    p_best: float
    chance: float  # the probability of getting the next pick, with the context that was asked about
    evidence: float  # the effective sample size
    pending: int
    ordered: int  # forced sessions still to come
    ungraded: dict[str, int]
    lifetime_mean: float | None
    last_graded: str | None
    spend: float
    uncosted: int
    cost: float | None  # the decayed mean of the reported costs, or with none, the mean of the logged sessions'
    metrics: dict[str, MetricView]
    barred: str | None  # the guardrail that it breaks, or the limit that bars it from the context, if any
    resting: str | None
    belief: ArmBelief | None
    prior: tuple[float, float]
    contexts: dict[str, ContextView]
    spend_estimated: float = 0.0  # the part of `spend` that was estimated from token counts
    logged: int = 0  # sessions with a cost in the harnesses' own logs


class Status(Reply):
    kind: Kind
    policy: str
    decay: Decay
    memory_days: float | None
    grades_per_day: float
    sessions: int
    pending: int
    arms: dict[str, ArmView]
    aliases: dict[str, str]
    limits: dict[str, Limit]
    frontier: list[FrontierPoint]
    budgets: list[BudgetView]
    resting: list[RestView]
    pools: list[PoolView]
    changes: list[ChangeView]
    ladder: LadderSettings = LadderSettings()
    ladders: list[LadderView] = []
    grade: Weights = {}
    context: Context = {}  # the one that was asked about
    stopped: str | None = None  # why no session can start, if none can


def frontier(views: dict[str, ArmView]) -> list[FrontierPoint]:
    """Return the Pareto frontier of cost and grade among the active arms that break no guardrail, cheapest first."""
    points = [
        FrontierPoint(name, view.cost, view.belief.mean if view.belief else view.mean)
        for name, view in views.items()
        if view.cost is not None and view.state == "active" and not view.barred
    ]
    best: list[FrontierPoint] = []
    for point in sorted(points, key=lambda point: (point.cost, -point.grade)):
        if not best or point.grade > best[-1].grade:
            best.append(point)
    return best


def status(tx: Transaction, request: GetStatus) -> Status:
    context = {key: value for key, value in clean_context(request.context).items() if value}
    return status_view(tx, context, with_contexts=True)


def status_view(tx: Transaction, context: Context, with_contexts: bool) -> Status:
    state, settings = tx.state, tx.state.settings
    views = arm_views(tx, with_contexts)
    if context:
        views = _narrowed(tx, views, context)
    busiest = max((state.arms[arm].traffic for arm in settings.arms), key=lambda traffic: traffic.count_at(tx.now))
    return Status(
        kind=settings.kind,
        policy=settings.policy,
        decay=settings.decay,
        memory_days=memory_days(state, busiest, tx.now),
        grades_per_day=state.traffic.per_day(tx.now, state.created),
        sessions=state.sessions,
        pending=len(state.pending),
        arms=views,
        aliases=dict(settings.aliases),
        limits=deepcopy(settings.limits),
        frontier=frontier(views),
        budgets=budgets(state, tx.now),
        resting=rest_views(state, tx.now),
        pools=pool_views(state, tx.now),
        changes=changes(state),
        grade=dict(settings.grade),
        ladder=deepcopy(settings.ladder),
        ladders=ladder_views(tx, context),
        context=context,
        stopped=why_no_session(tx, context),
        warnings=[
            each for each in (decay_warning(settings), policy_warning(settings), _missing_costs_warning(state)) if each
        ]
        + idle_setting_warnings(state)
        + (context_warnings(state, context) if context else []),
    )


def _narrowed(tx: Transaction, views: dict[str, ArmView], context: Context) -> dict[str, ArmView]:
    """Return the views with the figures of one context, wherever an arm keeps them by context."""
    figures, narrowed = arms_in_context(tx, context), {}
    for name, view in views.items():
        cells = {key: cell for key, cell in view.contexts.items() if context.items() <= parse_context_key(key).items()}
        narrowed[name] = structs.replace(view, contexts=cells, **figures[name]._asdict())
    return narrowed


def memory_days(state: State, own_traffic: Traffic, now: float) -> float | None:
    """Return the days until a grade's weight falls to 1/e at the current traffic, or None if nothing decays."""
    decay = state.settings.decay
    traffic = own_traffic if decay.scope == "per-arm" else state.traffic
    pace = decay.per_grade * traffic.per_day(now, state.created) + decay.per_second * DAY
    return 1 / pace if pace > 1e-9 else None


def arm_views(tx: Transaction, with_contexts: bool = True) -> dict[str, ArmView]:
    """Return a view of every arm, by name."""
    state = tx.state
    names, fade = sorted(state.arms), state.idle_fade(tx.now)
    intervals = beta_intervals(np.array([state.posterior(name, fade) for name in names]))
    p_best, beliefs = _probability_of_best(tx), tx.policy.beliefs(state, {}, tx.now)
    next_pick = next_probabilities(tx, {})
    resting, logged = resting_arms(state, tx.now), logged_costs(state)
    views = {}
    for (name, posterior), (low, high) in zip(tx.posteriors(names).items(), intervals, strict=True):
        arm = state.arms[name]
        grades = arm.evidence.grades
        views[name] = ArmView(
            alpha=posterior.alpha,
            beta=posterior.beta,
            mean=posterior.mean,
            selections=arm.selections,
            rewards=grades,
            state="active" if name in p_best else "retired",
            interval=(round(low, 4), round(high, 4)),
            p_best=round(p_best.get(name, 0.0), 4),
            chance=round(next_pick.get(name, 0.0), 4),
            evidence=posterior.evidence,
            pending=arm.pending,
            ordered=state.orders.get(name, 0),
            ungraded=dict(sorted(arm.ungraded.items())),
            lifetime_mean=arm.grade_sum / grades if grades else None,
            last_graded=iso(arm.evidence.last) if arm.evidence.last is not None else None,
            spend=round(arm.spend, 6),
            spend_estimated=round(arm.estimated, 6),
            uncosted=grades - arm.costed,
            cost=round(cost.mean, 6) if (cost := arm.measure(COST) or logged.get(name)) else None,
            logged=logged[name].count if name in logged else 0,
            metrics=_metric_views(arm),
            barred=broken_guardrail(state, name),
            resting=why_resting(*resting[name]) if name in resting else None,
            belief=beliefs.get(name),
            prior=arm.prior,
            contexts={key: _context_view(arm, key, fade) for key in sorted(arm.contexts if with_contexts else ())},
        )
    return views


def _context_view(arm: Arm, key: str, fade: float) -> ContextView:
    cell = arm.context(key)
    alpha, beta = arm.prior[0] + fade * cell.successes, arm.prior[1] + fade * cell.failures
    return ContextView(alpha, beta, alpha / (alpha + beta), fade * cell.weight, cell.grades)


def _metric_views(arm: Arm) -> dict[str, MetricView]:
    measures = {name: measure for name in sorted(arm.measures) if name != COST and (measure := arm.measure(name))}
    return {name: MetricView(m.mean, (m.scatter / m.weight) ** 0.5, m.weight) for name, m in measures.items()}


def _missing_costs_warning(state: State) -> str | None:
    settings = state.settings
    priced = settings.cost_weight or settings.budget.daily is not None or settings.budget.monthly is not None
    if not (priced and state.rounds) or any(arm.costed for arm in state.arms.values()):
        return None
    is_guessing = settings.cost_weight and state.calibration and state.calibration.costs.guesses
    effect = (
        "cost_weight acts on guesses from prices, and a budget cannot act"
        if is_guessing
        else "neither cost_weight nor a budget can act"
    )
    return f"no session has reported a cost, so {effect}; post grades with --cost"


def _probability_of_best(tx: Transaction) -> dict[str, float]:
    """Return each active arm's probability of being best, counting cost and metrics. It is 0 if a guardrail bars it."""
    contenders = arms_within_guardrails(tx.state)
    probabilities = tx.policy.probability_of_best(tx.state, contenders, {}, tx.now).tolist() if contenders else []
    return dict.fromkeys(tx.state.settings.arms, 0.0) | dict(zip(contenders, probabilities, strict=True))
