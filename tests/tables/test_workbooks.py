import zipfile
from datetime import UTC, date, datetime, timedelta

import pytest
import xlsxwriter

from selector.base.errors import Refused
from selector.tables.reader import open_table
from selector.tables.text_files import open_text_file

COLUMNS = {name: (name,) for name in ("arm", "score", "time", "duration")}
TABLE = [["arm", "score"], ["a", 0.5]]


@pytest.fixture
def book(tmp_path):
    """Write sheets of cells, where a pair is a value and its format, or a formula and its result."""

    def write(edit=lambda workbook: None, **sheets):
        with xlsxwriter.Workbook(tmp_path / "book") as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for r, c, cell in ((r, c, cell) for r, row in enumerate(rows) for c, cell in enumerate(row)):
                    if not isinstance(cell, tuple):
                        sheet.write(r, c, cell)
                    elif isinstance(cell[0], str):
                        sheet.write_formula(r, c, cell[0], None, cell[1])
                    else:
                        sheet.write(r, c, cell[0], workbook.add_format({"num_format": cell[1]}))
            edit(workbook)
        return str(tmp_path / "book")

    return write


def read(path, cells=lambda row: (row.text("arm"), row.number("score"))):
    with open_text_file(path) as file, open_table(file, COLUMNS, ("arm", "score")) as table:
        return list(map(cells, table)), file.take_notes()


def test_cells_under_a_title_are_read_as_the_sheet_shows_them(book):
    rows = [[], [None, "Score"], [], [None, "Arm", "Score"], [None, 7, True], [], [None, 1.234, (0.072, "0.0%")]]
    rows += [[None, "c", (72, '0"%"')], [None, "d", ("=1/2", 0.5)], [None, "e", ("=NA()", "#N/A")]]
    cells, notes = read(book(only=rows, empty=[]), lambda row: (row.line, row.text("arm"), row.text("score")))
    assert cells == [(5, "7", "true"), (7, "1.234", "7.2%"), (8, "c", "72"), (9, "d", "0.5"), (10, "e", None)]
    assert not notes


def test_a_number_is_never_ambiguous(book):
    rows = [["arm", "score"], ["a", 1.234], ["b", "0,5"], ["c", (0.01234, "0%")]]
    assert read(book(s=rows))[0] == [("a", 1.234), ("b", 0.5), ("c", 0.01234)]


def test_dates_and_durations(book):
    rows = [list(COLUMNS), ["a", 1, (date(2026, 2, 1), "dd/mm/yy"), (timedelta(hours=25), "[h]:mm")]]
    rows.append(["a", 1, (datetime(2026, 2, 1, 9, 30), "m/d/yy h:mm"), 90])
    day = datetime(2026, 2, 1, tzinfo=UTC).timestamp()
    cells, _ = read(book(s=rows), lambda row: (row.time("time"), row.number("duration")))
    assert cells == [(day, 90_000), (day + 34_200, 90)]


@pytest.mark.parametrize(("result", "shown"), [("#DIV/0!", "#DIV/0!"), (0, "#NOT CALCULATED"), ("", "#NOT CALCULATED")])
def test_a_formula_with_no_result_is_no_grade(book, result, shown):
    with pytest.raises(Refused, match=f"sheet 'runs', row 3: score '{shown}"):
        read(book(runs=[*TABLE, ["b", ("=B2/C2", result)]]))


def test_a_name_merged_down_belongs_to_each_row(book):
    path = book(lambda book: book.worksheets()[0].merge_range("A2:A3", "a"), s=[TABLE[0], [None, 1], [None, 0]])
    assert read(path)[0] == [("a", 1), ("a", 0)]


def test_of_several_sheets_that_fit_one_must_be_named(book):
    path = book(March=TABLE, April=[TABLE[0], ["b", 1]])
    with pytest.raises(Refused, match=r"2 sheets could be the table \('March', 'April'\).*book#March"):
        read(path)
    assert read(f"{path}#april") == ([("b", 1)], [])
    with pytest.raises(Refused, match="no sheet named 'May'; name one of 'March', 'April'"):
        read(f"{path}#May")


def test_the_only_visible_sheet_that_fits_is_taken_with_a_note(book):
    cells, (note,) = read(book(lambda book: book.worksheets()[2].hide(), About=[["Notes"]], Runs=TABLE, Old=TABLE))
    assert cells == [("a", 0.5)]
    assert note.startswith("read the sheet 'Runs', and not 'About', 'Old'")


def test_refusals(book):
    with pytest.raises(Refused, match=r"in the sheet 'b', .* no column named 'score'"):
        read(book(a=[["Notes"]], b=[["arm", "mark"]]))
    with pytest.raises(Refused, match="the workbook is empty"):
        read(book(a=[]))
    with pytest.raises(Refused, match="spans over 20,000,000 cells"):
        read(book(lambda book: book.worksheets()[0].write(50_000, 1000, 1), a=[]))


def test_an_open_document_sheet(tmp_path):
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    share = '<table:table-cell office:value-type="percentage" office:value="0.72"/>'
    rows = "".join(
        f"<table:table-row>{row}</table:table-row>" for row in (text("arm") + text("score"), text("a") + share)
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="s">{rows}</table:table></office:body>')
    assert read(tmp_path / "book.ods")[0] == [("a", 0.72)]
