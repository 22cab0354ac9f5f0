"""Parses a whole JSON document, within limits of size and depth."""

import json
import re
from typing import Any

from selector.tables.layouts import MAX_JSON_DEPTH
from selector.tables.text_files import TextFile, shown

MAX_JSON_CHARACTERS = 256_000_000
TOO_DEEP = f"is nested over {MAX_JSON_DEPTH} levels deep; flatten it"

# A JSON string cannot span lines, so a line that begins like this is never part of one.
_COMMENT_LINE = re.compile(r"^[ \t]*(?:```|#|//).*", re.MULTILINE)
_SPACE = re.compile(r"[\s\ufeff\0\x1a]*")
# Programs that cut a text short can leave half of a surrogate pair, which cannot be stored.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def read_whole(file: TextFile, form: str, limit: int) -> str:
    text = file.read(limit + 1)
    if len(text) > limit:
        raise file.refuse(f"the {form} document is over {limit:,} characters; write its records as JSON Lines")
    return text


def read_json(file: TextFile) -> Any:
    """Return the document. Several in a row, as jq prints them, become a list."""
    text = _COMMENT_LINE.sub("", read_whole(file, "JSON", MAX_JSON_CHARACTERS))
    if "\\ud" in text or "\\uD" in text:
        text = _ESCAPE.sub(lambda match: r"\ufffd" if match[1] else match[0], text)
    # Python writes a bare NaN or Infinity, which is not JSON. As text, they get a cell's usual treatment.
    decoder = json.JSONDecoder(parse_constant=str, object_pairs_hook=unique_keys)
    values, end = [], 0
    try:
        while (start := _after_space(text, end)) < len(text):
            value, end = decoder.raw_decode(text, start)
            values.append(value)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise file.refuse(
            f"the JSON cannot be read ({problem}); correct it, or export it again", error.lineno
        ) from None
    except RecursionError:
        raise file.refuse(f"the JSON {TOO_DEEP}") from None
    except ValueError as error:
        raise file.refuse(str(error)) from None
    if any(map(is_too_deep, values)):
        raise file.refuse(f"the JSON {TOO_DEEP}")
    return joined(values)


def joined(documents: list[Any]) -> Any:
    """Return the only document, or else a list of them all, in which lists run together."""
    if len(documents) == 1:
        return documents[0]
    return [item for each in documents for item in (each if isinstance(each, list) else [each])]


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Make an object, and refuse a key with two values, of which parsers keep the last in silence."""
    found = dict(pairs)
    if len(found) < len(pairs):
        for key in (key for key, value in pairs if found[key] != value):
            raise ValueError(f"the key {shown(key)} appears twice in one object; keep one")
    return found


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [item for items in inner for item in items if isinstance(item, dict | list)]):
            return False
    return True


def _after_space(text: str, start: int) -> int:
    match = _SPACE.match(text, start)
    return match.end() if match else start
