"""Parses a YAML document into lists, objects and text.

Every value stays the text that was written, as in CSV. YAML's own guesses would turn the model `1.10` into 1.1, the
task `no` into false, and the id `0123` into 83.
"""

import re
from typing import Any

import yaml

from selector.tables.documents import TOO_DEEP, joined, read_whole, unique_keys
from selector.tables.layouts import MAX_JSON_DEPTH
from selector.tables.text_files import TextFile

MAX_YAML_CHARACTERS = 32_000_000
MAX_YAML_VALUES = 5_000_000  # with every alias written out

_Parser = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NULLS = frozenset(("", "~", "null", "Null", "NULL", ".nan", ".NaN", ".NAN"))
_CODE_FENCE_LINE = re.compile(r"^```.*", re.MULTILINE)


def read_yaml(file: TextFile) -> Any:
    """Return the document, or a list of them if there are several."""
    builder = _Builder()
    line = 0
    try:
        for event in yaml.parse(_CODE_FENCE_LINE.sub("", read_whole(file, "YAML", MAX_YAML_CHARACTERS)), _Parser):
            line = event.start_mark.line + 1 if event.start_mark else line
            try:
                builder.add(event)
            except ValueError as error:
                raise file.refuse(str(error), line) from None
    except yaml.YAMLError as error:
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else line
        raise file.refuse(f"the YAML cannot be read ({problem}); correct it, or export it again", line) from None
    return joined([each for each in builder.documents if each is not None])


class _Builder:
    """Builds values from the parser's events, since PyYAML's loaders bound neither depth nor aliases. No tag acts."""

    def __init__(self) -> None:
        self.documents: list[Any] = []
        self._open: list[tuple[yaml.CollectionStartEvent, list[Any], int]] = []  # with its items, and the count before
        self._anchors: dict[str | None, tuple[Any, int, int]] = {}  # each value, its size and its depth
        self._deepest = [0]  # of the items so far, for each open collection
        self._count = 0

    def add(self, event: yaml.Event) -> None:
        if isinstance(event, yaml.ScalarEvent):
            self._count += 1
            self._append(None if not event.style and event.value in _NULLS else event.value, event.anchor, 1, 0)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ValueError("the YAML has an alias for nothing that came whole before it; write the value out")
            value, size, depth = self._anchors[event.anchor]
            self._count += size
            self._append(value, None, size, depth)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._open.append((event, [], self._count))
            self._deepest.append(0)
            self._count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            start, items, before = self._open.pop()
            value = _mapping(items) if isinstance(start, yaml.MappingStartEvent) else items
            self._append(value, start.anchor, self._count - before, self._deepest.pop() + 1)
        if len(self._open) + self._deepest[-1] > MAX_JSON_DEPTH:
            raise ValueError(f"the YAML {TOO_DEEP}")
        if self._count > MAX_YAML_VALUES:
            raise ValueError(f"the YAML has over {MAX_YAML_VALUES:,} values, with its aliases; write it as JSON Lines")

    def _append(self, value: Any, anchor: str | None, size: int, depth: int) -> None:
        (self._open[-1][1] if self._open else self.documents).append(value)
        self._deepest[-1] = max(self._deepest[-1], depth)
        if anchor:
            self._anchors[anchor] = value, size, depth


def _mapping(items: list[Any]) -> dict[str, Any]:
    """Pair keys with values. The key << brings in the keys of other mappings, of which the first wins."""
    own = unique_keys([(str(key), value) for key, value in zip(items[::2], items[1::2], strict=True)])
    bases = own.pop("<<", [])
    for base in bases if isinstance(bases, list) else [bases]:
        if isinstance(base, dict):
            own = base | own
    return own
