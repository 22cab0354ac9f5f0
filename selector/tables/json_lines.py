"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import msgspec

from selector.tables.documents import TOO_DEEP, is_too_deep
from selector.tables.keyed import Keyed
from selector.tables.layouts import COMMENTS, MAX_COLUMNS, MAX_JSON_DEPTH, OnProgress, Record
from selector.tables.text_files import shown


class JsonLines(Keyed):
    def _objects(self, on_progress: OnProgress) -> Iterator[Record]:
        with closing(self._file.lines(on_progress)) as lines:
            for line, text in enumerate(lines, 1):
                text = text.strip()
                if text and not text.startswith(COMMENTS):
                    yield line, self._object(text, line)

    def _object(self, text: str, line: int) -> dict[str, Any]:
        try:
            record = _decode_json(text)
            too_deep = text.count("{") + text.count("[") > MAX_JSON_DEPTH and is_too_deep(record)
        except RecursionError:
            too_deep = True
        except ValueError as error:
            message = f"{shown(text)} cannot be read ({error}); write one whole JSON object on each line"
            raise self._file.refuse(message, line) from None
        if too_deep:
            raise self._file.refuse(f"the JSON {TOO_DEEP}", line)
        if not isinstance(record, dict):
            raise self._file.refuse(f"{shown(text)} is not a JSON object; write one object on each line", line)
        if len(record) > MAX_COLUMNS:
            raise self._file.refuse(f"there are over {MAX_COLUMNS:,} keys; remove those not needed", line)
        return record


def _decode_json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        # Python writes a bare NaN or Infinity, which is not JSON. As text, they get a cell's usual treatment.
        if "NaN" in text or "Infinity" in text:
            return json.loads(text, parse_constant=str)
        raise
