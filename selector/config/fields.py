"""Helpers that read values from the settings and name the offending key in every error."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import Struct

from selector.base import validation
from selector.base.errors import Refused
from selector.base.times import parse_duration

T = TypeVar("T")


class BadSetting(Refused):
    """An invalid setting. `path` is the sequence of keys that leads to it, which lets the caller find its line."""

    def __init__(self, path: tuple[str, ...], problem: str) -> None:
        super().__init__(f"{'.'.join(path)}: {problem}")
        self.path, self._why = path, problem

    def __reduce__(self) -> tuple[Any, ...]:
        return BadSetting, (self.path, self._why)


def fields_of(path: tuple[str, ...], written: object, schema: type[Struct]) -> dict[str, Any]:
    """Check a table's keys and value types against the schema, and return the converted table."""
    table = as_table(path, written, schema)
    for field in msgspec.structs.fields(schema):
        if field.name in table:
            with at(*path, field.name):
                table[field.name] = typed(table[field.name], field.type)
    return table


@contextmanager
def at(*path: str) -> Iterator[None]:
    """Re-raise any `Refused` from the block as a `BadSetting` at this path."""
    try:
        yield
    except BadSetting:
        raise
    except Refused as error:
        raise BadSetting(path, str(error)) from None


def typed(value: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        expected = re.sub(r" - at .*|`", "", str(error)).lower()
        raise Refused(f"{expected}, in {validation.quoted(value)}; text goes in quotes, and numbers do not") from None


def as_table(path: tuple[str, ...], written: object, schema: type[Struct] | None = None) -> dict[str, Any]:
    if not isinstance(written, Mapping) or not all(isinstance(key, str) for key in written):
        raise BadSetting(path, f"{validation.quoted(written)} is not a table; write it as {{ key = value }}")
    if schema:
        check_keys(path, written, schema)
    return dict(written)


def check_keys(path: tuple[str, ...], written: Mapping[str, Any], schema: type[Struct]) -> None:
    for key in written:
        if key not in schema.__struct_fields__:
            raise BadSetting((*path, str(key)), f"unknown key{validation.suggest(str(key), schema.__struct_fields__)}")


def choice(path: tuple[str, ...], value: object, choices: Any) -> Any:
    """Return the value if it is one of `choices`, which is a list of strings or a Literal type."""
    if value not in (words := get_args(choices) or choices):
        raise BadSetting(path, f"{validation.quoted(value)} is unknown{validation.suggest(str(value), words)}")
    return value


def duration(path: tuple[str, ...], value: object) -> str:
    with at(*path):
        parse_duration(str(value))
    return str(value)
