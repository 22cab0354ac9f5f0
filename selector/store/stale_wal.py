"""Tells a ledger's own -wal file from one that another copy of it left behind.

SQLite applies whatever -wal it finds, so a backup copied over a folder that crashed would be undone or corrupted. The
files are only read here, and only through SQLite: closing a descriptor of our own would drop this process's locks.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from selector.base.errors import StorageFailed

COPY = 0x53454C43  # the application id of a copy that was never opened for writing, and so has no -wal
DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class ForeignWal(StorageFailed):
    """The -wal file beside a ledger was left by another copy of it."""


class _Broken(Exception):
    pass


class _Extent(NamedTuple):
    pages: int
    seq: int
    body: bytes | None  # of the last event


def check_wal(path: Path, stands_still: bool) -> str | None:
    """Raise if the -wal is another copy's, before SQLite mixes the two for good. Return any doubt that remains.

    A file that is not marked as a copy is compared with its -wal if it was written last, as otherwise only a checkpoint
    does. That takes a file that stands still, as it does under the folder's lock.
    """
    wal = path.with_name(f"{path.name}-wal")
    try:
        if not (logged := wal.stat()).st_size:
            return None
        written = path.stat().st_ctime_ns
        with _reading(path, with_wal=False) as alone:
            if alone.execute("PRAGMA application_id").fetchone()[0] == COPY:
                raise _foreign(path, "was left by another copy of the ledger")
            if not stands_still or written < logged.st_mtime_ns:
                return None
            own = _extent(alone)
            with suppress(_Broken), _reading(path, with_wal=True) as both:
                if _extent(both) == own:
                    return None
            _verify(alone)
    except (FileNotFoundError, _Broken):  # in the middle of a checkpoint, the file needs its -wal to be whole
        return None
    if (added := _events_added(path, own)) is None:
        raise _foreign(path, "does not fit it, and most likely was left by another copy of the ledger")
    if not added or written <= logged.st_ctime_ns:
        return None
    return (
        f"{path} was written after its {wal.name}, whose later events ({added:,}) count. If you copied a backup over"
        " it, that has not taken: use `selector restore DIR`."
    )


def _events_added(path: Path, own: _Extent) -> int | None:
    """Return how many events the -wal adds to the file's, or None if the two do not make a sound ledger."""
    with suppress(_Broken), _reading(path, with_wal=True) as both:
        _verify(both)
        # Only the repair of a wrong clock rewrites events, and it ends with one of its own.
        query = "SELECT 1 FROM events WHERE seq = ? AND CAST(body AS BLOB) = ? OR seq > ? AND type = 'retimed'"
        if not own.seq or both.execute(query, (own.seq, own.body, own.seq)).fetchall():
            return _extent(both).seq - own.seq
    return None


@contextmanager
def _reading(path: Path, with_wal: bool) -> Iterator[sqlite3.Connection]:
    address = f"{path.absolute().as_uri()}?{'mode=ro' if with_wal else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=10)) as connection:
            yield connection
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(DAMAGE):
            raise _Broken from error
        raise


def _extent(connection: sqlite3.Connection) -> _Extent:
    last = connection.execute("SELECT seq, CAST(body AS BLOB) FROM events ORDER BY seq DESC LIMIT 1").fetchall()
    return _Extent(connection.execute("PRAGMA page_count").fetchone()[0], *(last[0] if last else (0, None)))


def _verify(connection: sqlite3.Connection) -> None:
    is_sound = connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
    if not (is_sound and connection.execute("SELECT count(*) = coalesce(max(seq), 0) FROM events").fetchone()[0]):
        raise _Broken


def _foreign(path: Path, how: str) -> ForeignWal:
    return ForeignWal(
        f"{path} was replaced, as by a backup copied over a folder that crashed: the {path.name}-wal beside it {how}."
        " Nothing was changed. Set the -wal aside with `selector recover --from ledger`, or use `selector restore DIR`."
    )
