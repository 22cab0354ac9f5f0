"""The two table layouts, delimited text with a header and JSON Lines, and how to tell them apart."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import msgspec

from selector.tables.headers import Wanted
from selector.tables.text_files import MAX_LINE_CHARACTERS, TextFile, shown

MAX_CELL_CHARACTERS = MAX_LINE_CHARACTERS
MAX_COLUMNS = 20_000  # Excel stops at 16,384
MAX_JSON_DEPTH = 100
HEADER_SEARCH_LINES = 100
JSON_SAMPLE_RECORDS = 1000

Record = tuple[int, dict[str, Any]]  # the line on which it begins, and its cells by field

_SEPARATORS = ",;\t|"
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])', re.IGNORECASE)
_CODE_FENCE = "```"
_NOT_JSON = (_CODE_FENCE, "#", "//")
_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum"})


class Delimited:
    """CSV, TSV and similar delimited text."""

    def __init__(self, file: TextFile, wanted: Wanted, head: Sequence[str]) -> None:
        self._file, self._wanted = file, wanted
        # The limit is shared by the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        self._lines_above, self._separator, header = max(_possible_headers(head), key=self._header_score)
        self.columns = tuple(wanted.positions(header))
        if not wanted.met_by(self.columns):
            raise file.refuse(wanted.missing_message(self.columns, header, "column"), self._lines_above + 1)
        positions, _, _ = self._parse_header(header, self._lines_above + 1)
        self.header, self.names = header, {field: header[index].strip() for field, index in positions}
        # Spreadsheets use semicolons as separators in locales where the comma is the decimal mark.
        self.point_is_usual = self._separator != ";"

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        rows = self._rows(lines)
        line, header = next(rows, (0, []))
        positions, width, min_width = self._parse_header(header, line)
        names = [header[index] for _, index in positions]
        spellings = {spell(name) for name in names for spell in (str, str.lower, str.upper, str.title)}
        for line, cells in rows:
            # Exports joined with `cat` repeat the header, and not always in the same order.
            if not spellings.isdisjoint(cells) and self._wanted.positions(cells).keys() >= set(self.columns):
                positions, width, min_width = self._parse_header(cells, line)
                continue
            if len(cells) != width:
                cells = self._padded(cells, width, min_width, line)
            yield line, {field: cells[index] for field, index in positions}

    def _header_score(self, candidate: tuple[int, str, list[str]]) -> tuple[bool, int, int, int, int]:
        """Score a candidate header line; the highest score wins.

        A title line may contain one wanted name. Among lines with two or more, the first wins, so that no data is
        skipped.
        """
        lines_above, _, header = candidate
        found = self._wanted.positions(header)
        usable = self._wanted.met_by(found)
        return usable, min(len(found), 2) if usable else len(found), -lines_above, len(found), len(header)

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

    def _rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield the header and then every non-empty row, each with its line number."""
        reader = csv.reader(
            islice(lines, self._lines_above, None), delimiter=self._separator, skipinitialspace=True, strict=True
        )
        line, last = self._lines_above + 1, (0, [""])
        try:
            for cells in reader:
                # Dashes and colons are the rule under the header of a Markdown table.
                if "".join(cells).strip(" \t\n\xa0\0\x1a-:") not in ("", _CODE_FENCE):
                    yield (last := (line, cells))
                line = self._lines_above + reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                message = f"a cell is over {MAX_CELL_CHARACTERS:,} characters; shorten it, or close its quote"
            else:
                message = 'a quoted cell does not end at a separator; close the quote, and write a quote within as ""'
            raise self._file.refuse(message, line) from None
        if self._wanted.refuses_totals and last[1][0].strip().lower() in _TOTALS:
            raise self._file.refuse(f"the last row, {shown(last[1][0])}, looks like a total; delete it", last[0])

    def _padded(self, cells: list[str], width: int, min_width: int, line: int) -> list[str]:
        """Pad a row to the header's width, or refuse it if its cells have shifted.

        CSV writers often drop or add empty cells at the end of a row, so only those differences are accepted.
        """
        if "".join(cells[width:]).strip():
            fix = f"quote any value that holds {self._separator!r}, or name the extra column"
        elif len(cells) < min_width:
            fix = "complete the row or delete it"
        else:
            return cells + [""] * (width - len(cells))
        row = shown(self._separator.join(cells))
        raise self._file.refuse(f"the header has {width} columns, but {row} has {len(cells)}; {fix}", line)


class JsonLines:
    """One JSON object on each line. The objects may have different keys."""

    point_is_usual = True

    def __init__(self, file: TextFile, wanted: Wanted) -> None:
        self._file, self._wanted = file, wanted
        found: dict[str, str] = {}
        first_keys: list[str] = []
        with closing(file.lines()) as lines:
            for count, (_, record) in enumerate(self._objects(lines), 1):
                keys = list(record)
                first_keys = first_keys or keys
                found = {field: keys[places[0]] for field, places in wanted.positions(keys).items()} | found
                if len(found) == len(wanted.names) or (count >= JSON_SAMPLE_RECORDS and wanted.met_by(found)):
                    break
        if not wanted.met_by(found):
            raise file.refuse(wanted.missing_message(found, first_keys, "key"))
        self.columns = tuple(field for field in wanted.names if field in found)
        self.header, self.names = first_keys, {field: found[field] for field in self.columns}

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        keys: list[str] = []
        positions: list[tuple[str, int]] = []
        for line, record in self._objects(lines):
            if list(record) != keys:
                keys = list(record)
                positions = self._wanted.unique_positions(keys, self._file, line)
            yield line, {field: record[keys[index]] for field, index in positions}

    def _objects(self, lines: Iterable[str]) -> Iterator[Record]:
        for line, text in enumerate(lines, 1):
            text = text.strip()
            if text and not text.startswith(_NOT_JSON):
                yield line, self._object(text, line)

    def _object(self, text: str, line: int) -> dict[str, Any]:
        try:
            record = _decode_json(text)
            too_deep = text.count("{") + text.count("[") > MAX_JSON_DEPTH and _depth(record) > MAX_JSON_DEPTH
        except RecursionError:
            too_deep = True
        except ValueError as error:
            message = f"{shown(text)} cannot be read ({error}); write one whole JSON object on each line"
            raise self._file.refuse(message, line) from None
        if too_deep:
            raise self._file.refuse(f"the JSON is nested over {MAX_JSON_DEPTH} levels deep; flatten it", line)
        if not isinstance(record, dict):
            raise self._file.refuse(f"{shown(text)} is not a JSON object; write one object on each line", line)
        if len(record) > MAX_COLUMNS:
            raise self._file.refuse(f"there are over {MAX_COLUMNS:,} keys; remove those not needed", line)
        return record


def find_layout(file: TextFile, wanted: Wanted) -> Delimited | JsonLines:
    """Detect the layout from the content, because file names are often misleading."""
    head = _head(file)
    filled = [line.strip() for line in head if line.strip()]
    if not filled:
        raise file.refuse("the file is empty; export it again")
    first = next((line for line in filled if not line.startswith(_NOT_JSON)), "")
    if re.match(r"\[\s*(\{|$)", first):
        raise file.refuse("this is a JSON array, not JSON Lines; convert it with: jq -c '.[]'")
    return JsonLines(file, wanted) if first.startswith("{") else Delimited(file, wanted, head)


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


def _decode_json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        # Python writes a bare NaN or Infinity, which is not JSON. As text, they get a cell's usual treatment.
        if "NaN" in text or "Infinity" in text:
            return json.loads(text, parse_constant=str)
        raise


def _depth(value: object) -> int:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if children is None else 1 + max(map(_depth, children), default=0)
