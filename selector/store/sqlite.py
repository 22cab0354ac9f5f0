"""A ledger in one SQLite file. It uses WAL and synchronous=FULL, so that a commit survives a power failure."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from selector.base.errors import StorageFailed
from selector.base.heartbeat import beat, beating
from selector.model.events import INDEXED, Event, index_key, type_of
from selector.model.state import State
from selector.store.drafts import draft_folder
from selector.store.files import storage_errors, sync_folder, unused_name
from selector.store.ledger import StoredReply
from selector.store.snapshots import SNAPSHOT_EVERY, SNAPSHOT_SHAPE, packed, unpacked
from selector.store.stale_wal import COPY, DAMAGE, check_wal

FORMAT = 2
_PAGE = 500
_LARGEST = 2**63 - 1  # SQLite's largest integer

_SCHEMA = f"""
CREATE TABLE events (seq INTEGER PRIMARY KEY, type TEXT NOT NULL, session TEXT, body TEXT NOT NULL);
CREATE INDEX events_by_session ON events (session) WHERE session IS NOT NULL;
CREATE INDEX other_events ON events (type) WHERE session IS NULL;
CREATE TABLE receipts (key TEXT PRIMARY KEY, request BLOB NOT NULL, reply BLOB NOT NULL);
CREATE TABLE snapshot (one INTEGER PRIMARY KEY, shape INTEGER NOT NULL, crc INTEGER NOT NULL, body BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
"""
_FULL_FLUSH = "PRAGMA fullfsync = ON"  # without it, a commit on macOS may still be in the drive's cache

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Event).decode


class LedgerDamaged(StorageFailed):
    pass


def create(path: Path) -> None:
    """Create an empty ledger atomically, so that a file without tables always means damage."""
    with storage_errors(f"create {path}"), _TranslateErrors(path), draft_folder(path) as draft:
        for stale in companions(path):
            stale.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft / path.name)) as connection:
            connection.executescript(f"{_FULL_FLUSH}; BEGIN; {_SCHEMA} COMMIT; PRAGMA journal_mode = WAL;")
        (draft / path.name).rename(path)
        sync_folder(path.parent)


def mark_as_copy(path: Path) -> None:
    """Mark a closed ledger as one that has no -wal. The mark stays until the ledger is next opened for writing."""
    with _TranslateErrors(path), closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"{_FULL_FLUSH}; PRAGMA journal_mode = DELETE; PRAGMA application_id = {COPY};")


def set_aside(path: Path, label: str, keep_ledger: bool = False) -> dict[Path, Path]:
    """Rename a ledger's files, or only its companions, so that they stay together. Return the new names."""
    kept = unused_name(path, label)
    pairs = list(zip((path, *companions(path)), (kept, *companions(kept)), strict=True))[keep_ledger:]
    moved = {}
    for old, new in pairs:
        with suppress(FileNotFoundError):
            moved[old] = old.rename(new)
    sync_folder(path.parent)
    return moved


def companions(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "-journal")]


class _TranslateErrors:
    """Translates SQLite's errors into ours. It is a class because a generator costs as much as a short query."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None or not isinstance(error, sqlite3.Error | msgspec.MsgspecError | UnicodeDecodeError):
            return
        if getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(DAMAGE):
            raise _damaged(self._path, str(error)) from error
        raise StorageFailed(
            f"cannot use {self._path}: {error}. Nothing that was acknowledged is lost."
            " Check the disk's free space and the folder's permissions, then repeat the call."
        ) from error


def _damaged(path: Path, how: str) -> LedgerDamaged:
    return LedgerDamaged(
        f"{path} is damaged ({how}). Bring back a backup with `selector restore DIR`, or keep the posteriors of"
        " bandit.json with `selector recover --from json`."
    )


class SqliteLedger:
    """A ledger on one connection. Not thread-safe. Opening it for writing needs the folder's lock."""

    def __init__(self, path: Path, read_only: bool = False) -> None:
        self._path, self._snapshot_seq = path, 0
        address = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rw'}"
        with _TranslateErrors(path):
            self.warning = check_wal(path, stands_still=not read_only)
            self._db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False, timeout=10)
        try:
            self._check_format()
            self._rows("PRAGMA synchronous = FULL")
            self._rows(_FULL_FLUSH)
            if not read_only and self._rows("PRAGMA journal_mode")[0][0] != "wal":
                self._rows("PRAGMA application_id = 0")  # first, so that a marked copy never has a -wal of its own
                self._rows("PRAGMA journal_mode = WAL")
        except StorageFailed:
            self.close()
            raise

    def _check_format(self) -> None:
        self._format = version = self._rows("PRAGMA user_version")[0][0]
        if version == 0:
            raise _damaged(self._path, "it holds no ledger")
        if version > FORMAT:
            raise StorageFailed(f"{self._path} has format {version}, from a later release; upgrade selector to open it")

    def _rows(self, query: str, *values: object) -> list[Any]:
        with _TranslateErrors(self._path):
            return self._db.execute(query, values).fetchall()

    def _events(self, query: str, *values: object) -> list[Event]:
        beat()
        with _TranslateErrors(self._path):
            return [_decode(body) for (body,) in self._db.execute(f"SELECT body FROM events {query}", values)]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._rows("BEGIN IMMEDIATE")
        try:
            yield
            self._rows("COMMIT")
        except BaseException:
            self._format = 1  # a format upgrade is rolled back too
            with suppress(sqlite3.Error):
                self._db.rollback()
            raise

    def append(self, events: Sequence[Event]) -> None:
        rows = ((event.seq, type_of(event), index_key(event), _encode(event).decode()) for event in beating(events))
        if self._format < FORMAT:
            # Format 2 only extends the events. The version number keeps an older release from misreading them.
            self._check_format()
            self._rows(f"PRAGMA user_version = {FORMAT}")
            self._format = FORMAT
        with _TranslateErrors(self._path):
            self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)

    def rewrite(self, event: Event) -> None:
        """Replace the event of this number, inside a transaction. This is only for the repair of a wrong clock."""
        self._rows("UPDATE events SET body = ? WHERE seq = ?", _encode(event).decode(), event.seq)
        self._rows("DELETE FROM snapshot")

    def session(self, session_id: str) -> Sequence[Event]:
        return self._events("WHERE session = ? ORDER BY seq", session_id)

    def sessions(self, session_ids: Sequence[str], after: int) -> Sequence[Event]:
        events: list[Event] = []
        for start in range(0, len(session_ids), _PAGE):
            ids = session_ids[start : start + _PAGE]
            # The + keeps SQLite to the sessions' index, where it might otherwise walk every later event.
            events += self._events(f"WHERE session IN ({', '.join('?' * len(ids))}) AND +seq > ?", *ids, after)
        return sorted(events, key=lambda event: event.seq)

    def events(self, after: int = 0) -> Iterator[Event]:
        # Page by page, so that no cursor stays open and holds back a checkpoint. Each event is decoded only when it
        # is wanted, because a page of them would outgrow the processor's cache and wake the garbage collector.
        while page := self._rows("SELECT body FROM events WHERE seq > ? ORDER BY seq LIMIT ?", after, _PAGE):
            beat()
            with _TranslateErrors(self._path):
                for (body,) in page:
                    after += 1
                    if (event := _decode(body)).seq != after:
                        raise _damaged(self._path, f"event {after} is missing")
                    yield event

    def latest(self, before: int | None = None, types: tuple[type[Event], ...] = ()) -> Iterator[Event]:
        before, size = _LARGEST if before is None else min(max(before, 0), _LARGEST), 1
        names = [type_of(kind) for kind in types]
        which = f"AND type IN ({', '.join('?' * len(names))})" if names else ""
        if types and not any(issubclass(kind, INDEXED) for kind in types):
            which += " AND session IS NULL"  # so that their own small index is used
        while page := self._events(f"WHERE seq < ? {which} ORDER BY seq DESC LIMIT ?", before, *names, size):
            yield from page
            before, size = page[-1].seq, min(size * 8, _PAGE)

    def receipt(self, key: str) -> StoredReply | None:
        rows = self._rows("SELECT request, reply FROM receipts WHERE key = ?", key)
        return StoredReply(*rows[0]) if rows else None

    def add_receipt(self, key: str, receipt: StoredReply) -> None:
        self._rows("INSERT INTO receipts VALUES (?, ?, ?)", key, *receipt)

    def snapshot(self) -> State | None:
        for crc, body in self._rows("SELECT crc, body FROM snapshot WHERE shape = ?", SNAPSHOT_SHAPE):
            if state := unpacked(crc, body):
                self._snapshot_seq = state.seq
                return state
        return None

    def offer_snapshot(self, state: State) -> None:
        if state.seq - self._snapshot_seq >= SNAPSHOT_EVERY:
            self._rows("REPLACE INTO snapshot VALUES (1, ?, ?, ?)", SNAPSHOT_SHAPE, *packed(state))
            self._snapshot_seq = state.seq

    def verify(self, indexes: bool = False) -> None:
        """Check the integrity of every page in the file, and with `indexes` that those match their tables."""
        if (verdict := self._rows(f"PRAGMA {'integrity' if indexes else 'quick'}_check(1)")[0][0]) != "ok":
            raise _damaged(self._path, " ".join(verdict.split()))

    def receipts(self) -> Iterator[tuple[str, StoredReply]]:
        after = ""
        while page := self._rows("SELECT * FROM receipts WHERE key > ? ORDER BY key LIMIT ?", after, _PAGE):
            yield from ((key, StoredReply(*receipt)) for key, *receipt in page)
            after = page[-1][0]

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy without blocking the writer."""
        with _TranslateErrors(path), closing(sqlite3.connect(path)) as copy:
            copy.execute(_FULL_FLUSH)
            self._db.backup(copy)

    def close(self) -> None:
        self._db.close()
