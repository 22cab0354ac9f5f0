"""Exports a ledger's sessions as a flat table, for pandas or DuckDB."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import msgspec

from selector.client.backends import Backend, call
from selector.history.progress import Progress
from selector.operations.exports import ExportSessions, SessionRow, SessionRows
from selector.tables.spreadsheets import write_csv

_EXPORT_PAGE = 5000  # events

_NESTED = ("context", "metrics", "signals")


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
    rows = map(_flat, sessions)
    if form == "jsonl":
        out.writelines(msgspec.json.encode(row).decode() + "\n" for row in rows)
        return
    fixed = [name for name in SessionRow.__struct_fields__ if name not in _NESTED]
    keys: set[str] = set()
    with tempfile.TemporaryFile() as spool:  # the header needs every key, which is known only after the last row
        for row in rows:
            keys.update(row)
            spool.write(msgspec.json.encode(row) + b"\n")
        spool.seek(0)
        write_csv(out, fixed + sorted(keys.difference(fixed)), map(msgspec.json.decode, spool))


def _flat(session: SessionRow) -> dict[str, Any]:
    row = msgspec.structs.asdict(session)
    for name in _NESTED:
        row |= {f"{name}.{key}": value for key, value in row.pop(name).items()}
    return row
