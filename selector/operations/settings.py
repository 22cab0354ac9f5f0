"""Applies a change of settings, whether it comes from selector.toml or from a command."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from selector.base.errors import Refused
from selector.base.names import split_arm
from selector.base.validation import quoted, suggest
from selector.base.wording import counted, dollars, listed
from selector.config.fields import BadSetting
from selector.config.settings import Settings, Written, decay_warning, resolve
from selector.engine.transaction import Transaction
from selector.model.events import Configured
from selector.model.idle_settings import idle_setting_warnings
from selector.model.state import State
from selector.operations.messages import Changed
from selector.policies import POLICIES, policy_warning

_MAY_HOLD_SECRETS = ("audit", "harnesses")  # so their changes are logged without values
_TABLE = (Struct, dict)


def configure(tx: Transaction, written: Written, source: Literal["file", "command"] = "command") -> Changed:
    """Validate `written` and make it the bandit's settings from now on."""
    state = tx.state
    if state.seq and written == state.written:
        return Changed([])
    settings = resolve(written, POLICIES, (state.written, state.settings) if state.seq else None)
    _check_names(state, settings)
    if any(entry.reader is not None for entry in settings.harnesses.values()):
        from selector.harnesses import check_readers  # imported lazily, since it would slow down every direct call

        check_readers(settings.harnesses)
    changes = list(_describe_changes(state, settings)) if state.seq else [_describe_creation(settings)]
    warning = decay_warning(settings) if settings.decay != state.settings.decay else None
    ledger = "" if state.seq else tx.new_id(None)
    named = {*settings.arms, *settings.aliases}
    tx.emit(
        Configured(
            settings=settings,
            written=written,
            changes=changes,
            source=source,
            ledger=ledger,
            retired=[arm for arm in state.settings.arms if arm not in named],
            former_decay=state.settings.decay if state.seq and settings.decay != state.settings.decay else None,
        )
    )
    warnings = [each for each in (warning, policy_warning(settings)) if each]
    return Changed(changes, warnings=warnings + idle_setting_warnings(state))


def edit(tx: Transaction, **changes: object) -> Changed:
    """Change some keys of the settings. An empty table drops its key."""
    written = {key: value for key, value in (tx.state.written | changes).items() if value != {}}
    try:
        return configure(tx, written)
    except BadSetting as error:
        raise Refused(str(error)) from None


def _check_names(state: State, settings: Settings) -> None:
    """Refuse unknown names of arms and harnesses, where a typo would otherwise be silently ignored."""
    known = {*state.arms, *settings.arms} - settings.aliases.keys()
    named = [(("aliases", alias), arm) for alias, arm in settings.aliases.items()]
    named += [(("ladder", "pin"), settings.aliases.get(arm, arm)) for arm in settings.ladder.pin]
    for path, arm in named + [(("limits", arm), arm) for arm in settings.limits]:
        if arm not in known:
            raise BadSetting(path, f"no arm is called {quoted(arm)}{suggest(arm, known)}")
    known |= {harness for arm in known if (harness := split_arm(arm)[0])}
    for name, pool in settings.pools.items():
        for member in set(pool.members) - known:
            problem = f"no arm or harness is called {quoted(member)}{suggest(member, known)}"
            raise BadSetting(("pools", name, "members"), problem)


def _describe_creation(settings: Settings) -> str:
    return f"made a {settings.kind} bandit with {counted(len(settings.arms), 'arm')} and decay {settings.decay}"


def _describe_changes(state: State, new: Settings) -> Iterator[str]:
    old = state.settings
    were_active, are_named = set(old.arms), {*new.arms, *new.aliases}
    for arm in new.arms:
        if arm not in were_active:
            yield f"{'restored' if arm in state.arms else 'added'} {arm}"
    yield from (f"retired {arm}" for arm in old.arms if arm not in are_named)
    for alias, arm in new.aliases.items():
        if old.aliases.get(alias) != arm:
            yield f"merged {alias} into {arm}" if alias in state.arms else f"{alias} stands for {arm}"
    yield from (f"dropped the alias {alias}" for alias in old.aliases if alias not in new.aliases)
    for arm in old.limits | new.limits:
        if old.limits.get(arm) != new.limits.get(arm):
            yield f"{arm} is {new.limits[arm]}" if arm in new.limits else f"{arm} has no limits"
    yield from _describe_published(old, new)
    for key, value in msgspec.structs.asdict(new).items():
        if key not in ("arms", "aliases", "limits", "published"):
            yield from _describe_setting((key,), getattr(old, key), value)


def _describe_setting(path: tuple[str, ...], old: object, new: object) -> Iterator[str]:
    """Describe each value that differs, inside tables too."""
    if old == new:
        return
    if len(path) == 2 and path[0] in _MAY_HOLD_SECRETS:
        yield f"{'.'.join(path)} changed"
    elif path != ("decay",) and (isinstance(old, _TABLE) or isinstance(new, _TABLE)):
        before, after = _fields(old), _fields(new)
        for name in after | before:
            yield from _describe_setting((*path, name), before.get(name), after.get(name))
    elif old is not None or not (new is False or new == []):  # a new table's empty defaults are no news
        was, now = (_describe_value(path, each) for each in (old, new))
        yield f"{'.'.join(path)} changed from {was} to {now}"


def _fields(table: object) -> dict[str, object]:
    return msgspec.structs.asdict(table) if isinstance(table, Struct) else table if isinstance(table, dict) else {}


def _describe_value(path: tuple[str, ...], value: object) -> str:
    if value is None:
        return "unset"
    if isinstance(value, float | int) and (path[0] == "budget" or path == ("ladder", "max_cost")):
        return dollars(value)
    if isinstance(value, list):
        return f"[{listed(map(str, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _describe_published(old: Settings, new: Settings) -> Iterator[str]:
    """Describe each table in one line, since it may have hundreds of rows."""
    for name in old.published | new.published:
        if name not in new.published:
            yield f"dropped published.{name}"
        elif new.published[name] != old.published.get(name):
            verb = "changed" if name in old.published else "added"
            yield f"{verb} published.{name}, with {counted(len(new.published[name]), 'score')}"
