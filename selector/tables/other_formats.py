"""Names the files that hold no table that we can read, each with what to do about it."""

import re
from collections.abc import Collection
from pathlib import PurePath

GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
OFFICE_MAGIC = b"\xd0\xcf\x11\xe0"

EXPORT_FIRST = "write its sessions to a file with `selector --state FOLDER export --format jsonl`, and use that"

_ARM_KEYS = frozenset(("alpha", "beta", "total_selections"))
_PICTURE = "a picture; give the table that it shows, as CSV"
_BY_FIRST_BYTES = {
    # A workbook is opened before anything is read as text, so these two are met only inside a gzip.
    re.escape(ZIP_MAGIC): "a gzipped workbook or zip archive; unpack it first",
    OFFICE_MAGIC: "a gzipped workbook; unpack it first",
    GZIP_MAGIC: "gzipped twice; unpack it first",
    b"PAR1\x15": "a Parquet file; export it as CSV, as in: duckdb -c \"COPY (FROM 'FILE.parquet') TO 'FILE.csv'\"",
    b"ARROW1\0|\xff\xff\xff\xff..\0\0\x10\0\0\0": "an Arrow or Feather file; export it as CSV",
    b"SQLite format 3\0.*CREATE TABLE receipts .key TEXT": f"a selector ledger; {EXPORT_FIRST}",
    b"SQLite format 3\0": "an SQLite database; export a table, as in: sqlite3 -header -csv FILE 'SELECT * FROM TABLE'",
    b".{8}DUCK.\0": "a DuckDB database; export the table as CSV",
    b"%PDF-": "a PDF; export the table as CSV",
    b"\x80[\x02-\x05][\x95c\\]}(]": "a Python pickle, which is not safe to open; export the table as CSV",
    b"\x93NUMPY|\x89HDF": "a NumPy or HDF5 file; export the table as CSV",
    b"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP": _PICTURE,
    b"\\(\xb5/\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ\0": "compressed with xz; unpack it first",
    b"BZh[1-9]1AY": "compressed with bzip2; unpack it first",
    b"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive; unpack it first",
    b".{257}ustar[\0 ]": "a tar archive; unpack it, and give the file or folder of results",
}
_BY_FIRST_TEXT = {
    r"version https://git-lfs": "a Git LFS pointer, and not the file itself; fetch that with `git lfs pull`",
    r"(<\?xml[^>]*>\s*)?<(!doctype html|!--|html|head|body|meta|div|table)\b": (
        "an HTML page; download the raw file, or open the page in a spreadsheet and save its table as CSV"
    ),
    r"<\?xml|<testsuites?\b": "an XML document; export its records as CSV or JSON",
    r"\{\\rtf": "an RTF document; copy its table to a spreadsheet, and save that",
}
_BY_SUFFIX = {
    ".toml": "a TOML file; convert its records to CSV or JSON",
    ".md": "a page of Markdown with no table near its top; copy the table alone to a file",
}


def binary_format(head: bytes) -> str | None:
    return next((what for start, what in _BY_FIRST_BYTES.items() if re.match(start, head, re.DOTALL)), None)


def text_format(head: str) -> str | None:
    return next((what for start, what in _BY_FIRST_TEXT.items() if re.match(start, head.lstrip(), re.IGNORECASE)), None)


def format_by_name(name: str) -> str | None:
    """Say what a file's name suggests, for a file in which no column was found."""
    return _BY_SUFFIX.get(PurePath(name).suffix.lower())


def archive_format(members: Collection[str]) -> str | None:
    """Say what a zip archive is, or return None for a workbook."""
    if "xl/workbook.xml" in members or "xl/workbook.bin" in members or {"mimetype", "content.xml"} <= set(members):
        return None
    if "header.json" in members or "_journal/start.json" in members:
        return "an Inspect log; convert it with: inspect log convert FILE --to json --output-dir FOLDER"
    if "[Content_Types].xml" in members:
        return "a Word or PowerPoint document; copy its table to a spreadsheet, and save that"
    if "Index/Document.iwa" in members:
        return "an Apple Numbers document; export it as CSV or to Excel"
    return "a zip archive; unpack it, and give the file or folder of results"


def state_format(document: object) -> str | None:
    """Say whose state a JSON document is, or return None if it is not a bandit's state."""
    if is_gptme_state(document):
        return "a gptme state file, which has posteriors and no rows; give it to `selector import` or `selector audit`"
    if isinstance(document, dict) and {"arms", "last_event"} <= document.keys():
        return f"selector's own bandit.json, which holds no sessions; {EXPORT_FIRST}"
    return None


def is_gptme_state(document: object) -> bool:
    if not isinstance(document, dict) or not isinstance(arms := document.get("arms"), dict) or "last_event" in document:
        return False
    has_posteriors = any(isinstance(arm, dict) and not _ARM_KEYS.isdisjoint(arm) for arm in arms.values())
    return has_posteriors or "total_sessions" in document
