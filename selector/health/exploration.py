"""Finds the arms that need exploring, because they have too little evidence or their evidence is stale."""

import math
from typing import Literal

from selector.base.records import Record
from selector.base.times import DAY, parse_duration
from selector.base.wording import counted
from selector.model.arms import Arm
from selector.model.state import State
from selector.policies.base import WorthEstimates

GIVE_UP_AFTER = 8  # picks in a row that ended with no grade
_CLEARLY_WORSE_STALE = 2.5  # standard errors behind the leader; a stale arm costs only one session
# An arm whose long record has decayed is judged on a few fresh grades, where bad luck is common.
_CLEARLY_WORSE_DECAYED = 5.0


class Need(Record):
    arm: str
    why: Literal["under-explored", "stale"]
    sessions: float  # how many more graded sessions it needs, not counting pending ones
    detail: str


def enough_evidence(state: State) -> float:
    """Return `explore.min_evidence`, lowered if the decay rate would let no arm keep that much."""
    wanted, rate = state.settings.explore.min_evidence, state.settings.decay.rate
    return min(wanted, 0.5 / (1 - rate)) if rate and rate < 1 else wanted


def given_up(arm: Arm, overdue: int = 0) -> bool:
    """Whether so many picks in a row ended with no grade that the arm is no longer force-explored."""
    return arm.fruitless + overdue >= GIVE_UP_AFTER


def evidence_shortfalls(state: State, arms: list[str], now: float) -> dict[str, float]:
    """Return how many more graded sessions each arm needs, omitting arms that need none or never get grades."""
    enough, fade = enough_evidence(state), state.idle_fade(now)
    stale_before = now - parse_duration(state.settings.explore.stale_after)
    sessions = {}
    for name in arms:
        arm = state.arms[name]
        evidence = arm.evidence
        shortfall = enough - fade * (evidence.successes + evidence.failures)
        if (shortfall > 1e-9 or (evidence.last or now) < stale_before) and arm.fruitless < GIVE_UP_AFTER:
            sessions[name] = shortfall if shortfall > 1 else 1.0
    return sessions


def plausible_targets(
    state: State, arms: list[str], shortfalls: dict[str, float], beliefs: WorthEstimates, clearly_worse: float
) -> dict[str, float]:
    """Return the entries of `shortfalls` whose arms are not clearly worse than the best of `arms`.

    For a new arm, clearly worse means `clearly_worse` standard errors behind.
    """
    lead = int((beliefs.means - beliefs.deviations).argmax())
    means, deviations = beliefs.means.tolist(), beliefs.deviations.tolist()
    enough, kept, best, best_deviation = enough_evidence(state), {}, means[lead], deviations[lead]
    for name, mean, deviation in zip(arms, means, deviations, strict=True):
        if name not in shortfalls:
            continue
        evidence = state.arms[name].evidence
        if evidence.successes + evidence.failures >= enough:
            needed = 0.0 if name == arms[lead] else _CLEARLY_WORSE_STALE  # a stale leader will be picked anyway
        else:
            needed = _CLEARLY_WORSE_DECAYED if evidence.grades >= 2 * enough else clearly_worse
        if best - mean < needed * math.hypot(deviation, best_deviation):
            kept[name] = shortfalls[name]
    return kept


def describe_need(state: State, name: str, sessions: float, now: float) -> Need:
    evidence, enough = state.arms[name].evidence, enough_evidence(state)
    kept = evidence.weight * state.idle_fade(now)
    if kept < enough - 1e-9:
        detail = f"it retains {kept:.1f} of the {enough:g} observations wanted, of {counted(evidence.grades, 'grade')}"
        return Need(name, "under-explored", sessions, detail)
    return Need(name, "stale", sessions, f"its last grade is {(now - (evidence.last or now)) / DAY:,.1f} days old")
