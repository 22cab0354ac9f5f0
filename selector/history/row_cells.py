"""Reads the optional cells of a session's row. One that cannot be read is left out, and is noted for a warning."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypeVar

from selector.base import validation
from selector.base.errors import Refused
from selector.base.times import DAY, iso
from selector.base.wording import counted
from selector.history.column_advice import map_advice
from selector.history.columns import DAY_FIELD, METRICS, RowOptions
from selector.tables import cells
from selector.tables.headers import plain_word
from selector.tables.reader import Row
from selector.tables.text_files import TextFile, shown

T = TypeVar("T")

_UNIT_IN_NAME = re.compile(r"(?:[\W_]|(?<=[a-z])(?=[A-Z])|^)((?i:ms|millis\w*|min|mins|minutes|h|hrs|hours))\W*$")
_SECONDS_IN = {"ms": 0.001, "mil": 0.001, "min": 60.0, "h": 3600.0, "hrs": 3600.0, "hou": 3600.0}
_COUNT = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([km])|\d{1,3}(?:,\d{3}){1,4}", re.IGNORECASE | re.ASCII)


class OptionalCells:
    def __init__(self, file: TextFile, names: Mapping[str, str], now: float, options: RowOptions) -> None:
        """`names` has the column of each field that a row may have, or "" if that is not known."""
        self._file, self._names, self._now, self._is_strict = file, names, now, options.is_for_lab
        self._unread, self._first_problem = Counter[str](), dict[str, str]()
        self._zeros = Counter[str]()
        self._assumed: dict[str, None] = {}
        unit = _UNIT_IN_NAME.search(names.get("duration", ""))
        self._unit = _SECONDS_IN[unit[1].lower()[:3]] if unit else 1.0

    def warnings(self) -> list[str]:
        lines = list(self._assumed)
        for field, count in self._unread.items():
            time = " Rows with no time count as the newest." if field in ("time", DAY_FIELD) else ""
            lines.append(
                f"{counted(count, 'cell')} of {self._column(field)} left out, and the rest of each row kept. The first"
                f" is on {self._first_problem[field]}.{time} To read none of the column, pass {self._drop(field)}"
            )
        for field, count in self._zeros.items():
            lines.append(f"{self._column(field)} is 0 in {counted(count, 'row')}, which was taken as unknown")
        return lines

    def read(self, row: Row, field: str, parse: Callable[[Row, str], T]) -> T | None:
        """Parse a cell, or leave it out if `parse` refuses it."""
        if field not in self._names:
            return None
        try:
            return parse(row, field)
        except Refused as error:
            problem = str(error).removeprefix(self._file.about("", row.line))
            # Half of a column's dates in the wrong order, or all of them as of now, would be worse than no import.
            if self._is_strict or cells.DAY_OR_MONTH in problem:
                raise row.refuse(f"{problem}. To read none of the column, pass {self._drop(field)}") from None
            self._unread[field] += 1
            self._first_problem.setdefault(field, f"{self._file.place(row.line)}: {problem}")
            return None

    def cost(self, row: Row, field: str) -> float | None:
        validation.check_cost(cost := row.number(field))
        return cost

    def metric(self, row: Row, field: str) -> float | None:
        if (value := row.number(field)) is not None:
            validation.check_metric(field.removeprefix(METRICS), value)
        return value

    def duration(self, row: Row, field: str) -> float | None:
        text = row.text(field)
        try:
            seconds = None if text is None else cells.parse_seconds(text)
        except cells.Unreadable as problem:
            raise Refused(f"duration {shown(text)} {problem}") from None
        if seconds is None and (number := row.number(field)) is not None:
            seconds = number * self._unit
        return self._amount(field, seconds)

    def tokens(self, row: Row, field: str) -> float | None:
        if not (match := _COUNT.fullmatch(row.text(field) or "")):
            return self._amount(field, row.number(field))
        # Tokens are whole, so 12,345 is not ambiguous.
        written = f"{match[1]}e{3 if match[2] in 'kK' else 6}" if match[1] else match[0].replace(",", "")
        return self._amount(field, float(written))

    def time(self, row: Row) -> float | None:
        """Return when the session began. Beside a date, a column named Time may be a time of day, or a duration."""
        if not self._names.get(DAY_FIELD):
            return self.read(row, "time", self._moment)
        if (whole := self._whole_time(row)) is not None:
            return whole
        day, text = self.read(row, DAY_FIELD, self._moment), self.read(row, "time", Row.text)
        if day is None or text is None:
            return day
        if day % DAY == 0 and (seconds := cells.parse_time_of_day(text)) is not None:
            self._assume(f"{self._column('time')} was read as the time of day on {self._column(DAY_FIELD)}")
            return day + seconds
        self._assume(
            f"where {self._column('time')} is no time of day, {self._column(DAY_FIELD)} alone gave the time. If it is"
            f" a duration, pass {map_advice('duration', self._names['time'])}"
        )
        return day

    def _whole_time(self, row: Row) -> float | None:
        """Return the cell under Time if it has a date of its own. A bare number must agree with the row's date."""
        try:
            moment = self._checked(row.time("time"))
            if moment is None or not (row.text("time") or "").replace(".", "").isdecimal():
                return moment
            day = row.time(DAY_FIELD)
        except Refused:
            return None
        return moment if day is None or abs(moment - day) < 2 * DAY else None

    def _moment(self, row: Row, field: str) -> float | None:
        text = row.text(field)
        if text in ("0", "0.0"):
            self._zeros[field] += 1
            return None
        moment = self._checked(row.time(field))
        if text and len(text) < 6 and text.isdecimal() and plain_word(self._names[field]) == "time":
            self._assume(
                f"{self._column(field)} has numbers such as a spreadsheet gives to days, and they were read so. If"
                f" they are durations, pass {map_advice('duration', self._names[field])}"
            )
        return moment

    def _checked(self, moment: float | None) -> float | None:
        if moment is not None and not 0 <= moment <= self._now + DAY:
            when = "before 1970" if moment < 0 else f"in the future ({iso(min(moment, 2e11))})"
            raise Refused(f"its time is {when}; correct it, or check the order of day and month")
        return moment

    def _amount(self, field: str, value: float | None) -> float | None:
        """No session takes no time or no tokens, so a log writes 0 for what it did not measure."""
        if value is not None and not 0 <= value <= validation.MAX_METRIC:
            raise Refused(f"{field} {value:g} is out of range; correct it, or leave it empty")
        if value == 0:
            self._zeros[field] += 1
        return value or None

    def _assume(self, sentence: str) -> None:
        self._assumed[sentence] = None

    def _column(self, field: str) -> str:
        return shown(self._names[field] or field)

    def _drop(self, field: str) -> str:
        return map_advice("time" if field == DAY_FIELD else field, "")
