"""Finds what python-calamine drops from an .xlsx sheet: errors, formulas never calculated, and percent signs.

It gives #DIV/0! as an empty cell, which would pass for "not graded", and 72% as 0.72, which --scale 100 would shrink.
"""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

NOT_CALCULATED = "#NOT CALCULATED (open the workbook, and save it)"

_BUILT_IN_PERCENT = ("9", "10")
_LITERAL_IN_FORMAT = re.compile(r'"[^"]*"|[\\_*].')
_REFERENCE = re.compile(r"([A-Z]{1,3})(\d{1,7})")

Position = tuple[int, int]  # row and column, from 0


class Marks(NamedTuple):
    errors: dict[Position, str]
    percentages: list[Position]


def read_marks(path: Path, sheet: str) -> Marks:
    with ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        styles, member = _percent_styles(archive), _member_of(archive, book, sheet)
        marks = Marks({}, [])
        if not styles and not re.search(rb"""t=["']e["']|[<:]f[ >/]""", archive.read(member)):
            return marks
        formulas: dict[Position, str | None] = {}
        with archive.open(member) as stream:
            for _, row in ElementTree.iterparse(stream):
                if row.tag.endswith("}row"):
                    for cell in row:
                        _mark(cell, styles, marks, formulas)
                    row.clear()
    # A library that cannot calculate leaves a formula's value out, or writes 0 and asks for a calculation on opening.
    asks = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    placeholders = asks and set(formulas.values()) == {"0"}
    marks.errors.update({place: NOT_CALCULATED for place, value in formulas.items() if placeholders or not value})
    return marks


def _mark(cell: ElementTree.Element, styles: set[str], marks: Marks, formulas: dict[Position, str | None]) -> None:
    inner = {each.tag.rpartition("}")[2]: each.text for each in cell}
    is_error, is_percent = cell.get("t") == "e", cell.get("s", "0") in styles
    if not (is_error or is_percent or "f" in inner) or not (match := _REFERENCE.fullmatch(cell.get("r", ""))):
        return
    column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(match[1])))
    place = int(match[2]) - 1, column - 1
    if is_percent:
        marks.percentages.append(place)
    if is_error:
        marks.errors[place] = inner.get("v") or "#ERROR"
    if "f" in inner and cell.get("t") != "str":  # a formula's text may rightly be empty
        formulas[place] = inner.get("v")


def _member_of(archive: ZipFile, book: ElementTree.Element, name: str) -> str:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    ids = {
        sheet.get("name"): value
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    target = targets[ids[name]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _percent_styles(archive: ZipFile) -> set[str]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    percent = {*_BUILT_IN_PERCENT, *(key for key, code in formats.items() if "%" in _LITERAL_IN_FORMAT.sub("", code))}
    return {str(n) for n, each in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if each.get("numFmtId") in percent}
