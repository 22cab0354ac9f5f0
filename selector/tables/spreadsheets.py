"""Writes CSV in which a spreadsheet cannot run any cell as a formula."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

_FORMULA_STARTS = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")  # the last four are the same signs, full-width


def guarded(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet could run as a formula.

    >>> guarded("=1+1"), guarded("'=1+1"), guarded("it's")
    ("'=1+1", "''=1+1", "it's")
    """
    return "'" + text if _could_run(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _could_run(text) else text


def _could_run(text: str) -> bool:
    return text.lstrip("'").lstrip().startswith(_FORMULA_STARTS) or text.startswith(_FORMULA_STARTS)


def write_csv(out: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write the rows as CSV. Text is always quoted, so that a spreadsheet set to semicolons does not split it."""
    out.write(",".join(_cell(name) if not name.isidentifier() else name for name in columns) + "\n")
    for row in rows:
        out.write(",".join(_cell(row.get(name)) for name in columns) + "\n")


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return '"' + guarded(text).replace('"', '""') + '"'
