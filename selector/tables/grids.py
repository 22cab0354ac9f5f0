"""Rows of cells under a header, whether they come from delimited text or from a sheet."""

from collections.abc import Generator, Iterator, Sequence
from typing import Any

from selector.tables.headers import Wanted
from selector.tables.layouts import MAX_COLUMNS, MissingColumn, OnProgress, Record
from selector.tables.text_files import TextFile, shown

_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum"})

Cells = tuple[int, list[Any]]  # a line's number, and its cells


def header_score(wanted: Wanted, lines_above: int, header: Sequence[str]) -> tuple[bool, int, int, int, int]:
    """Score a candidate header line; the highest score wins.

    A title line may contain one wanted name. Among lines with two or more, the first wins, so that no data is skipped.
    """
    found = wanted.positions(header)
    usable = wanted.met_by(found)
    return usable, min(len(found), 2) if usable else len(found), -lines_above, len(found), len(header)


class Grid:
    point_is_usual = True

    def __init__(self, file: TextFile, wanted: Wanted, header: list[str], line: int) -> None:
        self._file, self._wanted = file, wanted
        self.columns = tuple(wanted.positions(header))
        if not wanted.met_by(self.columns):
            message = file.about(wanted.missing_message(self.columns, header, "column"), line)
            raise MissingColumn(message, self.columns, header)
        positions, _, _ = self._parse_header(header, line)
        self.paths = header
        self.header, self.names = header, {field: header[index].strip() for field, index in positions}

    def records(self, on_progress: OnProgress = None) -> Generator[Record, None, None]:
        rows = self._rows(on_progress)
        line, cells = next(rows, (0, []))
        header = list(map(str, cells))
        positions, width, min_width = self._parse_header(header, line)
        names = [header[index] for _, index in positions]
        spellings = {spell(name) for name in names for spell in (str, str.lower, str.upper, str.title)}
        for line, cells in rows:
            # Exports joined with `cat` repeat the header, and not always in the same order.
            if not spellings.isdisjoint(cells):
                header = list(map(str, cells))
                if self._wanted.positions(header).keys() >= set(self.columns):
                    positions, width, min_width = self._parse_header(header, line)
                    continue
            if len(cells) != width:
                cells = self._fitted(cells, width, min_width, line)
            yield line, {field: cells[index] for field, index in positions}
        if self._wanted.refuses_totals and cells and str(cells[0]).strip().lower() in _TOTALS:
            raise self._file.refuse(f"the last row, {shown(cells[0])}, looks like a total; delete it", line)

    def _rows(self, on_progress: OnProgress) -> Iterator[Cells]:
        """Yield the header and then every non-empty row."""
        raise NotImplementedError

    def _fitted(self, cells: list[Any], width: int, min_width: int, line: int) -> list[Any]:
        """Return a row that is not as wide as the header, with a cell for each of its columns."""
        return cells

    def _parse_header(self, header: Sequence[str], line: int) -> tuple[list[tuple[str, int]], int, int]:
        """Return each field's index, the number of named columns, and the minimum number of cells in a row."""
        if len(header) > MAX_COLUMNS:
            raise self._file.refuse(f"there are over {MAX_COLUMNS:,} columns; remove those not needed", line)
        positions = self._wanted.unique_positions(header, self._file, line)
        width = max((index + 1 for index, name in enumerate(header) if name.strip()), default=0)
        return (
            positions,
            width,
            max((index + 1 for field, index in positions if field in self._wanted.required), default=0),
        )
