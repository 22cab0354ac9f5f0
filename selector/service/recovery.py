"""Detects when bandit.json and the ledger disagree, and repairs them once the user has chosen which to trust."""

from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec

from selector.base import layout
from selector.base.errors import Refused, StorageFailed
from selector.base.times import iso
from selector.base.wording import counted
from selector.config.settings import Written
from selector.engine.transaction import Transaction
from selector.model.events import Restored
from selector.model.state import State
from selector.operations.messages import Changed
from selector.operations.rebuild import replay
from selector.operations.settings import configure
from selector.service.bandit import Bandit
from selector.store import bandit_json, settings_file, sqlite
from selector.store.bandit_json import BanditFile
from selector.store.files import replace_file, sync_folder, unused_name
from selector.store.sqlite import LedgerDamaged, SqliteLedger


def agrees(content: BanditFile, tx: Transaction) -> bool:
    """Whether the ledger holds the event after which bandit.json was written."""
    last = content.last_event
    if last.ledger != tx.state.ledger or last.seq > tx.state.seq:
        return False
    return last.at == next(tx.history.latest(before=last.seq + 1)).at


def check_agreement(folder: Path, content: BanditFile, tx: Transaction) -> None:
    if not agrees(content, tx):
        raise StorageFailed(
            f"in {folder}, the ledger is older than bandit.json, or is another bandit's: it holds"
            f" {tx.state.sessions:,} graded sessions up to {iso(tx.state.at)}, and bandit.json"
            f" {content.sessions:,} up to {content.updated}. Choose with `selector recover --from json` (keeps the"
            " posteriors of bandit.json) or `selector recover --from ledger` (keeps the history)."
        )


def recover(folder: Path, source: Literal["json", "ledger"]) -> Changed:
    """Trust one of the two files, and keep the other under a new name."""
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
    for name, view in content.arms.items():
        missing = view.rewards - (state.arms[name].evidence.grades if name in state.arms else 0)
        if missing > 0:
            changes.append(f"lost: {counted(missing, 'grade')} of {name} that only bandit.json had")
    return Changed(changes)


def _from_json(folder: Path, content: BanditFile) -> Changed:
    path, draft = folder / layout.LEDGER, folder / f".{layout.LEDGER}.recovered"
    written = _settings_of(content)
    sqlite.create(draft)
    with closing(SqliteLedger(draft)) as ledger, Bandit(ledger).transaction() as tx:
        configure(tx, written | {"aliases": {}, "limits": {}})
        arms = bandit_json.arms_of(content)
        for arm in arms.values():
            arm.fade(content.decay.per_second * max(tx.now - content.last_event.at, 0.0), "time")
        tx.emit(Restored(arms=arms, sessions=content.sessions, origin="bandit.json"))
        configure(tx, written)
    changes = [f"kept the posteriors of bandit.json, as of {content.updated}, in a new ledger"]
    kept = unused_name(path, "replaced")
    for old, new in zip((path, *sqlite.companions(path)), (kept, *sqlite.companions(kept)), strict=True):
        if old.exists():
            changes.append(f"set {old.name} aside as {old.rename(new).name}")
    draft.rename(path)
    posteriors = folder / layout.POSTERIORS
    changes.append(f"set bandit.json aside as {posteriors.rename(unused_name(posteriors, 'replaced')).name}")
    if not (folder / layout.SETTINGS).exists():
        replace_file(folder / layout.SETTINGS, settings_file.render(written))
    sync_folder(folder)
    changes.append(
        f"lost: the log and the ids of {counted(content.sessions, 'graded session')}, which cannot be amended now"
    )
    if content.pending:
        changes.append(f"lost: {counted(content.pending, 'pending decision')}; post the grades with `selector observe`")
    return Changed(changes)


def _settings_of(content: BanditFile) -> Written:
    active = [name for name, view in content.arms.items() if view.state != "retired"]
    written = {"arms": active} | {
        key: getattr(content, key) for key in ("kind", "policy", "decay", "aliases", "limits")
    }
    return {key: value for key, value in msgspec.to_builtins(written).items() if value}
