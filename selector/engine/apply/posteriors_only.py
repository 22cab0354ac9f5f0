"""A quicker `apply`, for a replay that only has to check a ledger.

It gives each arm the same `evidence` and `prior`, to the bit, and raises KeyError for the same unknown arm, session or
breaker. For picks, first grades and staged sessions, which are nearly all of a ledger, it skips what cannot change
either: contexts, costs, timelines and the drop detector. So its state must never be served or saved.
"""

import math

from selector.engine.apply import usage
from selector.engine.apply.dispatch import apply, pass_time
from selector.model.arms import Arm
from selector.model.events import Event, Graded, Selected, SessionStatus, Staged
from selector.model.state import Pending, State

_FIRST_ENDING = frozenset((SessionStatus.UNKNOWN.value, SessionStatus.PENDING.value))


def apply_to_posteriors(state: State, event: Event) -> None:
    if type(event) is Selected:
        _select(state, event)
    elif type(event) is Graded and event.was in _FIRST_ENDING and not event.replaces:
        _grade(state, event)
    elif type(event) is Staged:
        _stage(state, event)
    else:
        apply(state, event)


def _select(state: State, event: Selected) -> None:
    pass_time(state, event.at)
    state.seq = event.seq
    state.picks += 1
    if state.breakers:
        usage.note_pick(state, event)
    state.pending[event.id] = Pending(event.arms, event.at, state.picks)
    for name in event.arms:
        state.arms[name].pending += 1


def _grade(state: State, event: Graded) -> None:
    pass_time(state, event.at)
    state.seq = event.seq
    arms, outcome, decay = state.arms, event.outcome, state.settings.decay
    if state.breakers:
        usage.note_ending(state, event)
    for name in event.picked:
        if name not in arms:
            raise KeyError(name)
    for name in state.pending.pop(event.id).arms if event.was else ():
        arms[name].pending -= 1
    if outcome.credits[0].place.rounds > state.rounds:
        state.rounds += 1
        if decay.scope == "global":
            step = decay.per_grade
            for arm in arms.values():
                arm.evidence = arm.evidence.at(arm.evidence.clock + step)
    for credit in outcome.credits:
        if credit.place.seq == event.seq:
            arm = arms[credit.arm]
            if decay.scope == "per-arm":
                arm.evidence = arm.evidence.at(arm.evidence.clock + decay.per_grade)
        name, weight = state.surviving(credit, outcome.occurred)
        arms[name].evidence = arms[name].evidence.plus(credit.grade, weight, 1, outcome.occurred)


def _stage(state: State, event: Staged) -> None:
    pass_time(state, event.at)
    state.seq = event.seq
    staged, decay = state.stage, state.settings.decay
    assert staged
    staged.rounds += 1
    weight = math.exp(decay.per_second * (event.occurred - staged.began))
    for name, grade, turn in event.grades:
        arm = staged.arms.get(name) or staged.arms.setdefault(name, Arm(added=staged.began))
        arm.turns, evidence = arm.turns + 1, arm.evidence
        if decay.scope != "none":
            evidence = evidence.at(evidence.clock + (decay.clock_at(turn, staged.rounds, 0.0) - evidence.clock))
        arm.evidence = evidence.plus(grade, weight, 1, event.occurred)
