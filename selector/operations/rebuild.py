"""`rebuild`: replay the ledger, either as recorded or as if another decay rule had always applied."""

import sys
from collections.abc import Iterable

from msgspec import Struct, structs

from selector.base.wording import counted
from selector.config.decay import Decay
from selector.engine.apply.dispatch import apply, pass_time
from selector.engine.transaction import Transaction
from selector.model.events import Configured, Event, Rebuilt
from selector.model.posteriors import Shift
from selector.model.state import State
from selector.operations.decay import RuleChange, chosen_decay, write_decay
from selector.operations.drafts import Draft, draft_of, drafted, trial
from selector.operations.messages import Reply


class Replayed(Reply):
    applied: bool
    before: Decay
    after: Decay
    arms: dict[str, Shift]
    not_replayed: dict[str, str]


class Rebuild(RuleChange, dict=True):
    """Replay the ledger as if this decay rule had always applied. Nothing changes unless `apply` is set."""

    apply: bool = False


class _RebuildDraft(Struct):
    """The work of a draft."""

    rule: Decay | None
    state: State


def replay(events: Iterable[Event], rule: Decay | None = None, state: State | None = None) -> State:
    """Replay a ledger from its start, or continue from the `state` of an earlier replay under the same rule."""
    state = state or State(rebuilt=(sys.maxsize, rule) if rule else None)
    for event in events:
        if rule and isinstance(event, Configured):
            event = structs.replace(event, settings=structs.replace(event.settings, decay=rule))
        if not (rule and isinstance(event, Rebuilt)):
            apply(state, event)
    return state


def rebuild(tx: Transaction, request: Rebuild) -> Replayed:
    """Recompute the arms. Resets, merges, amendments and one-off decay are replayed in order; past picks are kept."""
    former = tx.state.settings.decay
    tx, rule = tx if request.apply else trial(tx), _rule_of(tx, request)
    before = tx.posteriors(sorted(tx.state.arms))
    found = drafted(tx, request, _RebuildDraft)
    start, after_seq = (found[0].state, found[1]) if found and found[0].rule == rule else (None, 0)
    replayed = replay(tx.history.events(after_seq), rule, start)
    pass_time(replayed, tx.now)
    warnings = write_decay(tx, rule).warnings if rule and rule != former else []
    tx.emit(Rebuilt(rule=rule, arms=replayed.arms, merges=replayed.merges, rounds=replayed.rounds))
    after = tx.posteriors(before)
    return Replayed(
        applied=request.apply,
        before=former,
        after=rule or former,
        arms={arm: Shift(before[arm], after[arm]) for arm in before},
        not_replayed={
            name: f"{counted(arm.inherited, 'grade')} came as a snapshot with no history, and start from there"
            for name, arm in sorted(replayed.arms.items())
            if arm.inherited
        },
        warnings=warnings,
    )


def draft_rebuild(tx: Transaction, request: Rebuild) -> Draft:
    rule = _rule_of(tx, request)
    return draft_of(tx, _RebuildDraft(rule, replay(trial(tx).history.events(), rule)))


def _rule_of(tx: Transaction, request: Rebuild) -> Decay | None:
    return chosen_decay(tx.state.settings, request) if request.names_rule else None
