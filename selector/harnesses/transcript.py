"""Helpers that parse a harness's output in bounded memory, without assuming that it is well formed."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

Event = dict[str, Any]

LONGEST_LINE = 4 * 2**20
_MAX_NUMBER = 1e15


def lines(file: BinaryIO) -> Iterator[str]:
    """Yield the decoded lines of a file, skipping any that is longer than `LONGEST_LINE`.

    Such a line is a tool's output, because no event that ends a session is that long.
    """
    whole = True
    while piece := file.readline(LONGEST_LINE):
        ended = piece.endswith(b"\n") or len(piece) < LONGEST_LINE
        if whole and ended:
            yield piece.decode("utf-8-sig", "replace").rstrip()
        whole = ended


def events(text: Iterable[str]) -> Iterator[Event]:
    """Yield each JSON object that is on a line of its own or is indented over several lines. Skip all other text.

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
    """Yield the events in a harness's own log files. There are none if it ran in a container or keeps no log."""
    with suppress(OSError):
        for path in sorted(folder.glob(pattern)):
            with path.open("rb") as file:
                yield from events(lines(file))


def get_path(value: object, *path: str) -> Any:
    """Return the value at this path of keys in nested dicts, or None if there is none."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def get_str(value: object, *path: str) -> str:
    return found if isinstance(found := get_path(value, *path), str) else ""


def get_number(value: object, *path: str) -> float | None:
    """Return the number at this path, or None if it is missing, negative or implausibly large."""
    found = get_path(value, *path)
    return float(found) if type(found) in (int, float) and 0 <= found <= _MAX_NUMBER else None


def get_dict(value: object, *path: str) -> dict[str, object]:
    return found if isinstance(found := get_path(value, *path), dict) else {}


def get_list(value: object, *path: str) -> list[object]:
    return found if isinstance(found := get_path(value, *path), list) else []


def get_time(value: object, *path: str) -> float | None:
    """Return the time at this path in epoch seconds, or None if there is none.

    The value may be in epoch milliseconds, or an ISO time, which is local unless it names a zone.
    """
    if (milliseconds := get_number(value, *path)) is not None:
        return milliseconds / 1000 if 1e12 < milliseconds < 1e13 else None
    try:
        return datetime.fromisoformat(get_str(value, *path)).timestamp()
    except (ValueError, OverflowError):
        return None
