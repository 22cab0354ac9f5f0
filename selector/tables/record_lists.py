"""Finds the records in a JSON or YAML document: a list of objects, or a mapping from names to them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from selector.base.wording import counted, listed
from selector.tables.headers import Wanted
from selector.tables.keyed import ABSENT, SAMPLE_RECORDS, ObjectList, at_path, leaf_paths, survey
from selector.tables.layouts import MissingColumn
from selector.tables.text_files import TextFile, shown

TOP = "top"  # the name of the document itself
KEY = "key"  # the column that holds the name under which a record stands

_MAX_PLACES = 20_000  # a transcript has a list in every message, and results do not lie that far down
_NUMBER = re.compile(r"[-+]?\d[\d.]*%?")

Object = dict[str, Any]


class _Spot(NamedTuple):
    """A list or an object somewhere in the document."""

    steps: tuple[str, ...]
    value: Any
    around: tuple[Object, ...]  # the objects that hold it, nearest first


class RecordList(NamedTuple):
    steps: tuple[str, ...]
    records: list[Object]
    around: tuple[Object, ...]
    is_list: bool  # which says "records" more surely than a mapping does

    @property
    def name(self) -> str:
        return ".".join(self.steps) or TOP


def records_layout(file: TextFile, wanted: Wanted, document: Any, form: str, one_line: bool = False) -> ObjectList:
    """Return the list that the file's part names, or else the only one that has the wanted keys."""
    file.place = "record {}".format
    lists = _search(wanted, document) if file.part is None else _named(file, document, file.part)
    if not lists:
        raise file.refuse(f"this {form} document has no records; give a list of objects, one for each row")
    if file.part is None:
        lists = [_choose(file, wanted, lists, form)]
        if one_line and lists[0].records[0] is document:  # JSON Lines, with one row
            file.place = "line {}".format
    if len(lists) > 1:
        file.notes.append(
            f"joined {counted(len(lists), 'list')}: {listed((shown(each.name) for each in lists), most=3)}"
        )
    records = []
    for each in lists:
        shared = _shared_values(wanted, each, survey(wanted, each.records))
        file.notes += [f"took {shown(name)} for every record from the object around their list" for name in shared]
        shared |= {KEY: each.steps[-1]} if len(lists) > 1 and KEY not in shared else {}
        records += [shared | record for record in each.records] if shared else each.records
    return ObjectList(file, wanted, records)


def _choose(file: TextFile, wanted: Wanted, lists: list[RecordList], form: str) -> RecordList:
    lists = [each for each in lists if each.name == file.taken and not wanted.required] or lists
    found = {id(each): _fields(wanted, each) for each in lists}
    fitting = [each for each in lists if wanted.met_by(found[id(each)])]
    if len(fitting) > 1:
        names = [each.name for each in fitting]
        together = (
            f", or all together, as in {file.naming(pattern)}"
            if (pattern := _common_pattern([each.steps for each in fitting]))
            else ""
        )
        raise file.refuse(
            f"this {form} document has {len(names):,} lists that could be the table ({listed(map(shown, names))});"
            f" name one, as in {file.naming(names[0])}{together}"
        )
    best = max(fitting or lists, key=lambda each: (each.is_list, len(found[id(each)]), len(each.records)))
    others = [
        each.name for each in lists if each is not best and each.is_list and not _are_nested(each.steps, best.steps)
    ]
    if not fitting:
        keys = leaf_paths(best.records[0])
        where = f"in the {form} document's {shown(best.name)}, " if best.steps else f"in this {form} document, "
        where += f"whose other lists are {listed(map(shown, others), most=5)} (name one as FILE#LIST), " * bool(others)
        raise MissingColumn(
            file.about(where + wanted.missing_message(found[id(best)], keys, "key")), found[id(best)], keys, where
        )
    file.taken = best.name if wanted.required else file.taken
    if others:
        file.notes.append(
            f"read the {counted(len(best.records), 'record')} at {shown(best.name)}, since no other list has the"
            f" keys; to read another, name it, as in {file.naming(others[0])}"
        )
    return best


def _search(wanted: Wanted, document: Any) -> list[RecordList]:
    """Return the document's lists, outermost first. Those inside the records of one that fits are only details."""
    lists = []
    places = [_Spot((), document, ())]
    for place in places:
        readings = list(_readings(place))
        fitting = next((each for each in readings if wanted.met_by(_fields(wanted, each))), None)
        if fitting and fitting.records[0] is document:
            # A document with a score of its own may be one result, or a summary on top of its list.
            inner = [each for each in _lists_inside(place) if wanted.met_by(_fields(wanted, each))]
            return [fitting, *inner]
        lists += [fitting] if fitting else readings
        if not fitting and len(places) < _MAX_PLACES:
            places += _children(place)
    return lists


def _lists_inside(place: _Spot) -> Iterator[RecordList]:
    for child in _children(place):
        yield from _lists_inside(child) if isinstance(child.value, dict) else _readings(child)


def _named(file: TextFile, document: Any, pattern: str) -> list[RecordList]:
    """Return the lists at a dotted path, in which * stands for any one name."""
    places, matches = [_Spot((), document, ())], []
    # A dot of the pattern is one between two steps, or one in a name.
    steps = re.compile(re.escape(pattern).replace(r"\.", "[.\0]").replace(r"\*", "[^\0]*"))
    is_top = pattern == TOP and at_path(document, TOP) is ABSENT
    for place in places:
        if is_top or (place.steps and steps.fullmatch("\0".join(place.steps))):
            matches += [each for each in _readings(place) if each.is_list or "*" not in pattern][-1:]
        elif len(place.steps) <= pattern.count("."):
            places += _children(place)
    if not matches:
        names = dict.fromkeys(each.name for each in _search(Wanted({}, ()), document) if each.is_list)
        raise file.refuse(f"there are no records at {shown(pattern)} (found {listed(map(shown, names)) or 'no list'})")
    return matches


def _children(place: _Spot) -> list[_Spot]:
    value, around = place.value, place.around
    if isinstance(value, dict):
        named, around = list(value.items()), (value, *around)
    else:
        named = list(zip(_labels(value), value, strict=True)) if isinstance(value, list) else []
    return [
        _Spot((*place.steps, name), inner, around) for name, inner in named if inner and isinstance(inner, dict | list)
    ]


def _labels(items: list[Any]) -> list[str]:
    """Call a list's items by their names, if each has its own, and otherwise by their places from 0."""
    names = [item["name"] for item in items if isinstance(item, dict) and isinstance(item.get("name"), str)]
    return names if len(set(names)) == len(items) else [str(index) for index in range(len(items))]


def _readings(place: _Spot) -> Iterator[RecordList]:
    """Yield each way in which a value is a table."""
    path, value, around = place
    if isinstance(value, list):
        items = [item for item in value if item is not None]
        if any(isinstance(item, dict) for item in items):
            # What is no object stays as a row with nothing in it, so that it is counted.
            yield RecordList(path, [item if isinstance(item, dict) else {} for item in items], around, True)
    elif isinstance(value, dict) and value:
        inner = [each for each in value.values() if each is not None]
        if by_column := _from_columns(value):
            yield RecordList(path, by_column, around, False)
        elif inner and all(isinstance(each, dict) for each in inner):
            yield RecordList(path, [{KEY: key} | (each or {}) for key, each in value.items()], around, False)
        elif inner and all(isinstance(each, str | int | float) and _NUMBER.fullmatch(str(each)) for each in inner):
            yield RecordList(path, [{KEY: key, "value": each} for key, each in value.items()], around, False)
        if not path and not by_column:
            yield RecordList(path, [value], around, False)


def _from_columns(value: Object) -> list[Object] | None:
    """Read an object that holds a table column by column, as pandas writes by default."""
    columns = list(value.values())
    if all(isinstance(each, dict) and list(each) == list(columns[0]) for each in columns):
        if not all(key.isdecimal() for key in columns[0]):
            return None
        columns = [list(each.values()) for each in columns]
    if len(columns) < 2 or not all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns):
        return None
    if any(isinstance(cell, dict | list) for each in columns for cell in each):
        return None
    return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]


def _fields(wanted: Wanted, records: RecordList) -> set[str]:
    """Return the fields that a list has. It must have a required one itself, to borrow others from around it."""
    first, own = records.records[0], survey(wanted, records.records, to_the_end=records.is_list)
    if not records.is_list:  # where "scores": [...] is a list to look into, and no field
        own = {field: key for field, key in own.items() if not _holds_records(at_path(first, key))}
    if own.keys().isdisjoint(wanted.required):
        return set(own)
    shared = _shared_values(wanted, records, own)
    return set(own) | {field for field in wanted.required if wanted.names[field][0] in shared}


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value[:SAMPLE_RECORDS])


def _shared_values(wanted: Wanted, records: RecordList, own: dict[str, str]) -> Object:
    """Look around the list for the keys that were asked for by name and that its records lack."""
    shared = {}
    for field in wanted.required:
        if field not in own and len(names := wanted.names[field]) == 1:
            values = (at_path(each, names[0]) for each in records.around)
            if (value := next((each for each in values if isinstance(each, str | int | float)), None)) is not None:
                shared[names[0]] = value
    return shared


def _are_nested(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return one[: len(other)] == other[: len(one)]


def _common_pattern(paths: list[tuple[str, ...]]) -> str | None:
    """
    >>> _common_pattern([("runs", "0", "results"), ("runs", "1", "results")])
    'runs.*.results'
    """
    if len(set(map(len, paths))) > 1:
        return None
    return ".".join(names[0] if len(set(names)) == 1 else "*" for names in zip(*paths, strict=True))
