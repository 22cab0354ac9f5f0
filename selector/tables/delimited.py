"""CSV, TSV and similar delimited text."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice

from selector.tables.grids import Cells, Grid, header_score
from selector.tables.headers import Wanted
from selector.tables.layouts import CODE_FENCE, HEADER_SEARCH_LINES, MAX_CELL_CHARACTERS, MAX_COLUMNS, OnProgress
from selector.tables.text_files import MAX_LINE_CHARACTERS, TextFile, shown

_SEPARATORS = ",;\t|"
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])', re.IGNORECASE)


class Delimited(Grid):
    def __init__(self, file: TextFile, wanted: Wanted) -> None:
        # The limit is shared by the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        self._lines_above, self._separator, header = max(
            _possible_headers(_head(file)), key=lambda each: header_score(wanted, each[0], each[2])
        )
        super().__init__(file, wanted, header, self._lines_above + 1)
        # Spreadsheets use semicolons as separators in locales where the comma is the decimal mark.
        self.point_is_usual = self._separator != ";"

    def _rows(self, on_progress: OnProgress) -> Iterator[Cells]:
        with closing(self._file.lines(on_progress)) as lines:
            reader = csv.reader(
                islice(lines, self._lines_above, None), delimiter=self._separator, skipinitialspace=True, strict=True
            )
            line = self._lines_above + 1
            try:
                for cells in reader:
                    # Dashes and colons are the rule under the header of a Markdown table.
                    if "".join(cells).strip(" \t\n\xa0\0\x1a-:") not in ("", CODE_FENCE):
                        yield line, cells
                    line = self._lines_above + reader.line_num + 1
            except csv.Error as error:
                if "field limit" in str(error):
                    message = f"a cell is over {MAX_CELL_CHARACTERS:,} characters; shorten it, or close its quote"
                else:
                    message = (
                        'a quoted cell does not end at a separator; close the quote, and write a quote within as ""'
                    )
                raise self._file.refuse(message, line) from None

    def _fitted(self, cells: list[str], width: int, min_width: int, line: int) -> list[str]:
        """Pad a row to the header's width, or refuse it if its cells have shifted.

        CSV writers often drop or add empty cells at the end of a row, so only those differences are accepted.
        """
        if "".join(cells[width:]).strip():
            fix = f"quote any value that holds {self._separator!r}, or name the extra column"
        elif len(cells) >= min_width:
            return cells + [""] * (width - len(cells))
        elif self._separator == "|" and len(cells) == 1:
            fix = "if this is a page of Markdown, copy the table alone to a file"
        else:
            fix = "complete the row or delete it"
        row = shown(self._separator.join(cells))
        raise self._file.refuse(f"the header has {width} columns, but {row} has {len(cells)}; {fix}", line)


def _head(file: TextFile) -> list[str]:
    """Return the first lines, in which to look for the header, up to the size limit of a single line or cell."""
    head: list[str] = []
    with closing(file.lines()) as lines:
        for line in islice(lines, HEADER_SEARCH_LINES):
            if sum(map(len, head)) + len(line) > MAX_LINE_CHARACTERS:
                break
            head.append(line)
    return head


def _possible_headers(head: Sequence[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each line split by each separator, as (number of lines above it, separator, names)."""
    declared = _EXCEL_SEPARATOR_LINE.match(head[0])
    for lines_above in range(len(head)):
        for separator in declared[1] if declared else _SEPARATORS:
            reader = csv.reader(head[lines_above:], delimiter=separator, skipinitialspace=True)
            yield lines_above, separator, next(reader)[: MAX_COLUMNS + 1]
