import gzip
import os
import tracemalloc

import pytest

from selector.base.errors import Refused
from selector.tables.layouts import MAX_CELL_CHARACTERS, MAX_COLUMNS, MAX_JSON_DEPTH
from selector.tables.reader import open_table
from selector.tables.text_files import MAX_LINE_CHARACTERS

COLUMNS = {"id": ("id", "session_id"), "grade": ("grade", "score"), "date": ("date",)}
CLEAN = "id,grade\né1,0.75\nb2,\n"
ROWS = [("é1", 0.75), ("b2", None)]


@pytest.fixture
def table_of(tmp_path):
    def write_and_open(content):
        path = tmp_path / "grades.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, COLUMNS, required=("id", "grade"))

    return write_and_open


@pytest.fixture
def read(table_of):
    def ids_and_grades(content):
        with table_of(content) as table:
            return [(row.text("id"), row.number("grade")) for row in table]

    return ids_and_grades


SAME_TABLE = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal comma": "id;grade\né1;0,75\nb2;NA\n",
    "declared separator": "sep=:\nid:grade\né1:75%\nb2:\n",
    "markdown": "```\n| id | grade |\n|---|--:|\n| é1 | 0.75 |\n| b2 | |\n```\n",
    "header spelling": 'Score , "Session\nID"\n0.75, é1\nnull, b2',
    "best name wins": "score,id,grade\n9,é1,0.75\n9,b2,\n",
    "title": '"Grades, 5" tall\nid,export-7\n\n' + CLEAN,
    "empty rows and columns": ",,,\n,id,grade,\n,é1,0.75,\n  \n,b2,,,\n,,,\n",
    "short rows": "id,grade,date\né1,0.75\nb2,\n",
    "joined exports": "id,grade\né1,0.75\n\ufeffGrade,ID\n,b2\n",
    "json lines": '{"id": "é1", "grade": 0.75, "x": {"y": []}}\n\n{"Session ID": "b2"}\n',
    "json with comments": '// export\n{"id": "é1", "grade": 0.75}\n# later\n{"id": "b2", "grade": null}\n',
    "json from python": '{"id": "é1", "grade": "0.75"}\n{"id": "b2", "grade": NaN}\n',
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_way_of_saving_a_table_reads_the_same(read, form):
    assert read(SAME_TABLE[form]) == ROWS


FAULTS = {
    "empty": ("\n", ": the file is empty"),
    "workbook": (b"PK\x03\x04\x14\0", ": this is damaged, or is no workbook"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-6], ": the gzip data is cut short"),
    "cut utf-16": (CLEAN.encode("utf-16")[:-1], "text is cut short"),
    "no column": ("Title\nid,mark\na,1\n", "line 2: there is no column named 'grade' or 'score' .found 'id, mark'"),
    "percent header": ("id,grade (%)\na,75\n", "no column named 'grade'"),
    "twin columns": ("id,grade,Grade\n", "line 1: columns 2 and 3 are both named 'grade'"),
    "bare decimal comma": ("id,grade\na,0,75\n", "line 2: the header has 2 columns, but 'a,0,75' has 3; quote"),
    "footnote": (CLEAN + "Exported today\n", "line 4: .* 'Exported today' has 1"),
    "total": (CLEAN + "Total,0.75\n", "line 4: .* looks like a total"),
    "open quote": ('id,grade\n"a,1\nb,1\n', "line 2: a quoted cell does not end"),
    "word": ("id,grade\na,good\n", "line 2: grade 'good' is not a number"),
    "doubtful point": ("id;grade\na;1.234\n", "line 2: grade '1.234' could be 1.234 or 1234"),
    "json array": ('[{"id": "a"}]', "in this JSON document, there is no key named 'grade'"),
    "json cut short": ('{"id": "a", "grade": 1}\n{"id": "b', "line 2: .* cannot be read"),
    "json scalar": ('{"id": "a", "grade": 1}\n3', "line 2: '3' is not a JSON object"),
    "json infinity": ('{"id": "a", "grade": Infinity}', "line 1: grade 'Infinity' is not a finite number"),
    "json boolean": ('{"id": "a", "grade": true}', "is not a number"),
    "json list": ('{"id": ["a"], "grade": 1}', "is a JSON list or object"),
    "json without the key": ('{"id": "a"}', "no key named 'grade'"),
    "deep json": ('{"id":' + "[" * MAX_JSON_DEPTH + "]" * MAX_JSON_DEPTH + "}", "nested over 100 levels"),
    "very deep json": ('{"id":' + "[" * 100_000, "nested over 100 levels"),
    "wide": ("id,grade" + ",x" * MAX_COLUMNS, "over 20,000 columns"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_refusal_names_the_file_and_the_cause(read, fault):
    content, message = FAULTS[fault]
    with pytest.raises(Refused, match=rf"grades\.csv.*{message}"):
        read(content)


def test_an_overlong_line_is_refused(read):
    with pytest.raises(Refused, match="line 4: the line is over"):
        read(CLEAN + "x" * (MAX_LINE_CHARACTERS + 1))


def test_an_overlong_cell_is_refused(read):
    with pytest.raises(Refused, match="line 202: a cell is over"):
        read("id,grade\n" + "a,1\n" * 200 + '"' + ("x" * (MAX_CELL_CHARACTERS // 2) + "\n") * 2)


@pytest.mark.parametrize(("name", "cause"), [("absent.csv", "cannot be read"), (".", "this folder has no Harbor")])
def test_a_path_that_is_no_file_is_refused(tmp_path, name, cause):
    with pytest.raises(Refused, match=cause), open_table(tmp_path / name, COLUMNS):
        pass


def test_rows_know_the_line_on_which_they_begin(table_of):
    with table_of('Title\nid,grade\n"a\nb",1\n\nc,0\n') as table:
        first, second = table
    assert (first.line, second.line) == (3, 6)
    assert str(second.refuse("no such session")).endswith("grades.csv, line 6: no such session")


def test_a_column_that_the_file_lacks_is_none(table_of):
    with table_of(CLEAN) as table:
        assert table.columns == ("id", "grade")
        assert [row.time("date") for row in table] == [None, None]


def test_json_numbers_serve_as_ids_and_times(table_of):
    with table_of('{"id": 12345678901234567890, "grade": 1.234, "date": 1706693400.5}') as table:
        (row,) = table
        assert (row.text("id"), row.number("grade"), row.time("date")) == ("12345678901234567890", 1.234, 1706693400.5)


def test_a_far_later_row_settles_dates_and_numbers(table_of):
    with table_of("id;grade;date\n" + "a;1,250;02/01/1970\n" * 5000 + "b;0,5;13/01/1970\n") as table:
        values = [(row.number("grade"), row.time("date")) for row in table]
    assert values == [(1.25, 86400)] * 5000 + [(0.5, 12 * 86400)]


def test_a_windows_byte_late_in_a_file_is_read(read):
    assert read(b"id,grade\n" + b"0123456789,1\n" * 6000 + b"caf\xe9,0\n")[-1] == ("café", 0)


def test_a_pipe_is_read_like_a_file():
    reading, writing = os.pipe()
    os.write(writing, CLEAN.encode())
    os.close(writing)
    with open_table(f"/dev/fd/{reading}", COLUMNS) as table:
        assert [(row.text("id"), row.number("grade")) for row in table] == ROWS
    os.close(reading)


def test_progress_rises_to_one(table_of):
    with table_of("id,grade\n" + ("x" * 97 + ",1\n") * 10_000) as table:
        progress = [table.progress for _ in table]
        assert progress[5000] == pytest.approx(0.5, abs=0.1)
        assert table.progress == 1


def test_memory_does_not_grow_with_the_file(table_of):
    with table_of("id,grade\n" + ("x" * 997 + ",1\n") * 5000) as table:
        tracemalloc.start()
        total = sum(row.number("grade") for row in table)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert total == 5000
    assert peak < 500_000
