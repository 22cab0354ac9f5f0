"""Tells a file's format from its content, because file names are often misleading."""

import re
from typing import Any, Literal

from selector.tables.delimited import Delimited
from selector.tables.documents import read_json
from selector.tables.headers import Wanted
from selector.tables.json_lines import JsonLines
from selector.tables.keyed import ObjectList
from selector.tables.layouts import COMMENTS, HEADER_SEARCH_LINES, Layout, MissingColumn
from selector.tables.other_formats import OFFICE_MAGIC, ZIP_MAGIC, format_by_name, state_format, text_format
from selector.tables.record_lists import records_layout
from selector.tables.results.finding import results_in_document, results_in_folder
from selector.tables.text_files import MAX_LINE_CHARACTERS, TextFile

Format = Literal["a folder", "a workbook", "a JSON document", "a YAML document", "JSON Lines", "delimited text"]

_HEAD_CHARACTERS = 16 * 1024
_JSON_ARRAY = re.compile(r"""\[\s*([{\[\]]|$)|\[\s*["\d].*\]$""")
_YAML_LINE = re.compile(r"""---|\.\.\.$|%YAML|-( |$)|("[^"]*"|'[^']*'|[^,;\t|"']+):( |$)""")


def format_of(file: TextFile) -> Format:
    """Raises Refused for a format that holds no table that we can read."""
    if file.path.is_dir():
        return "a folder"
    if file.first_bytes().startswith((ZIP_MAGIC, OFFICE_MAGIC)):
        return "a workbook"
    head = file.read(_HEAD_CHARACTERS)
    if len(_filled_lines(head)) < 2:
        head = file.read(MAX_LINE_CHARACTERS + _HEAD_CHARACTERS)
    if not head.strip():
        raise file.refuse("the file is empty; export it again")
    if description := text_format(head):
        raise file.refuse(f"this is {description}")
    lines = _filled_lines(head) or [""]
    first = lines[0].strip()
    named_yaml = file.whole_name.lower().removesuffix(".gz").endswith((".yml", ".yaml"))
    if first.startswith("{") and len(lines) > 1 and _begins_json_lines(first, lines[1]):
        return "JSON Lines"
    if first.startswith("{") or _JSON_ARRAY.match(first):
        return "a YAML document" if named_yaml else "a JSON document"
    # A title above a CSV header can look like YAML, but the header and the rows do not.
    margin = [line for line in lines[:-1] or lines if not line[:1].isspace()]
    is_yaml = _YAML_LINE.match(first) and (named_yaml or all(map(_YAML_LINE.match, margin)))
    return "a YAML document" if is_yaml and (named_yaml or _goes_on_as_yaml(lines[-1], head)) else "delimited text"


def find_layout(file: TextFile, wanted: Wanted) -> Layout:
    form = format_of(file)
    if file.part is not None and form in ("a folder", "JSON Lines", "delimited text"):
        raise file.refuse(f"this is {form}, which has no sheets or lists to name; leave out the # and what follows")
    match form:
        case "a folder":
            return ObjectList(file, wanted, file.once("results", lambda: results_in_folder(file)))
        case "a workbook":
            from selector.tables.workbooks import sheet_layout  # only those who need a library pay for its import

            return sheet_layout(file, wanted)
        case "a YAML document":
            from selector.tables.yaml_documents import read_yaml

            return records_layout(file, wanted, file.once("document", lambda: read_yaml(file)), "YAML")
        case "a JSON document":
            return _json_layout(file, wanted, file.once("document", lambda: read_json(file)))
        case "JSON Lines":
            return JsonLines(file, wanted)
    try:
        return Delimited(file, wanted)
    except MissingColumn as error:
        if not error.found and (description := format_by_name(file.name)):
            raise file.refuse(f"this is {description}") from None
        raise


def _json_layout(file: TextFile, wanted: Wanted, document: Any) -> Layout:
    if description := state_format(document):
        raise file.refuse(f"this is {description}")
    if results := file.once("results", lambda: results_in_document(file, document)):
        return ObjectList(file, wanted, results)
    one_line = "\n" not in file.read(_HEAD_CHARACTERS).strip()
    return records_layout(file, wanted, document, "JSON", one_line)


def _filled_lines(head: str) -> list[str]:
    lines = head.split("\n", HEADER_SEARCH_LINES * 100)
    filled = [line.rstrip() for line in lines if line.strip() and not line.lstrip().startswith(COMMENTS)]
    return filled[:HEADER_SEARCH_LINES]


def _begins_json_lines(first: str, second: str) -> bool:
    """Whether the first line is a whole object, or a damaged one with another under it."""
    is_whole = first.endswith("}") and not second.lstrip().startswith((",", "}", "]"))
    return is_whole or (second.startswith("{") and not first.endswith(("[", ":")) and "[" not in first)


def _goes_on_as_yaml(last: str, head: str) -> bool:
    """The last line that was read may be cut short, unless it ends the file."""
    return len(head) >= _HEAD_CHARACTERS or last[:1].isspace() or bool(_YAML_LINE.match(last))
