"""Names the arms that can be retired, and those that need a trial."""

import math
from collections import Counter
from collections.abc import Iterator

from selector.base.names import parse_context_key
from selector.base.wording import command, dollars
from selector.engine.transaction import Transaction
from selector.health.exploration import all_targets, describe_need, enough_evidence
from selector.model.eligibility import arms_within_guardrails, eligible
from selector.operations.summary.periods import Span
from selector.operations.summary.records import Advice
from selector.operations.tasks import ladder_views
from selector.policies.costs.by_arm import cost_beliefs

_MAX_CHANCE = 0.01  # of being the best, overall and in each busy context
_MAX_SHARE = 0.05  # of the period's sessions


def advice_for(tx: Transaction, span: Span) -> list[Advice]:
    trials = list(_trials(tx))
    return [*_retirements(tx, span, {each.arm for each in trials}), *trials]


def _trials(tx: Transaction) -> Iterator[Advice]:
    state, shares = tx.state, tx.policy.busy_facets(tx.state)
    is_automatic = state.settings.explore.auto and state.settings.explore.share > 0
    targets = all_targets(state, tx.policy, tx.now, only_due=False)
    for arm, target in sorted(targets.items(), key=lambda item: -item[1].sessions):
        why = describe_need(state, arm, target, tx.now).detail + "; force-explore gets to it in time" * is_automatic
        sessions = math.ceil(target.sessions / shares.get(target.facet, 1.0))  # an order takes those of any context
        yield Advice(arm, "trial", why, command("explore", arm, "--sessions", sessions))


def _retirements(tx: Transaction, span: Span, untried: set[str]) -> Iterator[Advice]:
    state, settings = tx.state, tx.state.settings
    if settings.kind != "one-of":
        return
    grades = dict(zip(state.arms, tx.policy.task_beliefs(state, {}, tx.now).grades.tolist(), strict=True))
    estimates = cost_beliefs(state)
    costs = dict(zip(state.arms, estimates.means.tolist() if estimates else [0.0] * len(grades), strict=True))
    # Whatever replaces an arm must be able to run wherever it could, and for as long.
    limited = {
        arm for arm in settings.arms for pool in settings.pools.values() if pool.has_allowance and pool.holds(arm)
    }
    stand_ins = [arm for arm in arms_within_guardrails(state) if arm not in settings.limits and arm not in limited]
    needed = untried | _arms_in_use(tx, span)
    for arm in settings.arms:
        if arm in needed or state.arms[arm].evidence.grades < enough_evidence(state) / 2:
            continue
        better = [other for other in stand_ins if grades[other] > grades[arm] + settings.explore.tolerance]
        is_priced = bool(state.arms[arm].costed)
        rivals = [
            other for other in better if costs[other] <= costs[arm] and bool(state.arms[other].costed) == is_priced
        ]
        if rival := max(rivals, key=grades.__getitem__, default=None):
            why = f"{rival} gets {grades[rival]:.2f} against its {grades[arm]:.2f}"
            if is_priced:
                why += f", for {dollars(costs[rival])} against {dollars(costs[arm])}"
                why += ", partly estimated" * bool(state.arms[arm].estimated or state.arms[rival].estimated)
            yield Advice(arm, "retire", why, command("arms", "retire", arm))


def _arms_in_use(tx: Transaction, span: Span) -> set[str]:
    """Return the arms that get real traffic, are on a ladder, or could be the best somewhere."""
    state = tx.state
    attempts = [each for each in span.attempts if not each.is_unrated]
    runs = Counter(arm for each in attempts for arm in each.arms if not (each.decision and each.decision.forced))
    used = {arm for arm, count in runs.items() if count > _MAX_SHARE * len(attempts)}
    used |= {state.settings.aliases.get(arm, arm) for arm in state.settings.ladder.pin}
    used |= {step.arm for ladder in ladder_views(tx, {}) for step in ladder.plan.steps}
    for context in map(parse_context_key, ["", *tx.policy.busy_facets(state)]):
        if arms := eligible(state, context)[0]:
            chances = tx.policy.probability_of_best(state, arms, context, tx.now).tolist()
            used |= {arm for arm, chance in zip(arms, chances, strict=True) if chance > _MAX_CHANCE}
    return used
