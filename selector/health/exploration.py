"""Finds the arms that need exploring, because they have too little evidence or their evidence is stale."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from selector.base.names import Context, context_key, facets_of, parse_context_key
from selector.base.records import Record
from selector.base.times import DAY, parse_duration
from selector.base.wording import counted
from selector.model.arms import Arm
from selector.model.eligibility import arms_within_guardrails, limit_violation
from selector.model.state import State
from selector.policies.base import SelectionPolicy, WorthEstimates

GIVE_UP_AFTER = 8  # picks in a row that ended with no grade
_HOPELESS = math.log(1000)  # an arm that could lead would get grades as poor as its own less than once in this many
_CLEARLY_WORSE_STALE = 2.5  # standard errors behind the leader; a stale arm costs only one session
# An arm whose long record has decayed is judged on a few fresh grades, where bad luck is common.
_CLEARLY_WORSE_DECAYED = 5.0
_MAX_SESSIONS_PER_TRIAL = 40


class Need(Record):
    arm: str
    why: Literal["under-explored", "stale"]
    sessions: float  # how many more graded sessions it needs, not counting pending ones
    detail: str


class Shortfall(NamedTuple):
    """The graded sessions that an arm lacks, in one key=value pair or, if `facet` is empty, overall."""

    sessions: float
    facet: str = ""


def enough_evidence(state: State) -> float:
    """Return `explore.min_evidence`, lowered if the decay rate would let no arm keep that much."""
    wanted, rate = state.settings.explore.min_evidence, state.settings.decay.rate
    return min(wanted, 0.5 / (1 - rate)) if rate and rate < 1 else wanted


def deadline(enough: float, arms: int) -> float:
    """Return the sessions by which each of this many arms is due its evidence.

    Most arms of a large pool are far behind, so their trials take a smaller share of the sessions: 1 in 40 at least.

    >>> [round(deadline(10, arms)) for arms in (3, 6, 12, 80)]
    [68, 540, 4320, 32000]
    """
    return enough * arms * min(max(arms * arms / 4, 1), _MAX_SESSIONS_PER_TRIAL)


def evidence_due(enough: float, arms: int, sessions: float) -> float:
    """Return the evidence that each arm is due after this many sessions. It starts slowly, as the policy explores."""
    end = deadline(enough, arms)
    return enough if sessions >= end else float(int(enough * (sessions / end) ** 2))


def given_up(arm: Arm, overdue: int = 0) -> bool:
    """Whether so many picks in a row ended with no grade that the arm is no longer force-explored."""
    return arm.fruitless + overdue >= GIVE_UP_AFTER


def is_untested(state: State, name: str) -> bool:
    """Whether force-explore gave up on the arm before it had its evidence."""
    return given_up(state.arms[name]) and state.arms[name].evidence.grades < enough_evidence(state)


def targets(
    state: State, policy: SelectionPolicy, arms: list[str], context: Context, now: float, *, only_due: bool
) -> dict[str, Shortfall]:
    """Return the arms that lack evidence in this context or overall, and that could yet be the best.

    With `only_due`, an arm that looks poor is left out until `evidence_due` reaches it.
    """
    enough, found = enough_evidence(state), _promising(state, policy, arms, context, now)
    busy = policy.busy_facets(state) if context else {}
    shares = {"": 1.0} | {facet: busy[facet] for facet in facets_of(context_key(context)) if facet in busy}
    bars, is_paced = None, only_due and not policy.seeks_best_arm  # a search is meant to end, so nothing waits
    for facet, share in shares.items():
        wanted = evidence_due(enough, len(arms), share * state.sessions) if is_paced else enough
        for number, (shortfall, weight, total) in _short_of(state, arms, facet, wanted, now).items():
            bars = bars or policy.grades_to_lead(state, arms, context, now).tolist()
            if not _is_hopeless(weight, total, bars[number]):
                found.setdefault(arms[number], Shortfall(max(shortfall, 1.0), facet))
    return found


def all_targets(state: State, policy: SelectionPolicy, now: float, *, only_due: bool) -> dict[str, Shortfall]:
    """Return the targets among the active arms, overall and in each busy context."""
    arms, limits, found = arms_within_guardrails(state), state.settings.limits, dict[str, Shortfall]()
    for context in map(parse_context_key, ["", *policy.busy_facets(state)]):
        allowed = [arm for arm in arms if not (context and arm in limits and limit_violation(limits[arm], context))]
        here = targets(state, policy, allowed, context, now, only_due=only_due) if allowed else {}
        found = {arm: target for arm, target in here.items() if target.facet or not context} | found
    return found


def describe_need(state: State, name: str, target: Shortfall, now: float) -> Need:
    arm, enough = state.arms[name], enough_evidence(state)
    evidence, fade = arm.evidence, state.idle_fade(now)
    kept = evidence.weight * fade
    if target.facet:
        grades, [(key, value)] = _grades_in(arm, target.facet, fade), parse_context_key(target.facet).items()
        detail = f"it has {grades:.0f} of the {enough:g} grades wanted where {key}={value}"
    elif kept < enough - 1e-9:
        detail = (
            f"it retains {kept:.1f} of the {enough:g} observations wanted, from {counted(evidence.grades, 'grade')}"
        )
        if limit := state.settings.limits.get(name):
            detail += f" (it is {limit})"
    else:
        age = (now - (evidence.last or now)) / DAY
        return Need(name, "stale", target.sessions, f"its last grade is {age:,.1f} days old")
    return Need(name, "under-explored", target.sessions, detail)


def _short_of(state: State, arms: list[str], facet: str, wanted: float, now: float) -> dict[int, tuple[float, ...]]:
    """Return the shortfall, and the weight and sum of the grades, of each arm that has less than is wanted."""
    fade, short = state.idle_fade(now), dict[int, tuple[float, ...]]()
    for number, name in enumerate(arms if wanted else ()):
        arm = state.arms[name]
        held = _grades_in(arm, facet, fade) if facet else fade * (arm.evidence.successes + arm.evidence.failures)
        if held < wanted - 1e-9 and arm.fruitless < GIVE_UP_AFTER:
            weight, total = arm.fair_sums(facet, state.hardness)
            short[number] = wanted - held, fade * weight, fade * total
    return short


def _grades_in(arm: Arm, facet: str, fade: float) -> float:
    """Count the arm's grades for one key=value pair, in full until decay has left a twentieth of their weight.

    An arm's work in other contexts decays them, and topping them up all the time would cost more than it shows.
    """
    cell = arm.facets.get(facet)
    return (
        min(cell.grades, 20 * (cell.successes + cell.failures) * fade * math.exp(cell.clock - arm.clock))
        if cell
        else 0.0
    )


def _is_hopeless(weight: float, total: float, bar: float) -> bool:
    """Whether the grades rule out a mean as high as `bar`.

    This is Chernoff's bound, which holds for any grades from 0 to 1. It trusts neither the model nor the judge.
    """
    if weight < 1e-9 or bar <= 0 or (mean := total / weight) >= bar:
        return False
    if bar >= 1:  # its cost rules it out, but one or two costs may be mistakes
        return weight > 2
    divergence = (1 - mean) * math.log((1 - mean) / (1 - bar)) + (mean * math.log(mean / bar) if mean > 0 else 0.0)
    return weight * divergence > _HOPELESS


def _promising(
    state: State, policy: SelectionPolicy, arms: list[str], context: Context, now: float
) -> dict[str, Shortfall]:
    """Return the arms that are new, decayed or stale, and not clearly worse than the leader. They need not wait."""
    enough, fade = enough_evidence(state), state.idle_fade(now)
    stale_before = now - parse_duration(state.settings.explore.stale_after)
    candidates = {}
    for number, name in enumerate(arms):
        evidence = state.arms[name].evidence
        shortfall = enough - fade * (evidence.successes + evidence.failures)
        if shortfall <= 1e-9 and (evidence.last or now) >= stale_before:
            continue
        if evidence.weight >= enough:
            margin = _CLEARLY_WORSE_STALE
        else:
            margin = _CLEARLY_WORSE_DECAYED if evidence.grades >= 2 * enough else policy.clearly_worse
        if margin > 0 and not given_up(state.arms[name]):
            candidates[number] = max(shortfall, 1.0), margin
    if not candidates:
        return {}
    return _near_the_leader(state, arms, candidates, policy.estimates(state, arms, context, now))


def _near_the_leader(
    state: State, arms: list[str], candidates: Mapping[int, tuple[float, float]], beliefs: WorthEstimates
) -> dict[str, Shortfall]:
    """Keep the candidates, each a shortfall and a margin in standard errors, that are within their margin."""
    lead = int((beliefs.means - beliefs.deviations).argmax())
    means, deviations = beliefs.means.tolist(), beliefs.deviations.tolist()
    is_lead_stale = state.arms[arms[lead]].evidence.weight >= enough_evidence(state)
    return {
        arms[number]: Shortfall(shortfall)
        for number, (shortfall, margin) in candidates.items()
        if means[lead] - means[number] < margin * math.hypot(deviations[number], deviations[lead])
        and not (number == lead and is_lead_stale)  # it will be picked anyway
    }
