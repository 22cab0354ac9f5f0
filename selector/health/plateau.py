"""Whether the bandit is still learning, has finished, is stuck, or is getting worse."""

from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from selector.base.wording import counted, listed
from selector.health.drops import HANDICAPS, TILTS, Drop
from selector.health.e_values import best_bet, log_gains
from selector.health.stopping_rule import RISK, Stop, stopping
from selector.health.window import Sample, session_shares, strata
from selector.model.eligibility import unbarred
from selector.model.state import State
from selector.policies import POLICIES
from selector.policies.costs import cost_beliefs, side_value
from selector.policies.grid import beta_masses, chance_within, lead_within

Phase = Literal["learning", "converged", "plateau", "declining"]

FEWEST = 50  # graded sessions before anything is said
LATELY = 300
CONFIDENCE = 0.9
_RISING = 7.0  # a false alarm here only says "learning" for a little longer
_LEADING_SHARE = 0.1
_SETTLED = 0.25  # the most by which an arm's share of the traffic may have moved


class Diagnosis(NamedTuple):
    state: Phase
    evidence: str
    leader: str


def judge(state: State, samples: list[Sample], drops: list[Drop], targets: list[str], now: float) -> Diagnosis:
    leader, sure = _leader(state, samples, drops, now)
    tolerance, lately = state.settings.explore.tolerance, samples[-LATELY:]
    within = f"{leader} is within {tolerance:g} of the best with a chance of {sure:.0%}"
    if serious := [drop for drop in drops if drop.share >= _LEADING_SHARE or leader in drop.arms]:
        return Diagnosis("declining", f"On like tasks, {listed(map(str, serious), '; ')}.", leader)
    if POLICIES[state.settings.policy].seeks_best_arm and (stop := stopping(state, now)):
        return _search_verdict(stop, tolerance)
    if len(samples) < FEWEST:
        return Diagnosis(
            "learning", f"It is too early to say, with {counted(len(samples), 'grade')} on record.", leader
        )
    if _rising(lately):
        early, late = (np.mean([sample.grade for sample in half]) for half in _halves(lately))
        return Diagnosis("learning", f"Grades are still improving: from {early:.2f} to {late:.2f} lately.", leader)
    if not targets:
        if sure >= CONFIDENCE:
            return Diagnosis("converged", f"{within}, and the rest had a fair trial.", leader)
        return Diagnosis("learning", f"{within}, which is short of {CONFIDENCE:.0%}.", leader)
    owed = f"{listed(targets)} {'is' if len(targets) == 1 else 'are'} under-explored or stale"
    if _traffic_shift(lately) > _SETTLED:
        return Diagnosis("learning", f"Traffic is still moving between the arms, and {owed}.", leader)
    mean = np.mean([sample.grade for sample in lately])
    return Diagnosis("plateau", f"The last {len(lately)} grades are flat at {mean:.2f}, while {owed}.", leader)


def _search_verdict(stop: Stop, tolerance: float) -> Diagnosis:
    if stop.evidence >= stop.needed:
        said = f"The search may stop: no arm beats {stop.leader} by over {tolerance:g}, at a risk of {RISK:.0%}."
        return Diagnosis("converged", said, stop.leader)
    said = f"{stop.leader} leads; against {stop.rival} there are {stop.evidence:.1f} of {stop.needed:.1f} nats needed."
    return Diagnosis("learning", said, stop.leader)


def _leader(state: State, samples: list[Sample], drops: list[Drop], now: float) -> tuple[str, float]:
    """The arm likeliest to be within the tolerance of the best, and that chance.

    Decay caps what a posterior holds, so close arms would never be told apart by it. Where no drop was found, an
    arm's recent grades count in full. The policy's own conclusions hold here too: guardrails, drops and weights.
    """
    arms, fade = unbarred(state) or state.settings.arms, state.idle_fade(now)
    grades: dict[str, list[float]] = {name: [] for name in state.arms}
    for sample in samples:
        grades[sample.arm].append(sample.grade)
    changed = {arm for drop in drops for arm in drop.arms}
    rows = []
    for name in arms:
        arm, own = state.arms[name], grades[name]
        by_grades = len(own) > fade * arm.evidence.weight and name not in changed
        if arm.regime and not arm.regime.recovered:
            own, by_grades = own[-arm.regime.grades :], True
        recent = (arm.prior[0] + sum(own), arm.prior[1] + len(own) - sum(own))
        rows.append(recent if by_grades else state.posterior(name, fade))
    masses, tolerance = beta_masses(np.array(rows), 2), state.settings.explore.tolerance
    if POLICIES[state.settings.policy].weighs_costs and (side := side_value(state, cost_beliefs(state))):
        added = dict(zip(state.arms, side[0], strict=True))
        best, chance = lead_within(masses, np.array([added[name] for name in arms]), tolerance)
        return arms[best], chance
    chances = chance_within(masses, tolerance)
    best = int(chances.argmax())
    return arms[best], float(chances[best])


def _rising(samples: list[Sample]) -> bool:
    """Within each kind of task, and across arms: picking better arms is an improvement."""
    gains = log_gains(strata(samples), np.array([sample.grade for sample in samples]), -TILTS)
    run = best_bet(gains * session_shares(samples), HANDICAPS, len(samples) // 2)
    return run.gain >= _RISING


def _traffic_shift(samples: list[Sample]) -> float:
    early, late = (Counter(sample.arm for sample in half) for half in _halves(samples))
    return max(abs(early[arm] / early.total() - late[arm] / late.total()) for arm in early | late)


def _halves(samples: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    return samples[: len(samples) // 2], samples[len(samples) // 2 :]
