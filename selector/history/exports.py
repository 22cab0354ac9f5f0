"""Exports a ledger's sessions as a flat table, for pandas or DuckDB."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Any, TextIO

import msgspec

from selector.client.backends import Backend, call
from selector.history.progress import Progress
from selector.operations.exports import ExportSessions, SessionRow, SessionRows
from selector.tables.spreadsheets import cells, header

_EXPORT_PAGE = 5000  # events
_SPOOLED_TOGETHER = 500  # rows

_NESTED = ("context", "metrics", "signals")
_FIXED = [name for name in SessionRow.__struct_fields__ if name not in _NESTED]
_fixed_values = attrgetter(*_FIXED)


def session_rows(backend: Backend, progress: Progress) -> Iterator[SessionRow]:
    """Yield every session that had begun when the first page was read, oldest first."""
    page = call(backend, ExportSessions(), SessionRows)
    last = page.last
    yield from page.sessions
    while page.after < last:
        progress("Exporting", page.after / last)
        request = ExportSessions(page.after, min(_EXPORT_PAGE, last - page.after))
        page = call(backend, request, SessionRows)
        yield from page.sessions


def write_sessions(out: TextIO, sessions: Iterable[SessionRow], form: str) -> None:
    """Write the sessions as csv or jsonl, with a column such as context.category for each context key and metric."""
    if form == "jsonl":
        for session in sessions:
            row = dict(zip(_FIXED, _fixed_values(session), strict=True)) | _nested_values(session)
            out.write(msgspec.json.encode(row).decode() + "\n")
        return
    keys: set[str] = set()
    with tempfile.TemporaryFile() as spool:  # the header needs every key, which is known only after the last row
        rows, sizes = ((cells(_fixed_values(each)), _nested_values(each)) for each in sessions), []
        while batch := list(islice(rows, _SPOOLED_TOGETHER)):
            keys.update(*(nested for _, nested in batch))
            sizes.append(spool.write(msgspec.msgpack.encode(batch)))
        spool.seek(0)
        columns, comma = sorted(keys), "," if keys else ""
        out.write(header(_FIXED + columns) + "\n")
        for size in sizes:
            batch = msgspec.msgpack.decode(spool.read(size))
            out.write("".join([f"{line}{comma}{cells(map(nested.get, columns))}\n" for line, nested in batch]))


def _nested_values(session: SessionRow) -> dict[str, Any]:
    return {f"{name}.{key}": value for name in _NESTED for key, value in getattr(session, name).items()}
