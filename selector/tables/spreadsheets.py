"""Writes CSV in which a spreadsheet cannot run any cell as a formula."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TextIO

import msgspec

_FORMULA_STARTS = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")  # the last four are the same signs, full-width
_EXPONENTS = [(f"e-{digit},", f"e-0{digit},") for digit in range(6, 10)]


def guarded(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet could run as a formula.

    >>> guarded("=1+1"), guarded("'=1+1"), guarded("it's")
    ("'=1+1", "''=1+1", "it's")
    """
    return "'" + text if _could_run(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _could_run(text) else text


def _could_run(text: str) -> bool:
    return text.lstrip("'").lstrip().startswith(_FORMULA_STARTS) or text.startswith(_FORMULA_STARTS)


def write_csv(out: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write the rows as CSV. Text is always quoted, so that a spreadsheet set to semicolons does not split it."""
    out.write(header(columns) + "\n")
    for row in rows:
        out.write(cells(map(row.get, columns)) + "\n")


def header(columns: Iterable[str]) -> str:
    return ",".join(name if name.isidentifier() else _quoted(name) for name in columns)


def cells(values: Iterable[object]) -> str:
    """Return the values as part of a line. Numbers, lists and mappings are spelled as `json.dumps` spells them."""
    return ",".join(["" if value is None else _SPELLINGS.get(type(value), _any_cell)(value) for value in values])


def _any_cell(value: object) -> str:
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    return _quoted(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _quoted(text: str) -> str:
    return '"' + (text if text[:1].isalnum() else guarded(text)).replace('"', '""') + '"'


def _float_cell(value: float) -> str:
    return repr(value) if math.isfinite(value) else json.dumps(value)


def _mapping_cell(mapping: dict[Any, Any]) -> str:
    """Spell a mapping of probabilities with msgspec, since `repr` of each would be a third of an export's time.

    Both give the shortest digits. Python pads an exponent to two, and begins to use one at 1e-4 and not at 1e-5.
    """
    values = list(mapping.values())
    if set(map(type, values)) != {float} or not (min(values) >= 0 and sum(values) < 1e16):
        return _any_cell(mapping)
    text = msgspec.json.encode(values).decode()[1:-1] + ","
    for short, padded in _EXPONENTS:
        text = text.replace(short, padded) if short in text else text
    numbers = text[:-1].split(",")
    if "0.0000" in text:
        numbers = [repr(float(number)) if number.startswith("0.0000") else number for number in numbers]
    return _template(*mapping) % tuple(numbers)


@lru_cache(maxsize=64, typed=True)
def _template(*keys: object) -> str:
    """Return the cell of a mapping with these keys, with %s for each value."""
    pairs = (json.dumps({key: 0}, ensure_ascii=False)[1:-2].replace("%", "%%") + "%s" for key in keys)
    return _quoted("{" + ", ".join(pairs) + "}")


_SPELLINGS: dict[type, Callable[[Any], str]] = {
    str: _quoted,
    float: _float_cell,
    bool: {True: "true", False: "false"}.__getitem__,
    dict: _mapping_cell,
}
