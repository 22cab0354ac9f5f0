"""`arms add`, `retire`, `restore`, `reset`, `alias` and `limit`."""

from typing import Any

import msgspec

from selector.base import validation
from selector.base.errors import Conflict, Refused
from selector.config.settings import Limit
from selector.engine.transaction import Transaction
from selector.model.events import Decayed, Reset
from selector.model.state import State
from selector.operations.descriptions import summarise
from selector.operations.messages import Change, Changed
from selector.operations.settings import edit


class ArmsChange(Change):
    arms: list[str]

    def verify(self) -> None:
        if not self.arms:
            raise Refused("no arm was named; name at least one")
        for arm in self.arms:
            validation.check_arm(arm)


class AddArms(ArmsChange):
    """Add arms. Each starts with no evidence of its own."""


class RetireArms(ArmsChange):
    """Stop picking arms, and keep their evidence."""


class RestoreArms(ArmsChange):
    """Make retired arms active again, with the evidence that they had."""


class ResetArms(ArmsChange):
    """Return arms to their priors. Their history stays in the ledger."""


class AliasArm(Change):
    """Make a name an alias of an arm. If the name is itself an arm, its evidence is merged into that arm."""

    alias: str
    arm: str

    def verify(self) -> None:
        validation.check_arm(self.alias)


class LimitArm(Change):
    """Limit an arm to some contexts (`only`) or exclude it from some (`never`). `clear` first removes its limits."""

    arm: str
    only: dict[str, list[str]] = {}
    never: dict[str, list[str]] = {}
    clear: bool = False

    def verify(self) -> None:
        if not (self.only or self.never or self.clear):
            raise Refused("no context was named; give one as KEY=VALUE, or clear the arm's limits")


def add_arms(tx: Transaction, request: AddArms) -> Changed:
    settings = tx.state.settings
    for arm in request.arms:
        if arm in settings.aliases:
            raise Conflict(f"{arm!r} stands for {settings.aliases[arm]!r}; remove it from [aliases] to make it an arm")
    return edit(tx, arms=list(dict.fromkeys([*settings.arms, *request.arms])))


def restore_arms(tx: Transaction, request: RestoreArms) -> Changed:
    return add_arms(tx, AddArms(known_arms(tx.state, request.arms)))


def retire_arms(tx: Transaction, request: RetireArms) -> Changed:
    retired = known_arms(tx.state, request.arms)
    remaining = [arm for arm in tx.state.settings.arms if arm not in retired]
    if not remaining:
        raise Refused("that would leave no arm to pick; add or restore another one first")
    return edit(tx, arms=remaining)


def reset_arms(tx: Transaction, request: ResetArms) -> Changed:
    return fade(tx, Reset(arms=known_arms(tx.state, request.arms)))


def alias_arm(tx: Transaction, request: AliasArm) -> Changed:
    state, settings = tx.state, tx.state.settings
    alias, arm = request.alias, state.known_arm(request.arm)
    if alias == arm:
        raise Refused(f"{alias!r} cannot stand for itself; name the other arm")
    before = tx.posteriors([arm] if alias in state.arms else [])
    changed = edit(
        tx,
        arms=_with_merged(settings.arms, alias, arm),
        aliases={name: arm if to == alias else to for name, to in settings.aliases.items()} | {alias: arm},
        limits={name: limit for name, limit in state.written.get("limits", {}).items() if name != alias},
        pools={name: _with_member_merged(pool, alias, arm) for name, pool in state.written.get("pools", {}).items()},
    )
    changed.arms = tx.shifts(before)
    return changed


def limit_arm(tx: Transaction, request: LimitArm) -> Changed:
    arm = tx.state.known_arm(request.arm)
    old = Limit() if request.clear else tx.state.settings.limits.get(arm, Limit())
    new = Limit(_union(old.only, request.only), _union(old.never, request.never))
    limits = tx.state.written.get("limits", {}) | {arm: msgspec.to_builtins(new)}
    return edit(tx, limits={name: limit for name, limit in limits.items() if limit})


def fade(tx: Transaction, event: Decayed | Reset) -> Changed:
    """Emit a one-off decay or a reset, and report how the posteriors changed."""
    before = tx.posteriors(event.arms)
    tx.emit(event)
    return Changed([summarise(event)], tx.shifts(before))


def known_arms(state: State, names: list[str]) -> list[str]:
    return list(dict.fromkeys(map(state.known_arm, names)))


def _with_merged(active: list[str], alias: str, arm: str) -> list[str]:
    """Return the list with `alias` replaced by `arm`, so that the merged arm is listed if either of the two was."""
    if arm in active:
        return [name for name in active if name != alias]
    return [arm if name == alias else name for name in active]


def _with_member_merged(pool: Any, alias: str, arm: str) -> Any:
    """Apply a merge to a pool's members. The pool is as the user wrote it: a table, or only a list of members."""
    if isinstance(pool, list):
        return _with_merged(pool, alias, arm)
    return pool | {"members": _with_merged(pool["members"], alias, arm)}


def _union(old: dict[str, list[str]], new: dict[str, list[str]]) -> dict[str, list[str]]:
    return {key: list(dict.fromkeys(old.get(key, []) + new.get(key, []))) for key in old | new}
