"""Rows that are objects with keys, as in JSON Lines and in documents, where a column may be a dotted path."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from selector.tables.headers import Wanted, plain_word
from selector.tables.layouts import MissingColumn, OnProgress, Record, numbered
from selector.tables.text_files import TextFile

SAMPLE_RECORDS = 1000
ABSENT: Any = object()

_SHOWN_DEPTH = 3


def at_path(value: Any, path: str) -> Any:
    """Follow a dotted path, or return ABSENT. A key that has a dot wins, and a number picks from a list.

    >>> at_path({"scores": {"gpt-5.4": [0.5, 1]}}, "Scores.gpt-5.4.1")
    1
    """
    if isinstance(value, list):
        index, dot, rest = path.partition(".")
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(value)):
            return ABSENT
        return at_path(value[int(index)], rest) if dot else value[int(index)]
    if not isinstance(value, dict):
        return ABSENT
    if path in value:
        return value[path]
    folded = path.casefold()
    for key, inner in value.items():
        if folded == (start := key.casefold()):
            return inner
        if folded.startswith(start + ".") and (found := at_path(inner, folded[len(start) + 1 :])) is not ABSENT:
            return found
    return ABSENT


class Keys(NamedTuple):
    """Where the objects that have one set of keys keep each field."""

    plain: list[tuple[str, str]]  # each field, with its key
    paths: list[tuple[str, str]]  # each field with a path that beats its key, if it leads anywhere; the best comes last


def _paths(wanted: Wanted, keys: Sequence[str]) -> list[tuple[str, str]]:
    words, heads = set(map(plain_word, keys)), tuple(f"{key.casefold()}." for key in keys)
    paths = []
    for field, names in wanted.names.items():
        for name in names:
            if "." in name and name not in keys and name.casefold().startswith(heads):
                paths.append((field, name))
            if plain_word(name) in words:
                break
    return paths[::-1]


def _plan(wanted: Wanted, keys: Sequence[str], positions: Iterable[tuple[str, int]]) -> Keys:
    """With --map model=agent.model, `agent` is known to be an object, and is not the column of that name."""
    paths = _paths(wanted, keys)
    objects = {path.casefold().partition(".")[0] for field, path in paths if field in wanted.required}
    plain = [(field, keys[index]) for field, index in positions]
    return Keys(
        [(field, key) for field, key in plain if field in wanted.required or key.casefold() not in objects], paths
    )


def survey(wanted: Wanted, objects: Iterable[dict[str, Any]], to_the_end: bool = True) -> dict[str, str]:
    """Return the key or path of each field that the objects have. It reads on while a required one is missing."""
    found: dict[str, str] = {}
    keys: list[str] = []
    plan = Keys([], [])
    for count, record in enumerate(objects, 1):
        if list(record) != keys:
            keys = list(record)
            plan = _plan(wanted, keys, ((field, places[0]) for field, places in wanted.positions(keys).items()))
        nested = {field: path for field, path in plan.paths if at_path(record, path) is not ABSENT}
        found = dict(plan.plain) | nested | found
        if len(found) == len(wanted.names) or (count >= SAMPLE_RECORDS and (wanted.met_by(found) or not to_the_end)):
            break
    return found


def leaf_paths(record: Mapping[str, Any], depth: int = _SHOWN_DEPTH) -> list[str]:
    """Return what --map could name in this object: its own values first, and then the paths into its objects."""
    nested = {key: value for key, value in record.items() if isinstance(value, dict) and value and depth > 1}
    inner = [f"{key}.{path}" for key, value in nested.items() for path in leaf_paths(value, depth - 1)]
    return [key for key in record if key not in nested] + inner


class Keyed:
    """The objects may have different keys."""

    point_is_usual = True

    def __init__(self, file: TextFile, wanted: Wanted) -> None:
        self._file, self._wanted = file, wanted
        found = survey(wanted, (record for _, record in self._objects(None)))
        first = next((record for _, record in self._objects(None) if record), {})
        self.paths = paths = leaf_paths(first)
        if not wanted.met_by(found):
            raise MissingColumn(file.about(wanted.missing_message(found, paths, "key")), found, paths)
        self.columns = tuple(field for field in wanted.names if field in found)
        self.header, self.names = list(first), {field: found[field] for field in self.columns}

    def records(self, on_progress: OnProgress = None) -> Generator[Record, None, None]:
        keys: list[str] = []
        plan = Keys([], [])
        for line, record in self._objects(on_progress):
            if list(record) != keys:
                keys = list(record)
                plan = _plan(self._wanted, keys, self._wanted.unique_positions(keys, self._file, line))
            values = {field: record[key] for field, key in plan.plain}
            for field, path in plan.paths:
                if (value := at_path(record, path)) is not ABSENT:
                    values[field] = value
            yield line, values

    def all_keys(self) -> list[str]:
        return list(dict.fromkeys(key for _, record in self._objects(None) for key in record))

    def _objects(self, on_progress: OnProgress) -> Iterator[Record]:
        raise NotImplementedError


class ObjectList(Keyed):
    """Objects that are already in memory."""

    def __init__(self, file: TextFile, wanted: Wanted, objects: Sequence[dict[str, Any]]) -> None:
        self._list = objects
        super().__init__(file, wanted)

    def _objects(self, on_progress: OnProgress) -> Iterator[Record]:
        return numbered(self._list, on_progress)
