"""Reads opencode's SQLite database. `message` has the usage, and `session` says whose subagent or fork each is."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, convert, field
from msgspec.json import Decoder

from selector.harnesses.local_logs import LocalLogs, LocalSession, LogScan
from selector.harnesses.logs.conversation import Conversation, LoggedReply
from selector.harnesses.logs.files import is_file, subfolders
from selector.harnesses.logs.records import Amount, RecordReader, user_home
from selector.harnesses.reading import Tokens

_SESSIONS = """
    SELECT session_id, parent_id, coalesce(directory, ''), coalesce(session.time_created, first),
        max(coalesce(session.time_updated, 0), last)
    FROM (
        SELECT session_id, min(time_created) AS first, max(coalesce(time_updated, time_created)) AS last
        FROM message GROUP BY session_id
    ) LEFT JOIN session ON session.id = session_id
    UNION ALL
    SELECT id, parent_id, coalesce(directory, ''), coalesce(time_created, 0), coalesce(time_updated, 0) FROM session
    WHERE id NOT IN (SELECT session_id FROM message)
    ORDER BY 4, 1
"""
# The columns that are read, each with what stands in for it in a database that lacks it.
_COLUMNS = {
    "session": dict.fromkeys(("id", "parent_id", "directory", "title", "time_created", "time_updated"), "NULL"),
    "message": {
        **{name: name for name in ("id", "session_id", "data")},
        "time_created": "json_extract(data, '$.time.created')",
        "time_updated": "NULL",
    },
}
# A fork copies messages with their times, so those that are older than their session are another session's.
_MESSAGES = """
    SELECT id, CAST(time_created AS REAL), CAST(data AS BLOB) FROM message
    WHERE session_id = ? AND time_created >= ? ORDER BY time_created, id
"""


class _OpencodeSession(NamedTuple):
    """A row of `session`. Its times are in epoch milliseconds."""

    id: str
    parent: str | None
    folder: str
    created: float
    changed: float


class _OpencodeCache(Struct):
    read: Amount = None
    write: Amount = None


class _OpencodeUsage(Struct):
    input: Amount
    output: Amount
    reasoning: Amount = None
    cache: _OpencodeCache = field(default_factory=_OpencodeCache)


class _OpencodeTimes(Struct):
    completed: Amount = None


class _OpencodePlace(Struct):
    cwd: str = ""


class _OpencodeMessage(Struct):
    role: str
    provider: str = field(default="", name="providerID")
    model: str = field(default="", name="modelID")
    variant: str | None = None
    mode: str | None = None
    path: _OpencodePlace = field(default_factory=_OpencodePlace)
    cost: Amount = None
    tokens: _OpencodeUsage | None = None
    time: _OpencodeTimes = field(default_factory=_OpencodeTimes)


_MESSAGE = Decoder(_OpencodeMessage)


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_DATA_HOME") or user_home(env) / ".local/share") / "opencode"


def _files(scan: LogScan) -> list[Path]:
    home, reader = _home(scan.env), RecordReader("opencode", scan)
    path = home / (scan.env.get("OPENCODE_DB") or "opencode.db")
    if is_file(path, reader):
        return [path]
    if subfolders(home / "storage/message", reader):
        reader.warn(home, "has only older logs, which were left out; upgrade opencode")
    return []


def _sessions(paths: list[Path], scan: LogScan) -> Iterator[LocalSession]:
    reader = RecordReader("opencode", scan)
    for path in paths:
        try:
            with _opened(path) as database:
                yield from _read(database, path.stat().st_size, reader)
        except (sqlite3.Error, OSError, ValueError) as error:
            reader.warn(path, f"cannot be read ({error}), so its sessions may be left out")


def _read(database: sqlite3.Connection, size: int, reader: RecordReader) -> Iterator[LocalSession]:
    families = _families(convert(database.execute(_SESSIONS).fetchall(), list[_OpencodeSession]))
    for done, (id, family) in enumerate(families.items()):
        if max(member.changed for member in family) / 1000 >= reader.scan.since:
            conversation = Conversation(id)
            for member in family:
                _add_messages(database, member, conversation, reader)
            if session := conversation.session(reader):
                yield session
        reader.scan.on_bytes(size * (done + 1) // len(families) - size * done // len(families))
    if not families:
        reader.scan.on_bytes(size)


def _families(sessions: list[_OpencodeSession]) -> dict[str, list[_OpencodeSession]]:
    """Group the sessions by the one at the top of their chain of parents. A parent comes before its children."""
    tops: dict[str, str] = {}
    families: dict[str, list[_OpencodeSession]] = {}
    for session in sessions:
        tops[session.id] = tops.get(session.parent, session.parent) if session.parent else session.id
        families.setdefault(tops[session.id], []).append(session)
    return families


def _add_messages(
    database: sqlite3.Connection, session: _OpencodeSession, conversation: Conversation, reader: RecordReader
) -> None:
    conversation.folder = conversation.folder or session.folder
    conversation.note_time(session.created / 1000)
    for id, created, data in database.execute(_MESSAGES, (session.id, session.created)):
        message = reader.decode(data or b"", _MESSAGE)
        if not message or message.role == "user":
            continue
        if message.role != "assistant" or not (message.model and (used := message.tokens)):
            reader.skip()
            continue
        conversation.folder = conversation.folder or message.path.cwd
        output = (used.output or 0.0) + (used.reasoning or 0.0)
        tokens = Tokens(used.input or 0.0, used.cache.read or 0.0, used.cache.write or 0.0, output)
        conversation.note_time((message.time.completed or created) / 1000)
        if any(tokens):  # a call that failed has none
            model = f"{message.provider}/{message.model}".removeprefix("/")
            is_main = not session.parent and message.mode != "compaction"
            conversation.add(
                id, LoggedReply(created / 1000, model, message.variant, tokens, is_main, cost=message.cost)
            )


def _titles(env: Mapping[str, str], ids: Collection[str]) -> dict[str, str]:
    for path in _files(LogScan(env)):
        with suppress(sqlite3.Error), _opened(path) as database:
            return {
                id: str(title or "") for id, title in database.execute("SELECT id, title FROM session") if id in ids
            }
    return {}


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the database read-only. A table that lacks a column is hidden behind a temporary view that has it."""
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
        for table, wanted in _COLUMNS.items():
            found = {name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))}
            if not wanted.keys() <= found:
                columns = ", ".join(name if name in found else f"{other} AS {name}" for name, other in wanted.items())
                rows = f"FROM main.{table}" if found or table == "message" else "WHERE 0"
                database.execute(f"CREATE TEMP VIEW {table} AS SELECT {columns} {rows}")
        yield database


LOGS = LocalLogs(_home, _files, _sessions, _titles)
