"""Copies bandits into a new state folder while they are in use. This needs neither the lock nor a daemon."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from selector.base import layout
from selector.base.errors import Refused, StorageFailed
from selector.operations.status import arm_views
from selector.service.bandit import Bandit
from selector.service.copies import back_up
from selector.service.folder import no_bandit, no_ledger
from selector.service.location import check_not_shared, join, locate
from selector.service.recovery import check_agreement, check_not_restoring
from selector.service.root import bandit_names, existing_folder, folder_of
from selector.store import bandit_json, settings_file
from selector.store.drafts import draft_folder
from selector.store.files import replace_file, storage_errors, sync_folder
from selector.store.sqlite import SqliteLedger, mark_as_copy
from selector.store.stale_wal import check_wal


def backup(root: Path, bandit: str | None, destination: Path) -> dict[str, int]:
    """Copy one bandit, or all of them, into a new state folder. Returns the number of events in each copy."""
    if bandit is None:
        join(root)
    names = bandit_names(root) if bandit is None else [bandit]
    if not names:
        raise no_bandit(root)
    with storage_errors(f"write a backup to {destination}"):
        if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
            raise Refused(f"{destination} already exists; a backup overwrites nothing, so name a new folder")
        if root.resolve() in destination.resolve().parents:
            raise Refused(f"{destination} is inside the state folder, where it would be a bandit; name another place")
        destination.parent.mkdir(parents=True, exist_ok=True)
        with draft_folder(destination) as draft:
            events = {name or ".": _copy(name, existing_folder(root, name), folder_of(draft, name)) for name in names}
            for name in names:
                if (ledger := folder_of(draft, name) / layout.LEDGER).exists():
                    mark_as_copy(ledger)
            draft.rename(destination)
        sync_folder(destination.parent)
    return events


def _copy(name: str | None, source: Path, target: Path) -> int:
    check_not_restoring(source)
    target.mkdir(exist_ok=True)
    if (address := locate(source, name)) and not (source / layout.LEDGER).exists():
        return back_up(address, name, source, target)
    check_not_shared(source)
    try:
        events = _copy_history(source, target)
    except StorageFailed:
        with suppress(sqlite3.Error):
            check_wal(source / layout.LEDGER, stands_still=True)  # it may be the cause, and no writer gets past it
        raise
    # Read the settings last: a file older than the ledger would undo later changes once the copy is used.
    if (settings := settings_file.read(source / layout.SETTINGS)) is not None:
        replace_file(target / layout.SETTINGS, settings)
    sync_folder(target)
    return events


def _copy_history(source: Path, target: Path) -> int:
    try:
        published = bandit_json.read(source / layout.POSTERIORS)
    except bandit_json.Unsound:
        published = None
    if not (source / layout.LEDGER).exists():
        if (source / layout.POSTERIORS).exists():
            raise no_ledger(source)
        return 0
    with closing(SqliteLedger(source / layout.LEDGER, read_only=True)) as ledger:
        ledger.copy_to(target / layout.LEDGER)
    with closing(SqliteLedger(target / layout.LEDGER)) as copy:
        copy.verify()
        tx = Bandit(copy).view()
        if published:
            check_agreement(source, published, tx)
        if tx.state.seq:
            tx.now = tx.state.at
            bandit_json.write(target / layout.POSTERIORS, tx.state, arm_views(tx))
    return tx.state.seq
