"""Applies the events that stage and activate an import. model/batches.py explains the method."""

import math

from selector.base.names import context_key
from selector.config.decay import Decay, Place
from selector.model.arms import Arm
from selector.model.batches import ImportBatch, StagedImport
from selector.model.events import Imported, Staged
from selector.model.state import State


def stage(state: State, event: Staged) -> None:
    staged, decay = state.stage, state.settings.decay
    assert staged
    staged.rounds += 1
    context, weight = context_key(event.context), math.exp(decay.per_second * (event.occurred - staged.began))
    share = None if event.cost is None else event.cost / len(event.grades)
    for name, grade, turn in event.grades:
        arm = staged.arms.get(name) or staged.arms.setdefault(name, Arm(added=staged.began))
        _advance(arm, decay, 1, decay.clock_at(turn, staged.rounds, 0.0) - arm.clock)
        arm.count(grade, context, weight, 1, event.occurred)
        if share is not None:
            arm.count_cost(event.id, share, context, weight, 1)
        if event.retry:
            arm.count_retry(event.retry, grade, share, context, weight, 1)
        arm.count_metrics(event.metrics, weight, 1)
        arm.timeline.add(event.occurred, sessions=1.0, spend=share or 0.0)
        arm.lose(1 - weight, "time")


def activate(state: State, event: Imported) -> None:
    staged, decay = state.stage or StagedImport(0, 0.0), state.settings.decay
    for name in event.replaced:
        state.inherited = max(state.inherited - state.arms[name].inherited, 0)
        state.arms[name].discard_snapshot()
    places = {}
    for name, arm in state.arms.items():
        new = staged.arms.get(name)
        turns = new.turns if new else 0
        if new:
            places[name] = Place(event.seq, arm.clock, arm.turns, state.rounds, arm.by_hand)
        _advance(arm, decay, turns, decay.clock_at(turns, staged.rounds, 0.0))
        if new:
            _advance(new, decay, 0, decay.clock_at(turns, staged.rounds, event.at - staged.began) - new.clock)
            arm.merge_from(new)
            arm.fruitless = arm.forced = 0
    state.batches[staged.batch] = ImportBatch(
        event.origin, event.digest, event.at, decay, places, event.lessons, event.mark, staged.began
    )
    state.rounds, state.stage = state.rounds + staged.rounds, None


def _advance(arm: Arm, decay: Decay, turns: int, step: float) -> None:
    """Add `turns` to the arm's count of grades, and advance its decay clock by `step`."""
    arm.turns += turns
    if decay.scope != "none":
        arm.fade(step, decay.scope)
    if decay.scope == "global" and decay.rate:
        arm.due *= decay.rate**turns
