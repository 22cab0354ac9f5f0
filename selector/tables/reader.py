"""The one table reader: CSV, JSON Lines, workbooks, JSON and YAML documents, and benchmarks' result files.

    with open_table(path, columns={"id": ("id", "session_id"), "grade": ("grade",)}, required=("id",)) as table:
        grades = {row.text("id"): row.number("grade") for row in table}

CSV and JSON Lines are read in constant memory, and the others whole.
An error is raised only when its row is reached, so read to the end before committing anything.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from selector.base.errors import Refused
from selector.tables import cells
from selector.tables.detection import find_layout
from selector.tables.headers import Wanted
from selector.tables.keyed import Keyed
from selector.tables.text_files import TextFile, open_text_file, shown


@contextmanager
def open_table(
    path: str | Path | TextFile, columns: Mapping[str, Sequence[str]], required: Collection[str] = ()
) -> Iterator["Table"]:
    """Open a table. `columns` maps each field to its accepted column names, in order of preference.

    `required` fields must have a column; their cells may still be empty.
    """
    with ExitStack() as readers:
        file = path if isinstance(path, TextFile) else readers.enter_context(open_text_file(path))
        yield Table(file, Wanted(columns, required), readers)


class Table:
    """The rows of a file. Each iteration starts from the top."""

    def __init__(self, file: TextFile, wanted: Wanted, readers: ExitStack) -> None:
        self._file, self._readers = file, readers
        self._layout = find_layout(file, wanted)
        self.is_keyed = isinstance(self._layout, Keyed)  # its rows are objects, which may differ in their keys
        self.paths: Sequence[str] = self._layout.paths  # the header, with the dotted paths into objects
        self._column_shows = {field: cache(partial(self._column_proves, field)) for field in wanted.names}
        self.columns: tuple[str, ...] = self._layout.columns  # the wanted fields that the file has
        self.names: Mapping[str, str] = self._layout.names  # the column of each, as the file spells it
        self.header: Sequence[str] = self._layout.header  # every column, or the keys of the first JSON object
        if constants := wanted.constants:
            self.columns, self.names = (*self.columns, *constants), {**self.names, **dict.fromkeys(constants, "")}
        self._constants = constants
        self.progress = 0.0  # the fraction of the file's bytes read

    def __iter__(self) -> Iterator["Row"]:
        self.progress = 0.0
        records = self._readers.enter_context(closing(self._layout.records(partial(setattr, self, "progress"))))
        for line, values in records:
            yield Row(self, line, values | self._constants if self._constants else values)

    def all_columns(self) -> Sequence[str]:
        """Return the header, or the keys of every row, which takes a pass through the file."""
        return self._layout.all_keys() if isinstance(self._layout, Keyed) else self.header

    def _column_proves(self, field: str, convention: cells.Convention) -> bool:
        """Return whether any cell in the column proves the convention.

        That cell may be a million rows further on, so this reads the file again instead of buffering rows.
        """
        with closing(self._layout.records()) as records:
            column = (values.get(field) for _, values in records)
            return any(isinstance(cell, str) and cells.convention_of(cell.strip()) is convention for cell in column)


class Row:
    """One row. A field is None if its cell is empty or says NA, or if the file lacks it."""

    __slots__ = ("_table", "_values", "line")

    def __init__(self, table: Table, line: int, values: Mapping[str, Any]) -> None:
        self._table, self._values = table, values
        self.line = line  # where the row begins, counted from 1

    def verbatim(self, field: str) -> object:
        """Return the cell as the file has it."""
        return self._values.get(field)

    def text(self, field: str) -> str | None:
        value = self._values.get(field)
        if isinstance(value, str):
            return cells.clean(value)
        if isinstance(value, dict | list):
            path = f"{self._table.names.get(field, field)}.{next(iter(value), 0) if isinstance(value, dict) else 0}"
            problem = f"is a JSON list or object; give a single value, or --map a path into it, such as {shown(path)}"
            raise self._refuse_cell(field, problem)
        return None if value is None else str(value).lower()  # a JSON number, true or false

    def number(self, field: str) -> float | None:
        value = self._values.get(field)
        try:
            if isinstance(value, float):
                return cells.finite(value)
            if (text := self.text(field)) is None:
                return None
            table = self._table
            return cells.parse_number(text, table._column_shows[field], point_is_usual=table._layout.point_is_usual)
        except cells.Unreadable as problem:
            raise self._refuse_cell(field, str(problem)) from None

    def numbers(self, field: str) -> dict[str, float] | None:
        """Parse a JSON object of numbers, which a CSV file holds as text."""
        value = self._values.get(field)
        try:
            if isinstance(value, dict):
                return msgspec.convert(value, dict[str, float], strict=False)  # YAML's numbers are text
            return msgspec.json.decode(text, type=dict[str, float]) if (text := self.text(field)) else None
        except msgspec.MsgspecError:
            raise self._refuse_cell(field, 'is not a JSON object of numbers; write it like {"a": 0.5}') from None

    def time(self, field: str) -> float | None:
        """Parse a time into epoch seconds."""
        if (text := self.text(field)) is None:
            return None
        try:
            return cells.parse_time(text, self._table._column_shows[field])
        except cells.Unreadable as problem:
            raise self._refuse_cell(field, str(problem)) from None

    def refuse(self, message: str) -> Refused:
        """Return an error that names this row's file and line."""
        return self._table._file.refuse(message, self.line)

    def _refuse_cell(self, field: str, problem: str) -> Refused:
        return self.refuse(f"{field} {shown(self._values[field])} {problem}")
