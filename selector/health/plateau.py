"""Diagnoses whether the bandit is still learning, has converged, is on a plateau, or is declining."""

from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from selector.base.names import Context, parse_context_key
from selector.base.wording import counted, listed
from selector.health.drops import HANDICAPS, TILTS
from selector.health.e_values import best_bet, log_gains
from selector.health.exploration import all_targets, describe_need, is_untested
from selector.health.stopping_rule import stopping
from selector.health.subject import Subject
from selector.health.window import Sample, session_shares, strata
from selector.model.eligibility import arms_within_guardrails, eligible
from selector.model.state import State
from selector.policies.base import SelectionPolicy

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


class _Lead(NamedTuple):
    arm: str
    confidence: float  # the probability that it is within the tolerance of the best


def judge(subject: Subject, policy: SelectionPolicy, targets: list[str]) -> Diagnosis:
    """`targets` are the arms that lack evidence and could yet be the best. Any one of them rules out "converged"."""
    state, samples, now = subject.state, subject.samples, subject.now
    leader, confidence, claim = _certainty(state, policy, now)
    recent_samples = samples[-RECENT_GRADES:]
    unexplored = f"{listed(targets)} {'is' if len(targets) == 1 else 'are'} under-explored or stale"
    if serious := [drop for drop in subject.drops if drop.share >= _LEADING_SHARE or leader in drop.arms]:
        return Diagnosis("declining", f"On similar tasks, {listed(map(str, serious), '; ')}.", leader)
    if policy.seeks_best_arm and (stop := stopping(state, now)):
        if stop.evidence < stop.needed or stop.leader != leader:
            nats = f"{stop.evidence:.1f} of {stop.needed:.1f} nats needed to rank {stop.leader} above {stop.rival}"
            return Diagnosis("learning", f"{claim}, and the arms' own grades give {nats}.", leader)
        if confidence >= CONFIDENCE and not targets:
            return Diagnosis("converged", f"The search may stop: {claim}, and the arms' own grades agree.", leader)
        return Diagnosis("learning", f"{claim}, but {unexplored if targets else 'that is not sure enough'}.", leader)
    if len(samples) < MIN_GRADES:
        return Diagnosis(
            "learning", f"It is too early to say, with {counted(len(samples), 'grade')} on record.", leader
        )
    if _grades_are_rising(recent_samples):
        early, late = (np.mean([sample.grade for sample in half]) for half in _halves(recent_samples))
        means = f": from {early:.2f} to {late:.2f} lately" if late - early >= 0.01 else " on similar tasks"
        return Diagnosis("learning", f"Grades are still improving{means}.", leader)
    if not targets:
        if untested := [arm for arm in arms_within_guardrails(state) if is_untested(state, arm)]:
            return Diagnosis("learning", f"{claim}, but the picks of {listed(untested)} bring no grades.", leader)
        if confidence >= CONFIDENCE:
            return Diagnosis("converged", f"{claim}, and the rest had a fair trial.", leader)
        return Diagnosis("learning", f"{claim}, which is short of {CONFIDENCE:.0%}.", leader)
    if state.settings.explore.auto and not _is_behind(state, policy, now):
        return Diagnosis("learning", f"{claim}, but {unexplored}; force-explore is on schedule.", leader)
    if _traffic_shift(recent_samples) > _MAX_TRAFFIC_SHIFT:
        return Diagnosis("learning", f"Traffic is still moving between the arms, and {unexplored}.", leader)
    mean = np.mean([sample.grade for sample in recent_samples])
    return Diagnosis(
        "plateau", f"The last {len(recent_samples)} grades are flat at {mean:.2f}, while {unexplored}.", leader
    )


def _certainty(state: State, policy: SelectionPolicy, now: float) -> tuple[str, float, str]:
    """Return the overall leader, how sure the policy is of its picks, and a clause that says so.

    It is no surer than it is of the leader in each busy context.
    """
    arms, tolerance = arms_within_guardrails(state) or state.settings.arms, state.settings.explore.tolerance
    overall = _lead(state, policy, arms, {}, now)
    contexts = map(parse_context_key, sorted(policy.busy_facets(state)))
    leads = {
        "=".join(*context.items()): _lead(state, policy, eligible(state, context)[0] or arms, context, now)
        for context in contexts
    }
    within = f"is within {tolerance:g} of the best with a probability of"
    exceptions = listed(f"{lead.arm} where {where}" for where, lead in leads.items() if lead.arm != overall.arm)
    where, least = min(leads.items(), key=lambda item: item[1].confidence, default=("", overall))
    if exceptions:
        leaders = f"{overall.arm} leads overall, and {exceptions}"
        claim = f"{leaders}. Where it is least sure ({where}), the leader {within} {least.confidence:.0%}"
        return overall.arm, least.confidence, claim
    claim = f"{overall.arm} {within} {overall.confidence:.0%}"
    if least.confidence < CONFIDENCE <= overall.confidence:
        return overall.arm, least.confidence, f"{claim}, and of {least.confidence:.0%} where {where}"
    return *overall, claim


def _lead(state: State, policy: SelectionPolicy, arms: list[str], context: Context, now: float) -> _Lead:
    best = policy.probability_of_best(state, arms, context, now)
    arm = arms[int(best.argmax())]
    return _Lead(arm, max(policy.probability_within(state, arms, arm, context, now), float(best.max())))


def _is_behind(state: State, policy: SelectionPolicy, now: float) -> bool:
    """Whether an arm is stale, or is due more than the one grade that it is about to get."""
    due = all_targets(state, policy, now, only_due=True)
    return any(
        need.sessions > 1 or need.why == "stale" for need in (describe_need(state, *each, now) for each in due.items())
    )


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
