"""Read tables of judgments, arms and scores with the shared table reader."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from selector.base import validation
from selector.base.errors import Refused
from selector.history.arm_names import usual_spellings
from selector.history.progress import Progress
from selector.lab.logs import MAX_EVENTS, silent
from selector.tables.reader import Row, open_table
from selector.tables.spreadsheets import unguarded

FilePath = str | os.PathLike[str]

_COLUMNS = {
    "a": ("a", "a_id", "arm_a", "model_a", "left"),
    "b": ("b", "b_id", "arm_b", "model_b", "right"),
    "y": ("y", "a_wins", "a_won", "outcome"),
    "winner": ("winner", "better", "better_id", "preferred"),
}
_ARM = ("arm", "arm_id", "model", "name", "id")
_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?(e[-+]?[0-9]+)?", re.IGNORECASE)


class Entry(NamedTuple):
    """An unvalidated row. `where` identifies it in error messages."""

    where: str
    a: object
    b: object
    y: object
    winner: str | None = None


class Readable:
    """The constructors that `Reservoir` and `Votes` share."""

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[object]], panel: Iterable[str] | None = None) -> Self:
        """Build the judgments from rows in memory.

        Args:
            rows: Rows of `(A, B, Y)`, where A and B are names of arms, and Y is 1 if A wins and 0 if B wins. `Votes`
                also accepts ties and the other forms that it lists.
            panel: The names of all arms. The default is every arm that the rows name.

        Returns:
            A new instance of this class.

        Raises:
            Refused: A row or the panel is invalid, or the pairs do not connect all arms.
        """
        return cls._of(_entries_of(rows), panel, ())

    @classmethod
    def read(
        cls,
        path: FilePath,
        panel: Iterable[str] | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        progress: Progress = silent,
    ) -> Self:
        """Read the judgments from a table.

        Args:
            path: A table with the columns `a`, `b` and `y`, where `y` is 1 if `a` wins and 0 if `b` wins. For `Votes`,
                a `winner` column may replace `y`.
            panel: The names of all arms. The default is every arm that the rows name.
            columns: The column that holds each of those fields, as in `{"a": "First"}`.
            progress: A callback that receives the name of the current step and the fraction of it that is done.

        Returns:
            A new instance of this class.

        Raises:
            Refused: The file cannot be read, a column is missing, a row or the panel is invalid, or the pairs do not
                connect all arms.
        """
        entries, notes = _read_entries(path, columns or {}, progress)
        with errors_at(path):
            return cls._of(entries, panel, notes)

    @classmethod
    def _of(cls, entries: Iterable[Entry], panel: Iterable[str] | None, notes: Sequence[str]) -> Self:
        raise NotImplementedError


@contextmanager
def errors_at(place: object) -> Iterator[None]:
    """Prefix the message of any `Refused` error with a file name or a row number."""
    try:
        yield
    except Refused as error:
        joint = ", " if str(error).startswith("line ") else ": "
        raise Refused(f"{place}{joint}{error}") from None


def _entries_of(rows: Iterable[Sequence[object]]) -> Iterator[Entry]:
    for number, row in enumerate(rows, 1):
        if isinstance(row, str | Mapping) or not hasattr(row, "__len__") or len(row) != 3:
            raise Refused(f"row {number}: {validation.quoted(row)} is not three values; give (A, B, Y)")
        yield Entry(f"row {number}", *row)  # type: ignore[arg-type]


def _read_entries(path: FilePath, columns: Mapping[str, str], progress: Progress) -> tuple[list[Entry], list[str]]:
    """Return the rows, and notes on how they were read."""
    for name in columns.keys() - _COLUMNS.keys():
        raise Refused(
            f"--map takes FIELD=COLUMN, and {validation.quoted(name)} is none of the fields a, b, y and winner"
        )
    wanted = _COLUMNS | {name: (column,) for name, column in columns.items()}
    if "winner" in columns and "y" not in columns:
        del wanted["y"]
    entries: list[Entry] = []
    try:
        with open_table(Path(path), wanted, required=("a", "b", *columns)) as table:
            if not {"y", "winner"} & set(table.columns):
                raise Refused(f"{path}: there is no column named 'y' or 'winner'; add or rename the column")
            for row in table:
                winner = None if "y" in table.columns else _name(row, "winner")
                entries.append(Entry(f"line {row.line}", _name(row, "a"), _name(row, "b"), _y(row), winner))
                if not len(entries) % 5000:
                    progress("Reading", table.progress)
                if len(entries) > MAX_EVENTS:
                    raise row.refuse(f"the lab takes up to {MAX_EVENTS:,} rows; keep the latest")
    except Refused as error:
        if "; add or rename the " in str(error):
            raise Refused(f"{error}, or point to it with --map, as in --map a=COLUMN") from None
        raise
    return _unify_spellings(entries)


def _unify_spellings(entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    """Merge arm names that differ only in case or character width, as an import does."""
    used = Counter(("arm", name) for entry in entries for name in (entry.a, entry.b) if isinstance(name, str))
    usual: dict[object, str] = {old: new for (_, old), new in usual_spellings(used, ()).items() if old != new}
    if usual:
        entries = [each._replace(a=usual.get(each.a, each.a), b=usual.get(each.b, each.b)) for each in entries]
    return entries, [f"took {old!r} for {new!r}." for old, new in usual.items()]


def read_arms(path: FilePath) -> list[str]:
    with open_table(Path(path), {"arm": _ARM}, required=("arm",)) as table:
        return [name for name, _ in _each_arm_once(table)]


def read_scores(path: FilePath) -> dict[str, float]:
    """Read a score for each arm, skipping arms whose cell is empty."""
    columns = {"arm": _ARM, "score": ("strength", "score", "rating", "elo", "mean", "grade")}
    with open_table(Path(path), columns, required=columns) as table:
        return {name: score for name, row in _each_arm_once(table) if (score := row.number("score")) is not None}


def _each_arm_once(rows: Iterable[Row]) -> Iterator[tuple[str, Row]]:
    lines: dict[str, int] = {}
    for row in rows:
        if (name := _name(row, "arm")) is None:
            raise row.refuse("the arm's id is missing or blank; fill it in")
        if lines.setdefault(name, row.line) != row.line:
            raise row.refuse(f"{validation.quoted(name)} is also on line {lines[name]}; keep one")
        yield name, row


def _y(row: Row) -> object:
    """Parse the y cell as a boolean or a number if it spells one, and otherwise return its text."""
    if (text := row.text("y")) is None:
        return None
    return row.number("y") if _NUMBER.fullmatch(text) else {"true": True, "false": False}.get(text.lower(), text)


def _name(row: Row, field: str) -> str | None:
    text = row.text(field)
    return text and unguarded(text)
