"""Moves a ledger from SQLite to PostgreSQL, or back.

The two are never writable at the same time: the old one is closed before the new one opens. After a failure or a kill
at any step, repeating the command finishes the move.
"""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from selector.base import layout
from selector.base.errors import Conflict, Refused, SelectorError, TryLater
from selector.base.wording import counted
from selector.operations.messages import Changed
from selector.service.bandit import Bandit
from selector.service.copies import Progress, download, events_with_progress, last_seq, pages, verify_copy
from selector.service.folder import Folder, no_bandit
from selector.service.location import (
    VARIABLE,
    Marker,
    check_history,
    check_not_shared,
    connect,
    from_environment,
    join,
    locate,
    read_marker,
    write_marker,
)
from selector.service.lock import Lock
from selector.service.recovery import check_agreement, check_not_restoring
from selector.service.root import bandit_names, existing_folder
from selector.service.shared_settings import LocalCopy, digest
from selector.store import bandit_json, settings_file, sqlite
from selector.store.address import Address
from selector.store.drafts import draft_folder
from selector.store.files import replace_file, storage_errors, sync_folder
from selector.store.sqlite import SqliteLedger

if TYPE_CHECKING:
    from selector.store.postgres import PostgresLedger

_LOCK_WAIT = 3.0  # seconds; a direct caller releases the lock by then, and a daemon never does
_ARRIVING = "`selector migrate` is filling it; if that was cut short, run it again"


def migrate(root: Path, bandit: str | None, destination: str, progress: Progress, timeout: float = 0.0) -> Changed:
    """Move one bandit, or all of them. `destination` is a URL, "postgres" for the configured URL, or "sqlite"."""
    given = None if destination in ("postgres", "sqlite") else Address(destination, "the URL after --to")
    if destination == "sqlite":
        join(root, bandit)
    # The root bandit moves last, because the others may read the URL from its settings file.
    folders = {name: existing_folder(root, name) for name in (bandit_names(root)[::-1] if bandit is None else [bandit])}
    if not folders:
        raise no_bandit(root)
    reply = Changed([])
    with exclusive_lock(root, timeout, "migrate"), storage_errors(f"migrate {root}"):
        for name, folder in folders.items():
            try:
                check_not_restoring(folder)
                if destination == "sqlite":
                    changes = _to_sqlite(folder, name, progress)
                else:
                    changes = _to_postgres(folder, name, given, progress)
            except SelectorError as error:
                error.args = ("\nalready done: ".join([str(error), *reply.changes]),)
                raise
            reply.changes += [f"{name}: {change}" if name else change for change in changes]
    if destination == "sqlite" and reply.changes and from_environment():
        reply.warnings.append(f"unset ${VARIABLE}: while it is set, calls to what has moved are refused")
    return reply


@contextmanager
def exclusive_lock(root: Path, timeout: float, action: str) -> Iterator[None]:
    lock = Lock(root / layout.LOCK)
    if not lock.try_acquire(within=min(timeout, _LOCK_WAIT)):
        raise TryLater(f"a daemon or another command is using {root}; stop it, then {action}")
    try:
        yield
    finally:
        lock.release()
        lock.close()


def _to_postgres(folder: Path, name: str | None, given: Address | None, progress: Progress) -> list[str]:
    current, path = locate(folder, name), folder / layout.LEDGER
    if (address := given or current or (locate(folder.parent, None) if name else None)) is None:
        raise Refused(f"no URL is set; give it as --to postgresql://HOST/DATABASE, or in ${VARIABLE}")
    if not path.exists() and (folder / layout.SHARED).exists():
        if current is None:
            check_not_shared(folder)
        if str(current) != str(address):
            raise Refused(f"the ledger of {folder} is in {current}; move it --to sqlite first, and on from there")
        return []
    if (folder / layout.SHARED).exists() and (place := read_marker(folder).place) != str(address):
        raise Refused(f"a move between {folder} and {place} was cut short, and that may be in use; finish it first")
    if current is None and not (folder / layout.SHARED).exists():
        with closing(Folder(folder, lambda notice: None)) as own:  # applies any pending edit of the settings
            own.run([])
            own.publish()
    elif not path.exists():
        raise Refused(f"{folder} has no {layout.LEDGER} to move")
    copy = LocalCopy(folder)
    written = copy.written()
    with closing(SqliteLedger(path)) as source, closing(connect(address, name)) as target:
        if not target.claim("migrate"):
            raise TryLater(f"another `selector migrate` is filling {address}; let it finish")
        source.verify()
        tx = Bandit(source).view()
        with suppress(bandit_json.Unsound):
            if published := bandit_json.read(folder / layout.POSTERIORS):
                check_agreement(folder, published, tx)
        changes = [_upload(source, target, address, progress)]
        write_marker(folder, Marker(str(address), digest(tx.state.written)))  # nothing opens ledger.db after this
        if current is None or current.url != address.url:
            if address.passwords and copy.path.exists():
                copy.path.chmod(0o600)
            content = settings_file.render(written | {settings_file.LEDGER_KEY: address.url}, copy.content or b"")
            replace_file(copy.path, content, mode=0o600)
            changes.append(f"wrote the URL to {copy.path}")
        with target.transaction(even_if_sealed=True):
            if target.sealed() == _ARRIVING:
                target.seal(None)
    return [*changes, _set_aside(path, "migrated")]


def _upload(source: SqliteLedger, target: "PostgresLedger", address: Address, progress: Progress) -> str:
    """Copy the events to PostgreSQL and verify them.

    The target may already have the start of the same history, from before an earlier move back to SQLite.
    """
    with target.transaction(even_if_sealed=True):
        held, ours, sealed = last_seq(target), last_seq(source), target.sealed()
        in_use = bool(held) and not sealed
        if sealed == _ARRIVING and _same_bandit(source, target):
            target.discard()  # nobody has used it, and it may be the copy that failed its check
            held = 0
        pairs = zip(source.events(), target.events(), strict=False)
        if (held < ours if in_use else held > ours) or any(one != other for one, other in pairs):
            raise Conflict(
                f"{address} already holds another history under this bandit's name, of {counted(held, 'event')}."
                " Nothing was changed. Move to another database, or join that bandit from a new state folder."
            )
        if in_use:
            return f"{address} already holds all {counted(ours, 'event')}"
        target.seal(_ARRIVING)
    for events in pages(events_with_progress("Copying", source, progress, after=held)):
        with target.transaction(even_if_sealed=True):
            target.append(events)
    for receipts in pages(source.receipts()):
        target.add_receipts(receipts)
    target.seen = None  # every event is compared next, which is a stronger check
    state = verify_copy(source, target, progress)
    with target.transaction(even_if_sealed=True):
        target.offer_snapshot(state)
    return f"moved {counted(state.seq, 'event')} to {address}, and verified them"


def _same_bandit(source: SqliteLedger, target: "PostgresLedger") -> bool:
    return next(target.events(), None) == next(source.events())


def _to_sqlite(folder: Path, name: str | None, progress: Progress) -> list[str]:
    path, host = folder / layout.LEDGER, socket.gethostname()
    if (address := locate(folder, name)) is None:
        check_not_shared(folder)
        return []
    if path.exists() and not (folder / layout.SHARED).exists():
        return _drop_url(folder)
    # The other replicas are sent to the new ledger only once it is there.
    leaving = f"it is on its way to {folder} on {host}; if that was cut short, run `selector migrate --to sqlite` there"
    gone = f"it was moved to {path} on {host}; call a daemon there"
    copy = LocalCopy(folder)
    copy.written()  # a file that cannot be rewritten stops the move before it starts
    with closing(connect(address, name)) as source, draft_folder(path) as draft:
        with source.transaction(even_if_sealed=True):
            if (earlier := source.sealed()) not in (leaving, gone):
                source.check_unsealed()
            if not last_seq(source):
                raise Refused(f"{address} does not hold the bandit of {folder}; check {address.source}")
            check_history(folder, source)
            source.seal(leaving)
        try:
            state = download(source, draft / path.name, progress)
            (folder / layout.SHARED).touch()  # until it goes, nothing opens ledger.db, and a repeat starts again
        except BaseException:
            if earlier is None:
                with suppress(SelectorError):
                    source.seal(None)
            raise
        changes = [f"moved {counted(state.seq, 'event')} to {path}, and verified them"]
        changes.append(f"closed the ledger at {address}")
        changes += [_set_aside(path, "replaced")] if path.exists() else []
        for stray in sqlite.companions(path):  # SQLite would apply an old ledger.db's leftover files to this one
            stray.unlink(missing_ok=True)
        changes += copy.replace(state.written)  # keeps the URL, so that a retry can find the database
        (draft / path.name).rename(path)
        sync_folder(folder)
        source.seal(gone)
    (folder / layout.SHARED).unlink(missing_ok=True)
    sync_folder(folder)
    return changes + _drop_url(folder)


def _drop_url(folder: Path) -> list[str]:
    copy = LocalCopy(folder)
    if (written := copy.written()).pop(settings_file.LEDGER_KEY, None) is None:
        return []
    replace_file(copy.path, settings_file.render(written, copy.content))
    return [f"took the URL out of {copy.path}"]


def _set_aside(path: Path, label: str) -> str:
    return f"set {path.name} aside as {sqlite.set_aside(path, label)[path].name}"
