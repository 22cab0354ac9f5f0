"""Groups a table's rows by session id and sorts them by time, on disk so that memory use stays constant."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter

import msgspec

from selector.base.errors import StorageFailed
from selector.base.names import context_key
from selector.base.times import DAY
from selector.history.ladder_logs import TaskRow, Tasks
from selector.history.rows import SessionLine
from selector.model.retries import Retry

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(SessionLine).decode
_MIN_ROWS_OF_COPY = 2

# Rows that share an id stay together. Rows with no id and the same fingerprint are numbered in file order.
_IN_ORDER = """
SELECT CASE WHEN given THEN id ELSE id || '-' || row_number() OVER alike END, body,
       CASE WHEN given THEN max(time) OVER whole ELSE time END AS moment,
       CASE WHEN given THEN min(line) OVER whole ELSE line END AS place, retry
FROM sessions LEFT JOIN retries USING (line)
WINDOW alike AS (PARTITION BY id ORDER BY line),
       whole AS (alike ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
ORDER BY moment NULLS LAST, place, line
"""
# Of the rows that share an id, the last one counts.
_BY_TASK = """
CREATE TABLE trials AS SELECT task, body FROM sessions
WHERE task NOTNULL AND graded NOTNULL AND (NOT given OR line IN (SELECT max(line) FROM sessions GROUP BY id))
ORDER BY task, time, line
"""
_SHARED_ID = "SELECT id FROM sessions WHERE given GROUP BY id HAVING count(*) > 1 AND count(DISTINCT arm(graded)) > 1"


class SortedSessions:
    def __init__(self, database: sqlite3.Connection, origin: str, digests: Mapping[str, str]) -> None:
        """Rows with nothing else to be known by belong to `origin`. `digests` names the earlier files of such rows."""
        self._db, self._origin, self._digests = database, origin, digests
        self.begins_like: str | None = None  # the earlier file whose rows are this one's first
        self._db.execute(
            "CREATE TABLE sessions (line INTEGER PRIMARY KEY, id TEXT, given INT, time REAL, graded TEXT, body BLOB,"
            " task TEXT)"
        )
        self._db.execute("CREATE TABLE retries (line INTEGER PRIMARY KEY, retry BLOB)")
        self.has_tasks = self.has_rungs = False
        self._anonymous_hash = blake2b(digest_size=8)
        self.rows = self.without_time_of_day = self._anonymous_rows = 0

    def add(self, sessions: Iterable[SessionLine]) -> None:
        self._db.executemany("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)", map(self._entry, sessions))

    @property
    def digest(self) -> str:
        """A hash of the rows that have no id, time or task, or an empty string if there are none."""
        return self._anonymous_hash.hexdigest() if self._anonymous_rows else ""

    def __iter__(self) -> Iterator[tuple[str, list[SessionLine]]]:
        """Yield each id with its rows, in time order. Rows without a time come last, in file order."""
        for session_id, rows in groupby(self._db.execute(_IN_ORDER), key=itemgetter(0)):
            yield session_id, [_session_line(row[1], row[-1]) for row in rows]

    def tasks(self, arms: Mapping[str, str | None]) -> Tasks:
        """Return a function that goes through the graded rows of each task, oldest first. `arms` maps names to arms."""
        self._db.execute(_BY_TASK)

        def trials_by_task() -> Iterator[list[TaskRow]]:
            for _, rows in groupby(self._db.execute("SELECT * FROM trials ORDER BY rowid"), key=itemgetter(0)):
                lines = (_decode(body) for _, body in rows)
                trials = [
                    TaskRow(each.line, arm, each.grade or 0.0, each.cost, context_key(each.context), each.rung)
                    for each in lines
                    if (arm := arms[each.name])
                ]
                yield from [trials] if trials else []

        return trials_by_task

    def mark_retries(self, retries: Iterable[tuple[int, Retry]]) -> int:
        """Attach each retry to the row on its line, and return how many there were."""
        rows = ((line, _encode(retry)) for line, retry in retries)
        return self._db.executemany("INSERT INTO retries VALUES (?, ?)", rows).rowcount

    def shared_id(self, arms: Mapping[str, str | None]) -> tuple[str, int, int] | None:
        """Return an id that is graded for two arms, with a line number for each. `arms` maps names to arms."""
        self._db.create_function("arm", 1, arms.get, deterministic=True)
        if not (found := self._db.execute(_SHARED_ID).fetchone()):
            return None
        firsts = "SELECT min(line) FROM sessions WHERE id = ? AND arm(graded) NOTNULL GROUP BY arm(graded) ORDER BY 1"
        (first,), (second,) = self._db.execute(f"{firsts} LIMIT 2", found)
        return found[0], first, second

    def _entry(self, session: SessionLine) -> tuple[object, ...]:
        self.has_tasks |= session.task is not None
        self.has_rungs |= session.rung is not None
        self.rows += 1
        self.without_time_of_day += not (session.time or 0) % DAY
        known_by, graded = session.id or self._fingerprint(session), None if session.grade is None else session.name
        return session.line, known_by, bool(session.id), session.time, graded, _encode(session), session.task

    def _fingerprint(self, session: SessionLine) -> str:
        """Derive an id that stays the same when the file grows, moves or is regraded.

        The id starts with the time, which keeps inserts into the index fast.
        """
        name, time = session.known_as or (session.name, session.time)
        anonymous = time is None and session.task is None
        if anonymous:
            self._anonymous_rows += 1
            self._anonymous_hash.update(_encode((name, session.grade, session.context, session.cost)))
            # One row may be the same by chance.
            if self._digests and self._anonymous_rows >= _MIN_ROWS_OF_COPY:
                self.begins_like = self._digests.get(self.digest, self.begins_like)
        identity = _encode((name.casefold(), time, session.task, self._origin * anonymous))
        return f"{int(time or 0):x}-{blake2b(identity, digest_size=8).hexdigest()}"


def _session_line(body: bytes, retry: bytes | None) -> SessionLine:
    line = _decode(body)
    line.retry = msgspec.msgpack.decode(retry, type=Retry) if retry else None
    return line


@contextmanager
def sorted_sessions(origin: str, digests: Mapping[str, str]) -> Iterator[SortedSessions]:
    try:
        with closing(sqlite3.connect("")) as database:  # a temporary file, which is gone even after a kill
            yield SortedSessions(database, origin, digests)
    except sqlite3.Error as error:
        raise StorageFailed(
            f"cannot sort the rows in a temporary file: {error}. Free some space, or set TMPDIR."
        ) from error
