"""An arm that could be the best, but has too few grades to show it and is not getting more."""

import math
from collections.abc import Iterator

from selector.base.names import context_key, facets_of
from selector.base.wording import command
from selector.health.exploration import all_targets, describe_need, enough_evidence
from selector.health.subject import Subject
from selector.health.window import Sample
from selector.model.availability import resting_arms
from selector.model.eligibility import limit_violation
from selector.model.findings import Finding
from selector.policies import POLICIES

_WINDOW = 200  # the latest sessions that the arm could have run
_MIN_SESSIONS = 100
_STARVED_SHARE = 0.02  # of those sessions, for all the arms that are due evidence together


def starved_arms(subject: Subject) -> Iterator[Finding]:
    state, now = subject.state, subject.now
    if len(subject.samples) < _MIN_SESSIONS:
        return
    policy = POLICIES[state.settings.policy]()
    due, resting = all_targets(state, policy, now, only_due=True), resting_arms(state, now)
    for name, target in due.items():
        if name in resting or target.sessions - state.arms[name].pending <= max(enough_evidence(state) / 2, 1):
            continue
        chances = _chances(subject, name, target.facet)
        if len(chances) < _MIN_SESSIONS or sum(each.arm in due for each in chances) >= _STARVED_SHARE * len(chances):
            continue
        need = describe_need(state, name, target, now)
        own = sum(sample.arm == name for sample in chances)
        cause = (
            "Force-explore will try it, unless a budget, a quota, --only or --exclude keeps it out."
            if state.settings.explore.auto and state.settings.explore.share
            else "Force-explore is off; explore = { auto = true } in selector.toml gives every arm a trial."
        )
        message = (
            f"{name} could yet be the best arm, but {need.detail}, and it ran {own} of the last {len(chances)} sessions"
            f" that it could have. {cause}"
        )
        figures = {"kept": subject.kept(name), "wanted": enough_evidence(state), "recent": own}
        # An order takes the next sessions of any context.
        sessions = math.ceil(need.sessions / policy.busy_facets(state).get(target.facet, 1.0)) + 1
        fix = command("explore", name, "--sessions", sessions)
        yield Finding("starved-arm", "note", name, message, fix, figures=figures)


def _chances(subject: Subject, name: str, facet: str) -> list[Sample]:
    """Return the latest live sessions that the arm could have run, in this key=value pair if one is given."""
    arm, limit = subject.state.arms[name], subject.state.settings.limits.get(name)
    if "reset" in arm.lost and not arm.evidence.weight:  # its trial has just begun again
        return []
    chances = []
    for sample in reversed(subject.samples):
        outcome = sample.outcome
        # Whoever only reports sessions of the other arms may not run this one at all.
        is_live = sample.picked or (arm.evidence.grades and not outcome.imported)
        if not is_live or outcome.occurred < arm.added or (limit and limit_violation(limit, outcome.context)):
            continue
        if not facet or facet in facets_of(context_key(outcome.context)):
            chances.append(sample)
        if len(chances) == _WINDOW:
            break
    return chances
