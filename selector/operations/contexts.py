"""How the arms stand in one context, for `status --context` and the dashboard's filter."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from selector.base.errors import TryLater
from selector.base.names import Context, context_key, facets_of
from selector.base.times import iso
from selector.base.validation import suggest
from selector.base.wording import listed
from selector.engine.transaction import Transaction
from selector.model.arms import Arm
from selector.model.availability import resting_arms, why_resting
from selector.model.eligibility import arms_within_guardrails, eligible
from selector.model.evidence import Evidence
from selector.model.posteriors import ArmBelief
from selector.model.state import State
from selector.policies.grid import beta_intervals, beta_masses, chance_of_top
from selector.selection.budget import keep_affordable_arms
from selector.selection.pick import Pick
from selector.selection.stages import next_probabilities


class ArmInContext(NamedTuple):
    """The figures of an arm that depend on the context, under the names that `ArmView` gives them."""

    alpha: float
    beta: float
    mean: float
    interval: tuple[float, float]
    p_best: float
    evidence: float
    rewards: int
    belief: ArmBelief | None
    cost: float | None
    chance: float
    barred: str | None


def arms_in_context(tx: Transaction, context: Context) -> dict[str, ArmInContext]:
    """Return every arm's figures, from the sessions whose context has all of these pairs."""
    state, facets, fade = tx.state, facets_of(context_key(context)), tx.state.idle_fade(tx.now)
    cells = {name: _evidence(arm, facets) for name, arm in state.arms.items()}
    shapes = {
        name: (arm.prior[0] + fade * cells[name].successes, arm.prior[1] + fade * cells[name].failures)
        for name, arm in state.arms.items()
    }
    intervals = dict(zip(shapes, beta_intervals(np.array(list(shapes.values()))), strict=True))
    (rivals, barred), beliefs = eligible(state, context), tx.policy.beliefs(state, context, tx.now)
    p_best = _probability_of_best(tx, context, {name: shapes[name] for name in rivals}, bool(beliefs))
    chances, priced_by, arms = next_probabilities(tx, context), _cost_facet(state, facets), {}
    for name, (alpha, beta) in shapes.items():
        cost = state.arms[name].costs.of_facet(priced_by, state.arms[name].clock)
        arms[name] = ArmInContext(
            alpha=alpha,
            beta=beta,
            mean=alpha / (alpha + beta),
            interval=(round(intervals[name][0], 4), round(intervals[name][1], 4)),
            p_best=round(p_best.get(name, 0.0), 4),
            evidence=fade * cells[name].weight,
            rewards=cells[name].grades,
            belief=beliefs.get(name),
            cost=round(cost.mean, 6) if cost else None,
            chance=round(chances.get(name, 0.0), 4),
            barred=barred.get(name),
        )
    return arms


def context_warnings(state: State, context: Context) -> list[str]:
    """Say which pairs have never been graded, and where a figure covers more than was asked for."""
    facets, known = facets_of(context_key(context)), {facet for arm in state.arms.values() for facet in arm.facets}
    warnings = [
        f"no graded session has {facet}" + (suggest(facet, known) if known else "")
        for facet in facets
        if facet not in known
    ]
    if len(facets) > 1 and not warnings and any(arm.costed for arm in state.arms.values()):
        warnings.append(f"costs are kept for one pair at a time, so these are those of {_cost_facet(state, facets)}")
    return warnings


def why_no_session(tx: Transaction, context: Context) -> str | None:
    """Return why no session can start in this context, or in any if it is empty. Return None if one can."""
    state, resting = tx.state, resting_arms(tx.state, tx.now)
    allowed, barred = eligible(state, context)
    if not context:  # an arm that is limited to some contexts can still start a session
        allowed = arms_within_guardrails(state)
    if not (available := [arm for arm in allowed if arm not in resting]):
        causes = [
            f"{arm} is {why_resting(*resting[arm])}" for arm in sorted(allowed, key=lambda a: resting[a][1].until)
        ]
        causes += [f"{arm} is {why}" for arm, why in barred.items() if arm not in allowed]
        back = f" until {iso(min(resting[arm][1].until for arm in allowed))}" if allowed else ""
        return f"no arm is available{back}: {listed(causes, '; ', most=3)}."
    try:
        keep_affordable_arms(Pick(tx, context, arms=available))
    except TryLater as error:
        return str(error)
    return None


def _evidence(arm: Arm, facets: list[str]) -> Evidence:
    if len(facets) == 1 and (cell := arm.facets.get(facets[0])):
        return cell.at(arm.clock)
    keys = [key for key in arm.contexts if set(facets) <= set(facets_of(key))] if len(facets) > 1 else []
    return reduce(Evidence.joined, map(arm.context, keys), Evidence(clock=arm.clock))


def _cost_facet(state: State, facets: list[str]) -> str:
    """Return the rarest of the pairs, whose sessions come closest to those that have them all."""
    return min(facets, key=lambda facet: sum(a.facets[facet].grades for a in state.arms.values() if facet in a.facets))


def _probability_of_best(
    tx: Transaction, context: Context, shapes: dict[str, tuple[float, float]], has_beliefs: bool
) -> dict[str, float]:
    if not shapes:
        return {}
    if has_beliefs or len(context) == 1:
        probabilities = tx.policy.probability_of_best(tx.state, list(shapes), context, tx.now)
    else:  # a policy with no model of contexts would answer for all of them together
        probabilities = chance_of_top(beta_masses(np.array(list(shapes.values())), 4))
    return dict(zip(shapes, probabilities.tolist(), strict=True))
