"""Reads one sheet of a workbook (.xlsx, .xlsb, .xls or .ods)."""

import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from selector.base.wording import listed
from selector.tables.grids import Cells, Grid, header_score
from selector.tables.headers import Wanted
from selector.tables.layouts import HEADER_SEARCH_LINES, MissingColumn, OnProgress, numbered
from selector.tables.other_formats import archive_format
from selector.tables.text_files import TextFile, shown
from selector.tables.xlsx_marks import Marks, read_marks

MAX_WORKBOOK_BYTES = 512 * 2**20  # unpacked
MAX_SHEET_CELLS = 20_000_000

_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, EOFError, OSError, LookupError, RuntimeError)


class Heading(NamedTuple):
    """The likeliest header of a sheet."""

    sheet: str
    rows_above: int
    header: list[str]


class Sheet(Grid):
    def __init__(self, file: TextFile, wanted: Wanted, heading: Heading, rows: list[list[Any]]) -> None:
        self._rows_above, self._cells = heading.rows_above, rows[heading.rows_above :]
        super().__init__(file, wanted, heading.header, heading.rows_above + 1)

    def _rows(self, on_progress: OnProgress) -> Iterator[Cells]:
        for number, row in numbered(self._cells, on_progress, self._rows_above + 1):
            if any(not isinstance(cell, str) or cell.strip() for cell in row):
                yield number, list(map(_cell, row))


def sheet_layout(file: TextFile, wanted: Wanted) -> Sheet:
    """Return the sheet that the file's part names, or else the only visible one that has the wanted columns."""
    try:
        is_xlsx = _check_archive(file)
        with file.path.open("rb") as raw, CalamineWorkbook.from_filelike(raw) as book:
            heading = _choose(file, wanted, book)
            rows = file.once(f"cells of {heading.sheet}", lambda: _cells(file, book, heading, is_xlsx))
    except PasswordError:
        raise file.refuse("the workbook has a password; save a copy without one") from None
    except _DAMAGE as error:
        message = f"this is damaged, or is no workbook ({shown(error, 100)}); open it, and save the sheet as CSV"
        raise file.refuse(message) from None
    file.place = lambda row: f"sheet {shown(heading.sheet)}, row {row}"
    return Sheet(file, wanted, heading, rows)


def _check_archive(file: TextFile) -> bool:
    """Refuse what is too large or is another kind of archive, and return whether this is an .xlsx file."""
    size, members = file.path.stat().st_size, []
    if file.first_bytes().startswith(b"PK"):
        with zipfile.ZipFile(file.path) as archive:
            size, members = sum(each.file_size for each in archive.infolist()), archive.namelist()
        if description := archive_format(members):
            raise file.refuse(f"this is {description}")
    if size > MAX_WORKBOOK_BYTES:
        raise file.refuse(f"the workbook unpacks to over {MAX_WORKBOOK_BYTES // 2**20} MiB; save the sheet as CSV")
    return "xl/workbook.xml" in members


def _choose(file: TextFile, wanted: Wanted, book: CalamineWorkbook) -> Heading:
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if file.part is None:
        offered = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    elif not (offered := [name for name in names if name.strip().casefold() == file.part.strip().casefold()]):
        raise file.refuse(f"there is no sheet named {shown(file.part)}; name one of {listed(map(shown, names))}")
    if file.taken and not wanted.required:
        offered = [file.taken]
    headings = [heading for name in offered if (heading := _heading(file, wanted, book, name))]
    if not headings:
        raise file.refuse(f"the {'workbook' if file.part is None else 'sheet'} is empty; is it the right one?")
    fitting = [each.sheet for each in headings if wanted.met_by(wanted.positions(each.header))]
    if len(fitting) > 1:
        raise file.refuse(
            f"{len(fitting)} sheets could be the table ({listed(map(shown, fitting))}); name one, as in"
            f" {file.naming(fitting[0])}"
        )
    best = max(headings, key=lambda each: header_score(wanted, 0, each.header))
    empty = set(offered) - {each.sheet for each in headings}
    if file.part is None and (others := [name for name in names if name != best.sheet and name not in empty]):
        if not fitting:
            found = wanted.positions(best.header)
            where = f"in the sheet {shown(best.sheet)}, and likewise in {listed(map(shown, others))}, "
            raise MissingColumn(
                file.about(where + wanted.missing_message(found, best.header, "column")), found, best.header, where
            )
        file.notes.append(
            f"read the sheet {shown(best.sheet)}, and not {listed(map(shown, others))}; to read another, name it, as in"
            f" {file.naming(others[0])}"
        )
    if fitting and wanted.required:
        file.taken = best.sheet
    return best


def _heading(file: TextFile, wanted: Wanted, book: CalamineWorkbook, name: str) -> Heading | None:
    rows = file.once(f"top of {name}", lambda: _top_rows(file, book, name))
    headings = [Heading(name, above, [str(_cell(cell)) for cell in row]) for above, row in enumerate(rows) if any(row)]
    return max(headings, key=lambda each: header_score(wanted, each.rows_above, each.header), default=None)


def _top_rows(file: TextFile, book: CalamineWorkbook, name: str) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.start is None or sheet.end is None:
        return []
    if (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_SHEET_CELLS:
        raise file.refuse(f"the sheet {shown(name)} spans over {MAX_SHEET_CELLS:,} cells; save the table as CSV")
    return sheet.to_python(skip_empty_area=False, nrows=sheet.start[0] + HEADER_SEARCH_LINES)


def _cells(file: TextFile, book: CalamineWorkbook, heading: Heading, is_xlsx: bool) -> list[list[Any]]:
    try:
        sheet = book.get_sheet_by_name(heading.sheet, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # an .ods file
        sheet, merged = book.get_sheet_by_name(heading.sheet, load_merged_cells=False), []
    rows = sheet.to_python(skip_empty_area=False)
    if is_xlsx:
        _restore(rows, read_marks(file.path, heading.sheet))
    _fill_merged(rows, merged, heading.rows_above)
    return rows


def _restore(rows: list[list[Any]], marks: Marks) -> None:
    """Write errors and percentages as the sheet shows them, and as its CSV would have them."""
    for (row, column), text in marks.errors.items():
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = text
    for row, column in marks.percentages:
        if row < len(rows) and column < len(rows[row]) and type(share := rows[row][column]) in (int, float):
            rows[row][column] = _percentage(share)


def _percentage(share: float) -> str:
    """
    >>> _percentage(0.72), _percentage(0.01234)
    ('72%', '1.2340%')
    """
    digits = f"{Decimal(f'{share:.15g}').scaleb(2):f}"
    return f"{digits}0%" if digits[-4:-3] == "." else f"{digits}%"  # 1.234 could have a mark for thousands


def _fill_merged(rows: list[list[Any]], ranges: list[tuple[tuple[int, int], tuple[int, int]]], header: int) -> None:
    """Give a name or a date that is merged down several rows to each of them. A number would be counted twice."""
    for (top, left), (bottom, _) in ranges:
        if header < top < len(rows) and left < len(rows[top]) and isinstance(label := rows[top][left], str | date):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = label


def _cell(value: Any) -> str | float:
    """Return a cell as text, except that a fraction stays a number, which no decimal mark can make ambiguous."""
    if isinstance(value, str):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else value
    return str(value).lower()
