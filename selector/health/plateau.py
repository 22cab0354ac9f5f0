"""Diagnoses whether the bandit is still learning, has converged, is on a plateau, or is declining."""

from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from selector.base.wording import counted, listed
from selector.health.drops import HANDICAPS, TILTS, Drop
from selector.health.e_values import best_bet, log_gains
from selector.health.stopping_rule import RISK, Stop, stopping
from selector.health.window import Sample, session_shares, strata
from selector.model.eligibility import arms_within_guardrails
from selector.model.state import State
from selector.policies import POLICIES
from selector.policies.costs import cost_and_metric_adjustment, cost_beliefs
from selector.policies.grid import beta_masses, leader_within, probability_within

Phase = Literal["learning", "converged", "plateau", "declining"]

MIN_GRADES = 50  # graded sessions needed for a diagnosis
RECENT_GRADES = 300
CONFIDENCE = 0.9
_RISING_THRESHOLD = 7.0  # the gain that shows rising grades; a false alarm only prolongs "learning" a little
_LEADING_SHARE = 0.1
_MAX_TRAFFIC_SHIFT = 0.25  # the largest change in an arm's share of the traffic that still counts as settled


class Diagnosis(NamedTuple):
    state: Phase
    evidence: str
    leader: str


def judge(state: State, samples: list[Sample], drops: list[Drop], targets: list[str], now: float) -> Diagnosis:
    leader, confidence = _leader(state, samples, drops, now)
    tolerance, recent_samples = state.settings.explore.tolerance, samples[-RECENT_GRADES:]
    within = f"{leader} is within {tolerance:g} of the best with a probability of {confidence:.0%}"
    if serious := [drop for drop in drops if drop.share >= _LEADING_SHARE or leader in drop.arms]:
        return Diagnosis("declining", f"On similar tasks, {listed(map(str, serious), '; ')}.", leader)
    if POLICIES[state.settings.policy].seeks_best_arm and (stop := stopping(state, now)):
        return _diagnose_search(stop, tolerance)
    if len(samples) < MIN_GRADES:
        return Diagnosis(
            "learning", f"It is too early to say, with {counted(len(samples), 'grade')} on record.", leader
        )
    if _grades_are_rising(recent_samples):
        early, late = (np.mean([sample.grade for sample in half]) for half in _halves(recent_samples))
        return Diagnosis("learning", f"Grades are still improving: from {early:.2f} to {late:.2f} lately.", leader)
    if not targets:
        if confidence >= CONFIDENCE:
            return Diagnosis("converged", f"{within}, and the rest had a fair trial.", leader)
        return Diagnosis("learning", f"{within}, which is short of {CONFIDENCE:.0%}.", leader)
    unexplored = f"{listed(targets)} {'is' if len(targets) == 1 else 'are'} under-explored or stale"
    if _traffic_shift(recent_samples) > _MAX_TRAFFIC_SHIFT:
        return Diagnosis("learning", f"Traffic is still moving between the arms, and {unexplored}.", leader)
    mean = np.mean([sample.grade for sample in recent_samples])
    return Diagnosis(
        "plateau", f"The last {len(recent_samples)} grades are flat at {mean:.2f}, while {unexplored}.", leader
    )


def _diagnose_search(stop: Stop, tolerance: float) -> Diagnosis:
    if stop.evidence >= stop.needed:
        message = f"The search may stop: no arm beats {stop.leader} by over {tolerance:g}, at a risk of {RISK:.0%}."
        return Diagnosis("converged", message, stop.leader)
    message = (
        f"{stop.leader} leads; against {stop.rival} there are {stop.evidence:.1f} of {stop.needed:.1f} nats needed."
    )
    return Diagnosis("learning", message, stop.leader)


def _leader(state: State, samples: list[Sample], drops: list[Drop], now: float) -> tuple[str, float]:
    """Return the arm most likely to be within the tolerance of the best, and that probability.

    Decay caps a posterior's sample size, so it could never separate close arms. An arm's recent grades therefore count
    in full unless a drop was found. The policy's guardrails, detected drops and weights apply here too.
    """
    arms, fade = arms_within_guardrails(state) or state.settings.arms, state.idle_fade(now)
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
    if POLICIES[state.settings.policy].weighs_costs and (
        adjustment := cost_and_metric_adjustment(state, cost_beliefs(state))
    ):
        added = dict(zip(state.arms, adjustment[0], strict=True))
        best, probability = leader_within(masses, np.array([added[name] for name in arms]), tolerance)
        return arms[best], probability
    probabilities = probability_within(masses, tolerance)
    best = int(probabilities.argmax())
    return arms[best], float(probabilities[best])


def _grades_are_rising(samples: list[Sample]) -> bool:
    """Whether grades are rising within each kind of task. Arms are pooled, since picking better arms is progress."""
    gains = log_gains(strata(samples), np.array([sample.grade for sample in samples]), -TILTS)
    run = best_bet(gains * session_shares(samples), HANDICAPS, len(samples) // 2)
    return run.gain >= _RISING_THRESHOLD


def _traffic_shift(samples: list[Sample]) -> float:
    early, late = (Counter(sample.arm for sample in half) for half in _halves(samples))
    return max(abs(early[arm] / early.total() - late[arm] / late.total()) for arm in early | late)


def _halves(samples: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    return samples[: len(samples) // 2], samples[len(samples) // 2 :]
