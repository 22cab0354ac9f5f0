"""What a harness printed, read in bounded memory and with no trust in its shape."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

Event = dict[str, Any]

LONGEST_LINE = 4 * 2**20
_LARGEST_AMOUNT = 1e15


def lines(file: BinaryIO) -> Iterator[str]:
    """A line over the limit is left out. It is a tool's output: no ending is that long."""
    whole = True
    while piece := file.readline(LONGEST_LINE):
        ended = piece.endswith(b"\n") or len(piece) < LONGEST_LINE
        if whole and ended:
            yield piece.decode("utf-8-sig", "replace").rstrip()
        whole = ended


def events(text: Iterable[str]) -> Iterator[Event]:
    """The JSON objects that have a line to themselves, or are indented over several. All else is passed over.

    >>> list(events(['warning: {"a": 0}', '{"a": 1}', '{', '  "a": 2', '}', '{"cut']))
    [{'a': 1}, {'a': 2}]
    """
    open_lines: list[str] = []
    size = 0
    for line in text:
        if line.startswith("{"):
            open_lines, size = [], 0
        elif not open_lines:
            continue
        open_lines.append(line)
        size += len(line) + 64  # each line costs memory, however short
        if line == "}" or (line.startswith("{") and line != "{") or size > LONGEST_LINE:
            with suppress(ValueError, RecursionError):
                yield json.loads("".join(open_lines))
            open_lines = []


def log_events(folder: Path, pattern: str) -> Iterator[Event]:
    """The events of a harness's own log. There are none if it ran in a container, or keeps no log."""
    with suppress(OSError):
        for path in sorted(folder.glob(pattern)):
            with path.open("rb") as file:
                yield from events(lines(file))


def dig(value: object, *path: str) -> Any:
    """What stands at the end of these keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def word(value: object, *path: str) -> str:
    return found if isinstance(found := dig(value, *path), str) else ""


def amount(value: object, *path: str) -> float | None:
    found = dig(value, *path)
    return float(found) if type(found) in (int, float) and 0 <= found <= _LARGEST_AMOUNT else None


def table(value: object, *path: str) -> dict[str, object]:
    return found if isinstance(found := dig(value, *path), dict) else {}


def items(value: object, *path: str) -> list[object]:
    return found if isinstance(found := dig(value, *path), list) else []


def moment(value: object, *path: str) -> float | None:
    """Epoch seconds, from epoch milliseconds or from an ISO time, which is local unless it names a zone."""
    if (milliseconds := amount(value, *path)) is not None:
        return milliseconds / 1000 if 1e12 < milliseconds < 1e13 else None
    try:
        return datetime.fromisoformat(word(value, *path)).timestamp()
    except (ValueError, OverflowError):
        return None
