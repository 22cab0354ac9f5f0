"""Tells whether a column's bare numbers are shares, percentages or counts, and says what it assumed."""

import re
from typing import NamedTuple

from selector.tables.reader import Row
from selector.tables.text_files import TextFile

_MOST_MARKS = 10  # a column whose highest number is no more may be marks out of 5 or 10


class Scale(NamedTuple):
    best: float | None  # the best possible score, or None where each row is a count out of its own total
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class ScaleClues:
    """What one column's numbers have shown so far. `given` is the user's --scale, which settles it."""

    def __init__(self, column: str, given: float | None, total_column: str | None) -> None:
        self._column, self._given, self._total_column = column, given, total_column
        self._says_percent = bool(re.search(r"(?i)%|pct|percent", column))
        self._highest, self._highest_line = 0.0, 0
        self._up_to_one = self._over_one = 0
        self._fraction: tuple[float, int] | None = None  # the first number between 0 and 1, and its line
        self._line_with_no_count: int | None = None

    def add(self, row: Row, number: float, total: float | None) -> None:
        if number < 0:
            raise row.refuse(f"the score {number:g} is negative; correct it, or leave it empty")
        if self._given is not None and number > self._given:
            raise row.refuse(f"the score {number:g} is outside 0 to {self._given:g}; correct it, or --scale")
        if number > self._highest:
            self._highest, self._highest_line = number, row.line
        self._up_to_one += 0 < number <= 1
        self._over_one += number > 1
        if 0 < number < 1 and not self._fraction:
            self._fraction = number, row.line
        if not (total and number.is_integer() and number <= total):
            self._line_with_no_count = self._line_with_no_count or row.line

    def scale(self, file: TextFile, must_count: bool) -> Scale:
        """Return the scale, or refuse a column that could be read in two ways."""
        column, line = repr(self._column), self._line_with_no_count
        if self._given is not None:
            return Scale(self._given)
        if self._total_column and not line and (self._highest or must_count):
            return Scale(None, (f"read {column} as a count out of {self._total_column!r}",))
        if must_count:
            raise file.refuse(f"{column} is not a whole count out of {self._total_column!r}; correct the row", line)
        if self._highest <= 1:
            note = f"read {column} as shares, since none is over 1; if they are percentages, give --scale 100"
            return Scale(1.0, (note,) if self._says_percent and self._highest else ())
        looks_like_percent = self._highest > _MOST_MARKS and self._over_one > self._up_to_one
        if self._highest > 100 or not (self._says_percent or looks_like_percent):
            raise file.refuse(
                f"the score {self._highest:g} is over 1, and {column} does not read as percentages; correct it, or"
                " give the best possible score, as in --scale 10 or --scale 100",
                self._highest_line,
            )
        note = f"read {column} as percentages, since it goes up to {self._highest:g}; if not, give --scale"
        return Scale(100.0, (note,), self._mixed_scales(file))

    def _mixed_scales(self, file: TextFile) -> tuple[str, ...]:
        if not self._fraction:
            return ()
        number, line = self._fraction
        return (file.about(f"read {number:g} as {number:g}%; if it is a share, write {number * 100:g}", line),)
