"""Records inside JSON and YAML documents, dotted paths, and files that hold no table."""

import gzip
import io
import json
import sqlite3
import zipfile

import pytest
import yaml

from selector.base.errors import Refused
from selector.tables import documents
from selector.tables.reader import open_table
from selector.tables.text_files import open_text_file

RECORDS = [{"arm": "é", "score": 0.75}, {"arm": "b", "score": None}]
ROWS = [("é", 0.75), ("b", None)]


@pytest.fixture
def read(tmp_path):
    def run(content, part="", name="data", arm="arm", grade="score"):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        columns = {"arm": (arm,), "grade": (grade,)}
        with open_text_file(f"{tmp_path / name}{part}") as file, open_table(file, columns, columns) as table:
            rows = [(row.text("arm"), row.number("grade")) for row in table]
            run.notes = file.take_notes()
            return rows

    return run


SAME = {
    "compact": RECORDS,
    "indented": json.dumps(RECORDS, indent=2),
    "a record a line": '[{"arm": "é", "score": 0.75},\n{"arm": "b", "score": NaN}]',
    "nested": {"version": 3, "results": {"results": RECORDS}},
    "nested, a record a line": '{"results": [\n{"arm": "é", "score": 0.75},\n{"arm": "b"}\n]}',
    "as jq prints": "\n".join(json.dumps(each, indent=2) for each in RECORDS),
    "fenced": f"```json\n{json.dumps(RECORDS, indent=1)}\n```\n",
    "utf-16, gzipped": gzip.compress(json.dumps(RECORDS, ensure_ascii=False).encode("utf-16")),
    "by name": {"first": RECORDS[0], "second": RECORDS[1]},
    "pandas": {"arm": {"0": "é", "1": "b"}, "score": {"0": 0.75, "1": None}},
    "columns": {"arm": ["é", "b"], "score": [0.75, None]},
    "with details": [RECORDS[0] | {"parts": [{"arm": "x", "score": 0}]}, RECORDS[1]],
    "yaml": yaml.safe_dump(RECORDS),
    "nested yaml": "# a board\n" + yaml.safe_dump({"title": "a, b", "runs": RECORDS}),
    "yaml documents": yaml.safe_dump_all(RECORDS, explicit_start=True),
    "yaml in flow": "- {arm: é, score: 75%}\n- {arm: b, score: ~}",
    "yaml merges": "- &first {arm: é, score: 0.75}\n- <<: *first\n  arm: b\n  score:\n",
    "csv under a title like yaml": "Report: March\nBy: me\narm,score\né,0.75\nb,\n",
}


@pytest.mark.parametrize("form", SAME)
def test_every_way_of_writing_the_records_reads_the_same(read, form):
    assert read(SAME[form]) == ROWS


def test_yaml_values_stay_as_written_and_no_tag_acts(read):
    names = ["no", "1.10", "0123", "2026-03-01", "1:30", "!!python/object/apply:os.getcwd x"]
    rows = read("".join(f"- arm: {name}\n  score: 1e-1\n" for name in names))
    assert rows == [(name, 0.1) for name in (*names[:-1], "x")]


def test_a_mapping_has_its_names_under_key(read):
    assert read({"é": {"score": 0.75}, "b": {}}, arm="key") == ROWS
    assert read("é: 0.75\nb: null\n", arm="key", grade="value") == ROWS


def test_half_a_surrogate_pair_is_replaced(read):
    assert read(r'[{"arm": "\ud83d \ud83d\ude00 \\ud83d", "score": 1}]') == [("\ufffd 😀 \\ud83d", 1)]


def test_a_dotted_path_leads_into_objects_and_lists_and_a_literal_key_wins(read):
    lines = [
        {"provider": {"id": "a"}, "provider_id": "loose", "scores": {"gpt-5.4": [0, 0.5]}},
        {"provider": {"id": "nested"}, "provider.id": "b", "scores": {"gpt-5.4": [0, 1]}},
        {"provider": None, "scores": {"gpt-5.4": []}},
    ]
    for content in ("\n".join(map(json.dumps, lines)), lines):
        assert read(content, arm="provider.id", grade="scores.gpt-5.4.1") == [("a", 0.5), ("b", 1), (None, None)]


BOARDS = {"boards": [{"name": "lite", "results": RECORDS[:1]}, {"name": "v1.5", "results": RECORDS[1:]}]}


def test_of_several_lists_that_fit_one_must_be_named(read):
    with pytest.raises(Refused, match=r"2 lists.*data#boards\.lite\.results.*data#boards\.\*\.results"):
        read(BOARDS)
    assert read(BOARDS, "#boards.v1.5.results") == ROWS[1:]
    assert read(BOARDS, "#boards.*.results") == ROWS
    assert read({"é": [{"score": 0.75}], "b": [{"score": None}]}, "#*", arm="key") == ROWS
    with pytest.raises(Refused, match=r"no records at 'lite' .*'boards\.lite\.results'"):
        read(BOARDS, "#lite")


def test_a_summary_is_not_taken_for_its_list_in_silence(read):
    document = {"arm": "all", "score": 0.5, "runs": RECORDS}
    with pytest.raises(Refused, match="'top', 'runs'"):
        read(document)
    assert (read(document, "#top"), read(document, "#runs")) == ([("all", 0.5)], ROWS)


def test_the_only_list_that_fits_is_taken_with_a_note(read):
    assert read({"prompts": [{"text": "hi"}], "results": RECORDS}) == ROWS
    assert "2 records at 'results'" in read.notes[0]
    assert "data#prompts" in read.notes[0]


def test_a_note_that_no_caller_shows_is_logged(tmp_path, caplog):
    (tmp_path / "a.json").write_text(json.dumps({"prompts": [{"text": "hi"}], "results": RECORDS}))
    with open_table(tmp_path / "a.json", {"arm": ("arm",)}, ("arm",)):
        pass
    assert "a.json: read the 2 records at 'results'" in caplog.text


def test_a_named_key_may_stand_outside_the_list(read):
    log = {"eval": {"model": "m"}, "samples": [{"scores": {"match": {"value": 1}}}] * 2}
    assert read(log, arm="eval.model", grade="scores.match.value") == [("m", 1)] * 2
    assert "took 'eval.model' for every record" in read.notes[0]


def test_a_file_with_a_hash_in_its_name_is_itself(read, tmp_path):
    (tmp_path / "run").write_text("other")
    assert read(RECORDS, name="run#2") == ROWS
    with pytest.raises(Refused, match="no sheets or lists"):
        read("arm,score\n", "#x")


def zipped(member):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(member, "x")
    return data.getvalue()


def database():
    (connection := sqlite3.connect(":memory:")).execute("CREATE TABLE t (a)")
    return connection.serialize()


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
FAULTS = {
    "no key": ({"out": [{"provider": {"id": "a"}, "score": 1}]}, "'out', there is no key named 'arm'.*provider.id"),
    "bad cell": ([RECORDS[0], {"arm": "a", "score": "good"}], "record 2: grade 'good' is not a number"),
    "an object": ([{"arm": {"id": "a"}, "score": 1}], "a path into it, such as 'arm.id'"),
    "no records": ("[1, 2]", "JSON document has no records"),
    "cut json": ('[\n{"arm": "a",\n', r"line 3: the JSON cannot be read"),
    "twin keys": ('{\n"a": {"score": 1},\n"a": {"score": 0}}', "'a' appears twice"),
    "deep json": ("[" * 200 + "]" * 200, "nested over 100"),
    "bad yaml": ("- arm: a\n  score: [1\n- arm: b\n", r"line \d: the YAML cannot be read"),
    "twin yaml keys": ("- arm: a\n  arm: b\n", "'arm' appears twice"),
    "deep yaml": ("a: " + "[" * 200, "nested over 100"),
    "deep aliases": ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "nested over 100"),
    "many aliases": (LAUGHS, "over 5,000,000 values"),
    "circular alias": ("a: &a [*a]", "alias for nothing"),
    "parquet": (b"PAR1\x15\x04", "a Parquet file"),
    "pdf": (b"%PDF-1.7", "a PDF"),
    "sqlite": (database(), "an SQLite database"),
    "zip": (zipped("a.csv"), "a zip archive; unpack"),
    "word": (zipped("[Content_Types].xml"), "a Word or PowerPoint"),
    "inspect": (zipped("header.json"), "inspect log convert"),
    "tar": (gzip.compress(b"a".ljust(257, b"\0") + b"ustar\0"), "a tar archive"),
    "html": ("\n<!DOCTYPE html>\n<table>", "an HTML page"),
    "xml": ('<?xml version="1.0"?>\n<testsuite/>', "an XML document"),
    "lfs": ("version https://git-lfs.github.com/spec/v1\noid sha256:1\n", "git lfs pull"),
    "markdown": ("# Board\n\n| arm | score |\n|--|--|\n| a | 1 |\n\nThanks to all\n", "Markdown, copy the table alone"),
    "gptme": ({"arms": {"a": {"alpha": 1, "beta": 1}}}, "a gptme state file"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_refusal_names_the_format_and_the_cause(read, fault):
    content, message = FAULTS[fault]
    with pytest.raises(Refused, match=message):
        read(content)


def test_a_document_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(documents, "MAX_JSON_CHARACTERS", 20)
    with pytest.raises(Refused, match="over 20 characters; write its records as JSON Lines"):
        read(RECORDS)


def test_a_later_look_that_requires_nothing_sees_the_same_list(tmp_path):
    (tmp_path / "a").write_text(
        json.dumps({"arms": [{"arm": "x"}], "runs": [{"by": {"id": 1}, "score": 1}, {"arm": 2}]})
    )
    columns = {"arm": ("arm",), "grade": ("score",)}
    with (
        open_text_file(tmp_path / "a") as file,
        open_table(file, columns, ("grade",)),
        open_table(file, columns) as table,
    ):
        assert (table.is_keyed, table.paths, table.all_columns()) == (True, ["score", "by.id"], ["by", "score", "arm"])
