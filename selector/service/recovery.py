"""Detects when bandit.json and the ledger disagree, and repairs them once the user has chosen which to trust."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from selector.base import layout
from selector.base.errors import Refused, StorageFailed
from selector.base.times import iso
from selector.base.wording import command, counted
from selector.config.settings import Written
from selector.engine.apply.standing import standing_of
from selector.engine.transaction import Transaction
from selector.model.events import Restored, Resumed
from selector.model.state import State
from selector.operations.messages import Changed
from selector.operations.rebuild import replay
from selector.operations.settings import configure
from selector.service.bandit import Bandit
from selector.service.losses import beyond, lost_grades
from selector.service.settings_sync import SettingsSync
from selector.store import bandit_json, settings_file, sqlite
from selector.store.bandit_json import BanditFile
from selector.store.drafts import draft_folder
from selector.store.files import replace_file, sync_folder, unused_name
from selector.store.sqlite import LedgerDamaged, SqliteLedger
from selector.store.stale_wal import ForeignWal

_STANDING = "spend that budgets count, blocks, breakers, pool use, silences, orders and logged costs"


class LedgerBehind(StorageFailed):
    """The ledger is this bandit's, and lacks an event that bandit.json saw."""


def check_not_restoring(folder: Path) -> None:
    with suppress(FileNotFoundError):
        found = (folder / layout.RESTORING).read_bytes()
        backup = "DIR"
        with suppress(msgspec.MsgspecError, KeyError):
            backup = msgspec.json.decode(found, type=dict[str, Any])["backup"]
        raise StorageFailed(f"a restore of {folder} was cut short; finish it with `{command('restore', backup)}`")


def agrees(content: BanditFile, tx: Transaction) -> bool:
    """Whether the ledger holds the event after which bandit.json was written."""
    last = content.last_event
    if last.ledger != tx.state.ledger or last.seq > tx.state.seq:
        return False
    return last.at == next(tx.history.latest(before=last.seq + 1)).at


def check_agreement(folder: Path, content: BanditFile, tx: Transaction) -> None:
    if not agrees(content, tx):
        raise (LedgerBehind if content.last_event.ledger == tx.state.ledger else StorageFailed)(
            f"in {folder}, the ledger is older than bandit.json, or is another bandit's: it holds"
            f" {tx.state.sessions:,} graded sessions up to {iso(tx.state.at)}, and bandit.json"
            f" {content.sessions:,} up to {content.updated}. Choose with `selector recover --from json` (keeps the"
            " posteriors of bandit.json) or `selector recover --from ledger` (keeps the history)."
        )


def recover(folder: Path, source: Literal["json", "ledger"]) -> Changed:
    """Trust one of the two files, and keep the other under a new name."""
    try:
        return _recover(folder, source)
    except ForeignWal:
        changes = _renamings(sqlite.set_aside(folder / layout.LEDGER, "replaced", keep_ledger=True))
        changes.append("lost: the events that only the -wal of the other copy had")
    return Changed(changes + _recover(folder, source).changes)


def _renamings(moved: dict[Path, Path]) -> list[str]:
    return [f"set {old.name} aside as {new.name}" for old, new in moved.items()]


def _recover(folder: Path, source: Literal["json", "ledger"]) -> Changed:
    try:
        content = bandit_json.read(folder / layout.POSTERIORS)
    except bandit_json.Unsound:
        content = None
    state, complete = _inspect(folder / layout.LEDGER, content)
    if complete:
        return Changed([], warnings=["there is nothing to recover: the ledger is sound, and holds everything"])
    if source == "ledger":
        if state is None or content is None:
            raise Refused(f"{folder / layout.LEDGER} is missing or damaged; use --from json, or restore a backup")
        return from_ledger(folder, content, state)
    if content is None:
        raise Refused(f"{folder / layout.POSTERIORS} is missing, damaged or edited too; restore a backup")
    return _from_json(folder, content)


def _inspect(path: Path, content: BanditFile | None) -> tuple[State | None, bool]:
    """Return the ledger's state (None if missing or damaged), and whether it has everything in bandit.json."""
    if not path.exists():
        return None, False
    try:
        with closing(SqliteLedger(path)) as ledger:
            ledger.verify()
            if not replay(ledger.events()).seq:  # replaying every event is what finds a damaged one
                return None, False
            tx = Bandit(ledger).view()
            return tx.state, content is None or agrees(content, tx)
    except (LedgerDamaged, KeyError):
        return None, False


def from_ledger(folder: Path, content: BanditFile, state: State) -> Changed:
    path = folder / layout.POSTERIORS
    kept = path.rename(unused_name(path, "replaced"))
    changes = [f"kept the ledger, which ends at {iso(state.at)}", f"set bandit.json aside as {kept.name}"]
    grades = lost_grades({name: view.rewards for name, view in content.arms.items()}, state)
    changes += [f"lost: {each} that only bandit.json had" for each in grades]
    if content.standing is None:
        return Changed([*changes, f"lost: any later {_STANDING}"])
    return Changed(changes + [f"lost: {each}" for each in beyond(content.standing, state)])


def _from_json(folder: Path, content: BanditFile) -> Changed:
    path, posteriors = folder / layout.LEDGER, folder / layout.POSTERIORS
    changes = [f"kept the posteriors of bandit.json, as of {content.updated}, in a new ledger"]
    with draft_folder(path) as draft:
        sqlite.create(draft / path.name)
        with closing(SqliteLedger(draft / path.name)) as ledger, Bandit(ledger).transaction() as tx:
            _begin_from(content, tx, folder / layout.SETTINGS)
        if not (folder / layout.SETTINGS).exists():
            replace_file(folder / layout.SETTINGS, settings_file.render(tx.state.written))
            changes.append(
                f"lost: {layout.SETTINGS}. The new one has only the arms, policy, decay, aliases and limits, so write"
                " any budget, pool or guardrail again"
            )
        changes += _renamings(sqlite.set_aside(path, "replaced"))
        (draft / path.name).rename(path)
    changes.append(f"set bandit.json aside as {posteriors.rename(unused_name(posteriors, 'replaced')).name}")
    sync_folder(folder)
    return Changed(changes + list(_account(content, tx.state)))


def _begin_from(content: BanditFile, tx: Transaction, settings: Path) -> None:
    written = _settings_of(content)
    configure(tx, written | {"aliases": {}, "limits": {}})
    arms = bandit_json.arms_of(content)
    for arm in arms.values():
        arm.fade(content.decay.per_second * max(tx.now - content.last_event.at, 0.0), "time")
    tx.emit(Restored(arms=arms, sessions=content.sessions, origin="bandit.json"))
    configure(tx, written)
    SettingsSync(settings).pull(tx)  # first, because the use of a pool that the settings lack is dropped
    if content.standing:
        tx.emit(Resumed(standing=content.standing))


def _account(content: BanditFile, state: State) -> Iterator[str]:
    if content.standing is None:
        yield f"lost: the {_STANDING}, which an earlier release left out of bandit.json. Budgets start again from $0"
    else:
        yield from (f"kept {each}" for each in beyond(standing_of(state)))
        yield from (f"lost: {each}, which the settings do not allow for" for each in beyond(content.standing, state))
    yield f"lost: the log and the ids of {counted(content.sessions, 'graded session')}, which cannot be amended now"
    if content.pending:
        yield f"lost: {counted(content.pending, 'pending decision')}; post the grades with `selector observe`"
    yield "lost: tasks, which start again at their first rung, and which grades were retries"
    yield "lost: request keys and the ids of imported and logged sessions; sending or importing one again counts twice"
    yield "lost: detected drops, open findings, timelines, and the hourly traffic by which a budget is paced"


def _settings_of(content: BanditFile) -> Written:
    active = [name for name, view in content.arms.items() if view.state != "retired"]
    written = {"arms": active} | {
        key: getattr(content, key) for key in ("kind", "policy", "decay", "aliases", "limits")
    }
    return {key: value for key, value in msgspec.to_builtins(written).items() if value}
