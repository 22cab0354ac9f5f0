"""Applies one event to the state. This is deterministic, so replaying a ledger always gives the same state."""

from copy import deepcopy
from typing import assert_never

from selector.base.names import context_key
from selector.config.decay import WIPE, Decay
from selector.engine.apply import imports, outcomes, spending, standing, usage
from selector.model.arms import Arm, CrashCounts, Loss
from selector.model.batches import StagedImport
from selector.model.events import (
    Attempted,
    Audited,
    Blocked,
    Calibrated,
    Configured,
    Decayed,
    DriftDetected,
    EndEvent,
    Event,
    Expired,
    ExplorationOrdered,
    Finished,
    Graded,
    ImportBegan,
    Imported,
    Logged,
    Merge,
    Outcome,
    PriorsSet,
    Rebuilt,
    Reset,
    Restored,
    Resumed,
    Retimed,
    Selected,
    SessionStatus,
    Signalled,
    Silenced,
    Staged,
    Summarised,
    Unblocked,
    Voided,
)
from selector.model.evidence import Evidence
from selector.model.regimes import Watch
from selector.model.state import REFIT, Pending, State
from selector.policies import POLICIES

_INVALIDATES_FIT = frozenset((Configured, Decayed, Reset, Restored, Rebuilt, Imported, PriorsSet, Logged))


def apply(state: State, event: Event) -> None:
    pass_time(state, event.at)
    state.seq = event.seq
    if isinstance(event, EndEvent):
        spending.note_spending(state, event)
        usage.note_ending(state, event)
    elif type(event) in _INVALIDATES_FIT:
        state.unfitted += REFIT
    match event:
        case Selected():
            _select(state, event)
        case Graded():
            _undo_ending(state, event)
            _add_grades(state, event.id, event.outcome, event.seq)
        case Voided():
            _undo_ending(state, event)
            _count_ungraded(state, event, event.reason)
        case Expired():
            _undo_ending(state, event)
            _count_ungraded(state, event, "expired")
        case Attempted() | Signalled():
            pass  # these are read from the ledger when they are needed
        case Retimed():
            pass  # the events before it have changed, and `Bandit.view` reads them again
        case Summarised():
            state.summarised = event.at
        case Finished():
            if not event.is_after_grade:
                spending.note_report(state, event)
                usage.note_finish(state, event)
        case Logged():
            spending.note_logged(state, event)
        case Blocked():
            usage.block(state, event)
        case Unblocked():
            usage.unblock(state, event.scopes)
        case Configured():
            _configure(state, event)
        case Decayed():
            _decay_manually(state, event.arms, Decay("per-arm", event.rate).per_grade, "by-hand")
        case Reset():
            _decay_manually(state, event.arms, WIPE, "reset")
            for name in event.arms:
                state.arms[name].regime, state.arms[name].watch = None, Watch()
                state.arms[name].runs = CrashCounts()
        case Restored():
            _restore(state, event)
        case Resumed():
            standing.resume(state, event.standing)
        case ImportBegan():
            state.stage = StagedImport(event.seq, event.at)
        case Staged():
            imports.stage(state, event)
        case Imported():
            imports.activate(state, event)
        case PriorsSet():
            for name, prior in event.arms.items():
                state.arms[name].prior = prior
        case Rebuilt():
            state.arms, state.merges, state.rounds = deepcopy(event.arms), list(event.merges), event.rounds
            state.rebuilt = (event.seq, event.rule) if event.rule else state.rebuilt
        case Calibrated():
            state.calibration, state.unfitted = event.calibration, 0
        case DriftDetected():
            outcomes.apply_drift(state, event)
        case ExplorationOrdered():
            _set_forced_sessions(state, event.arms[0], event.sessions)
        case Audited():
            state.audited, state.findings = event.at, event.findings + event.silenced
        case Silenced():
            others = [old for old in state.silences if (old.check, old.arm) != (event.silence.check, event.silence.arm)]
            state.silences = [silence for silence in (*others, event.silence) if silence.until > event.at]
        case _:
            assert_never(event)


def pass_time(state: State, now: float) -> None:
    if state.settings.decay.scope == "time":
        step = state.settings.decay.per_second * (now - state.at)
        for arm in state.arms.values():
            arm.fade(step, "time")
    state.at = now


def _select(state: State, event: Selected) -> None:
    state.picks += 1
    if event.rung == 1:
        state.unfitted += 0 if state.tasks else REFIT  # the fit leaves out what only ladders need until there is one
        state.tasks += 1
    spending.note_pick(state, event)
    usage.note_pick(state, event)
    state.pending[event.id] = Pending(event.arms, event.at, state.picks, cap=event.cap)
    if event.forced:
        state.arms[event.arms[0]].forced += 1
    for name in event.arms:
        if event.forced == "ordered":
            _set_forced_sessions(state, name, state.orders.get(name, 0) - 1)
        state.arms[name].selections += 1
        state.arms[name].pending += 1


def _set_forced_sessions(state: State, name: str, sessions: int) -> None:
    state.orders.pop(name, None)
    if sessions > 0:
        state.orders[name] = sessions


def _add_grades(state: State, session_id: str, outcome: Outcome, seq: int) -> None:
    """Apply decay, and then add the grades. An amended grade keeps its position, so it causes no second decay."""
    decay = state.settings.decay
    if outcome.credits[0].place.rounds > state.rounds:
        state.rounds += 1
        state.traffic.add(outcome.occurred)
        if decay.scope == "global":
            step = decay.per_grade
            for arm in state.arms.values():
                arm.fade(step, "global")
    context = context_key(outcome.context)
    for credit in outcome.credits:
        if credit.place.seq == seq:
            arm = state.arms[credit.arm]
            arm.turns += 1
            arm.traffic.add(outcome.occurred)
            if decay.scope == "per-arm":
                arm.fade(decay.per_grade, "per-arm")
            elif decay.rate:
                arm.due *= decay.rate
            arm.fruitless = arm.forced = 0
            arm.runs.add(crashed=False)
            outcomes.watch_for_drop(state, arm, credit, context, outcome.retry)
        name, weight = state.surviving(credit, outcome.occurred)
        arm = state.arms[name]
        outcomes.count_outcome(state, arm, session_id, credit, outcome, context, weight, 1)
        if credit.place.seq == seq:
            arm.lose(1 - weight, "time" if decay.scope == "time" else "global")
        else:
            arm.retracted -= 1
            arm.lose(-weight, "retracted")


def _undo_ending(state: State, event: EndEvent) -> None:
    if event.earlier_status.awaits_grade:
        _count_ending(state, event)
    if event.earlier_status is SessionStatus.PENDING:
        for name in state.pending.pop(event.id).arms:
            state.arms[name].pending -= 1
    elif event.replaces:
        context = context_key(event.replaces.context)
        for credit in event.replaces.credits:
            name, weight = state.surviving(credit, event.replaces.occurred)
            arm = state.arms[name]
            outcomes.count_outcome(state, arm, event.id, credit, event.replaces, context, weight, -1)
            # A later signal or cost is part of normal life, and no sign that the record was wrong.
            if not (isinstance(event, Graded) and (event.outcome.signals or event.late_part)):
                arm.watch, state.unfitted = Watch(), state.unfitted + REFIT
            arm.retracted += 1
            arm.lose(weight, "retracted")
    elif event.earlier_status is not SessionStatus.UNKNOWN:
        for name in event.picked:
            state.arms[name].tally_ungraded(event.was, -1)


def _count_ending(state: State, event: EndEvent) -> None:
    arms = [state.arms[name] for name in event.picked]
    holders: list[State | Arm] = [state, *arms]
    for holder in holders:
        if event.earlier_status is SessionStatus.PENDING:
            holder.endings.add(heard=type(event) is not Expired)
        else:
            holder.endings.count_late_ending()
    reason = event.reason if isinstance(event, Voided) else None
    for arm in arms if event.earlier_status is SessionStatus.PENDING else ():
        # This is reset if the arm gets the grade, but not if another arm ran instead. Rate limits are temporary, so
        # they do not count.
        arm.fruitless += reason != "rate-limit"
        if reason == "crash":
            arm.runs.add(crashed=True)


def _count_ungraded(state: State, event: EndEvent, reason: str) -> None:
    for name in event.picked:
        state.arms[name].tally_ungraded(reason, 1)


def _configure(state: State, event: Configured) -> None:
    if event.ledger:
        state.ledger, state.created = event.ledger, event.at
    if (event.settings.decay, event.settings.aliases) != (state.settings.decay, state.settings.aliases):
        state.stage = None  # the staged sums assumed the old decay rule and aliases
    if (event.settings.permissions, event.settings.harnesses) != (state.settings.permissions, state.settings.harnesses):
        usage.forget_denials(state)
    state.settings, state.written = event.settings, event.written
    if not POLICIES[event.settings.policy].detects_drops:  # this policy would never clear an earlier drop
        state.calibration = None
        for arm in state.arms.values():
            arm.regime, arm.watch = None, Watch()
    for name in event.settings.arms:
        if name not in state.arms:
            state.arms[name] = _new_arm(state)
    for alias, name in event.settings.aliases.items():
        if alias in state.arms:
            _merge(state, alias, name)
    state.orders = {name: remaining for name, remaining in state.orders.items() if name in event.settings.arms}
    usage.follow_settings(state)


def _new_arm(state: State) -> Arm:
    """Create an arm whose decay clock reads as if it had always existed. A replay under one rule relies on that."""
    clock = state.settings.decay.clock_at(0, state.rounds, state.at - state.created)
    return Arm(added=state.at, evidence=Evidence(clock=clock))


def _restore(state: State, event: Restored) -> None:
    for name, given in event.arms.items():
        arm = state.arms.setdefault(name, _new_arm(state))
        arm.discard_snapshot()
        arm.merge_from(given)
        arm.prior = given.prior
    state.inherited, state.stage = state.inherited + event.sessions, None
    state.imports = [*state.imports, event.digest] if event.digest else state.imports
    state.context_keys = event.context_keys or state.context_keys


def _merge(state: State, alias: str, name: str) -> None:
    old, arm = state.arms.pop(alias), state.arms[name]
    outcomes.merge_regimes(arm, old)
    arm.merge_from(old)
    state.arrivals.pop(alias, None)
    _set_forced_sessions(state, name, state.orders.get(name, 0) + state.orders.pop(alias, 0))
    state.merges.append(Merge(state.seq, alias, name, arm.clock - old.clock))
    for pending in state.pending.values():
        pending.arms = [name if picked == alias else picked for picked in pending.arms]


def _decay_manually(state: State, names: list[str], step: float, cause: Loss) -> None:
    for name in names:
        state.arms[name].fade(step, cause)
        state.arms[name].by_hand += step
