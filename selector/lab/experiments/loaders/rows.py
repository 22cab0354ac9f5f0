"""Helpers for the loaders: read rows by the user's column names, and resample from pools of rows."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.random import Generator

from selector.base.errors import Refused
from selector.base.validation import quoted
from selector.base.wording import counted
from selector.lab.experiments.design import Counts, Results
from selector.policies.base import Floats
from selector.tables.reader import Row, Table, open_table

File = str | os.PathLike[str]
MAX_ROWS = 1_000_000
_LARGEST = 1e30
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def names(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def rows_of(table: Table) -> Iterator[Row]:
    for count, row in enumerate(table):
        if count == MAX_ROWS:
            raise row.refuse(f"an experiment takes a table of up to {MAX_ROWS:,} rows; keep a sample")
        yield row


def number(row: Row, column: str) -> float | None:
    if (value := row.number(column)) is not None and abs(value) > _LARGEST:
        raise row.refuse(f"{column} {value:g} is over {_LARGEST:g}; correct it, or use a larger unit")
    return value


def lookalikes(column: str, texts: Iterable[str]) -> list[str]:
    """Warn if two names look like different spellings of one. They are not merged, because they may be ids."""
    spelled: dict[str, str] = {}
    for text in dict.fromkeys(texts):
        if (first := spelled.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip(". "), text)) != text:
            return [f"The {column} has both {quoted(first)} and {quoted(text)}. If they are one, spell them alike."]
    return []


@contextmanager
def complete_rows(path: File, columns: Sequence[str], notes: list[str]) -> Iterator[list[Row]]:
    """Yield the rows that have a value in every column, and add a note that counts the others."""
    for column in columns:
        if columns.count(column) > 1:
            raise Refused(f"the column {quoted(column)} is named twice; use each column for only one purpose")
    with open_table(Path(path), {column: (column,) for column in columns}, required=columns) as table:
        every = list(rows_of(table))
        rows = [row for row in every if None not in map(row.text, columns)]
        if not rows:
            raise Refused(f"no row of {path} has all of {', '.join(columns)}; fill them in, or name other columns")
        if len(rows) < len(every):
            line, blank = next((row.line, name) for row in every for name in columns if row.text(name) is None)
            notes.append(
                f"{counted(len(every) - len(rows), 'row')} with a blank left out, first for {quoted(blank)} on line"
                f" {line}. The words none, null and NA count as blank: rename any that is a real value."
            )
        yield rows


def outcomes_of(rows: list[Row], columns: Sequence[str], lower_is_better: bool) -> Floats:
    """Read the outcomes by row and column. Agents maximise the first, so it is negated if lower is better."""
    if not columns:
        raise Refused("name the column of the outcome")
    values = np.array([[_outcome(row, column) for column in columns] for row in rows], dtype=float)
    values[:, 0] *= -1 if lower_is_better else 1
    return values


def _outcome(row: Row, column: str) -> float | None:
    word = (row.text(column) or "").lower()
    return _WORDS[word] if word in _WORDS else number(row, column)


class Pools:
    """Rows of outcomes grouped into numbered pools. No pool may be empty."""

    def __init__(self, pools: Counts, values: Floats) -> None:
        order = np.argsort(pools, kind="stable")
        self._pools, self._values, self._sizes = pools[order], values[order], np.bincount(pools)
        self._starts = self._sizes.cumsum() - self._sizes
        self.means: Floats = np.add.reduceat(self._values, self._starts) / self._sizes[:, None]
        squares = (self._values - self.means[self._pools]) ** 2
        self.variances: Floats = np.add.reduceat(squares, self._starts) / self._sizes[:, None]

    def draw(self, pools: Counts, rng: Generator) -> Floats:
        """Draw one row from each of the given pools, with replacement."""
        rows: Counts = self._starts[pools] + rng.integers(self._sizes[pools])
        return self._values[rows]

    def bootstrapped(self, rng: Generator) -> "Pools":
        return Pools(self._pools, self.draw(self._pools, rng))


def unit_cells(counts: Counts) -> tuple[Counts, Counts]:
    """Return each unit's context kind and arm, in the order of the flattened counts."""
    return np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])


def summed(epoch: int, counts: Counts, each: Floats) -> Results:
    sums = np.zeros((*counts.shape, each.shape[1]))
    np.add.at(sums, unit_cells(counts), each)
    return Results(epoch, counts, sums, each)
