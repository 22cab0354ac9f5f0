"""Which arms are owed a look, and how a pick is tilted toward them."""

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
# An arm that forgot a long record is judged on a few fresh grades, in which bad luck is common.
_CLEARLY_WORSE_AGAIN = 5.0


class Need(Record):
    arm: str
    why: Literal["under-explored", "stale"]
    sessions: float  # graded ones that it lacks, with those pending not yet counted
    detail: str


def enough_evidence(state: State) -> float:
    """The setting, unless the decay rate lets no arm keep that much."""
    wanted, rate = state.settings.explore.min_evidence, state.settings.decay.rate
    return min(wanted, 0.5 / (1 - rate)) if rate and rate < 1 else wanted


def given_up(arm: Arm, overdue: int = 0) -> bool:
    return arm.fruitless + overdue >= GIVE_UP_AFTER


def lacking(state: State, arms: list[str], now: float) -> dict[str, float]:
    """The graded sessions that each of these arms lacks, for those that lack any and can be graded."""
    enough, fade = enough_evidence(state), state.idle_fade(now)
    stale_before = now - parse_duration(state.settings.explore.stale_after)
    sessions = {}
    for name in arms:
        arm = state.arms[name]
        evidence = arm.evidence
        short = enough - fade * (evidence.successes + evidence.failures)
        if (short > 1e-9 or (evidence.last or now) < stale_before) and arm.fruitless < GIVE_UP_AFTER:
            sessions[name] = short if short > 1 else 1.0
    return sessions


def worth_a_look(
    state: State, arms: list[str], short: dict[str, float], beliefs: WorthEstimates, bar: float
) -> dict[str, float]:
    """Those of `short` that are not clearly worse than the best of `arms`: by `bar` standard errors, for a newcomer."""
    lead = int((beliefs.means - beliefs.deviations).argmax())
    means, deviations = beliefs.means.tolist(), beliefs.deviations.tolist()
    enough, kept, best, its_deviation = enough_evidence(state), {}, means[lead], deviations[lead]
    for name, mean, deviation in zip(arms, means, deviations, strict=True):
        if name not in short:
            continue
        evidence = state.arms[name].evidence
        if evidence.successes + evidence.failures >= enough:
            needed = 0.0 if name == arms[lead] else _CLEARLY_WORSE_STALE  # a stale leader will be picked anyway
        else:
            needed = _CLEARLY_WORSE_AGAIN if evidence.grades >= 2 * enough else bar
        if best - mean < needed * math.hypot(deviation, its_deviation):
            kept[name] = short[name]
    return kept


def describe_need(state: State, name: str, sessions: float, now: float) -> Need:
    evidence, enough = state.arms[name].evidence, enough_evidence(state)
    kept = evidence.weight * state.idle_fade(now)
    if kept < enough - 1e-9:
        detail = f"it retains {kept:.1f} of the {enough:g} observations wanted, of {counted(evidence.grades, 'grade')}"
        return Need(name, "under-explored", sessions, detail)
    return Need(name, "stale", sessions, f"its last grade is {(now - (evidence.last or now)) / DAY:,.1f} days old")
