"""Pure functions that parse one cell as a missing value, text, a number or a time.

A cell such as 1,234 or 01/02/2024 is ambiguous. The parsers then ask `column_shows` whether another cell in the column
can only be read by one convention, and refuse the cell unless that resolves it.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime
from enum import Enum, auto
from functools import lru_cache

from dateutil import parser as dateutil_parser

# Longer cells are refused unparsed, which also keeps the patterns below quick.
MAX_VALUE_CHARACTERS = 100


class Unreadable(ValueError):
    """The cell cannot be parsed. The message is shown after the cell's value, and gives the cause and the fix."""


class Convention(Enum):
    DECIMAL_POINT = auto()
    DECIMAL_COMMA = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()


ColumnShows = Callable[[Convention], bool]

_MISSING = frozenset(
    {"", "-", "--", "–", "—", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n"}
)
_PADDING = " \t\r\n\0\u200b\ufeff"

_CURRENCY = r"US\$|[$€£¥₹]|USD|EUR|GBP"
_DECORATED_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?:{_CURRENCY})? ?(?P<late_sign>[-+]?)(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?)"
    rf"(?:e(?P<exponent>[-+]?\d+))? ?(?:(?P<percent>%)|{_CURRENCY})?",
    re.IGNORECASE | re.ASCII,
)
_DIGITS = {
    Convention.DECIMAL_POINT: re.compile(r"(\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+)(?:\.(\d*))?"),
    Convention.DECIMAL_COMMA: re.compile(r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d*))?"),
}

_YEAR_LAST_DATE = re.compile(r"(?<![\d:./-])(\d\d?) ?([./-]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)(?!\d)")
_BARE_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
_COMPACT_DATE = re.compile(r"(?:19|20)\d{6}(?:\d{4}|\d{6})?")
_NAMES_MONTH_OR_YEAR_FIRST = re.compile(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|^\d{4}")
_ZONE_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[-+]\d)")
# Between these years, seconds, their fractions and spreadsheet days cannot be mistaken for one another.
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1990, 2100))
_SPREADSHEET_DAY_OF_EPOCH = 25569

_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_HOURS_OR_MINUTES = re.compile(r"\d+:[0-5]\d")
_MINUTES_AND_SECONDS = re.compile(r"(\d+):([0-5]\d\.\d+)")
_AMOUNT_OF_TIME = re.compile(
    r"(\d+(?:\.\d+)?) ?(ms|millis(?:econds?)?|d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)[ ,t]*"
)
_SECONDS_IN = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0}
_TIME_OF_DAY = re.compile(r"\d\d?(?::\d\d|\s?[ap]\.?m)", re.IGNORECASE)

DAY_OR_MONTH = "could have the day or the month first"
_NOT_A_NUMBER = "is not a number; write it like 0.75, or leave it empty"
_NOT_A_TIME = "is not a whole date; write it like 2024-01-31 or 2024-01-31T09:30:00Z"


def clean(cell: str) -> str | None:
    """Strip and Unicode-normalise a cell, or return None if it marks a missing value."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
    cell = cell.strip(_PADDING)
    return None if len(cell) <= 4 and cell.lower() in _MISSING else cell


def convention_of(text: str) -> Convention | None:
    """Return the convention that this cell proves its column uses, or None if it proves none."""
    if len(text) > MAX_VALUE_CHARACTERS:
        return None
    text = _to_ascii(text)
    readings = _number_readings(text) or _date_readings(text)
    return next(iter(readings)) if len(readings) == 1 else None


def parse_number(text: str, column_shows: ColumnShows, *, point_is_usual: bool = True) -> float:
    """Parse a finite number. Without `point_is_usual`, 1.234 is as ambiguous as 1,234."""
    # Only a point with three digits after it can separate thousands.
    if text[-4:-3] != "." or text[0] == "0":
        try:
            value = float(text)
        except ValueError:
            pass
        else:
            if "_" not in text:
                return finite(value)
    readings = _number_readings(_to_ascii(text)) if len(text) <= MAX_VALUE_CHARACTERS else {}
    if not readings:
        raise Unreadable(_NOT_A_NUMBER)
    if len(set(readings.values())) == 1:
        return finite(readings.popitem()[1])
    by_point, by_comma = readings[Convention.DECIMAL_POINT], readings[Convention.DECIMAL_COMMA]
    if "." in text and (
        column_shows(Convention.DECIMAL_POINT) or (point_is_usual and not column_shows(Convention.DECIMAL_COMMA))
    ):
        return finite(by_point)
    if shown := _column_convention(Convention.DECIMAL_POINT, Convention.DECIMAL_COMMA, column_shows):
        return finite(readings[shown])
    small, large = sorted((by_point, by_comma), key=abs)
    plainly = f"{small:g}0" if f"{small:g}"[-4:-3] == "." else f"{small:g}"  # three decimals would be ambiguous again
    raise Unreadable(
        f"could be {small:g} or {large:g}, and the rest of the column does not settle it; write {plainly} or {large:g}"
    )


def finite(value: float) -> float:
    if not math.isfinite(value):
        raise Unreadable("is not a finite number; correct it, or leave it empty")
    return value


def parse_time(text: str, column_shows: ColumnShows) -> float:
    """Parse a time into epoch seconds. A time without a zone is UTC."""
    if text[4:5] == "-":
        try:
            return _epoch_seconds(datetime.fromisoformat(text))
        except ValueError:
            pass
    if len(text) > MAX_VALUE_CHARACTERS:
        raise Unreadable(_NOT_A_TIME)
    text = _to_ascii(text)
    if _BARE_NUMBER.fullmatch(text) and not _COMPACT_DATE.fullmatch(text):
        return _time_from_count(float(text.replace(",", ".")))
    readings = _date_readings(text)
    if len(set(readings.values())) == 1:
        text = readings.popitem()[1]
    elif readings:
        shown = _column_convention(Convention.DAY_FIRST, Convention.MONTH_FIRST, column_shows)
        if shown is None:
            raise Unreadable(
                f"{DAY_OR_MONTH}, and the rest of the column does not settle it; write dates like 2024-01-31"
            )
        text = readings[shown]
    return _time_from_text(text)


def parse_seconds(text: str) -> float | None:
    """Parse a duration that names its units, or return None for any other text, such as a bare number.

    >>> [parse_seconds(text) for text in ("0:05:10", "5m 10s", "PT5M10S", "310000 ms", "310")]
    [310.0, 310.0, 310.0, 310.0, None]
    """
    if len(text) > MAX_VALUE_CHARACTERS or text.replace(".", "").isdecimal():
        return None
    text = _to_ascii(text).lower()
    if clock := _CLOCK.fullmatch(text):
        parts = (float((part or "0").replace(",", ".")) for part in clock.groups())
        return sum(part * unit for part, unit in zip(parts, _SECONDS_IN.values(), strict=True))
    if short := _MINUTES_AND_SECONDS.fullmatch(text):
        return 60 * float(short[1]) + float(short[2])
    if _HOURS_OR_MINUTES.fullmatch(text):
        raise Unreadable(f"could be hours and minutes, or minutes and seconds; write {text}:00 or 0:{text:0>5}")
    text = text.removeprefix("pt") if not re.match(r"p\d+d", text) else text[1:]
    if not text or _AMOUNT_OF_TIME.sub("", text):
        return None
    return sum(
        float(amount) / 1000 if unit.startswith(("ms", "mil")) else float(amount) * _SECONDS_IN[unit[0]]
        for amount, unit in _AMOUNT_OF_TIME.findall(text)
    )


def parse_time_of_day(text: str) -> float | None:
    """Return the seconds from midnight UTC to a time such as 09:30 or 9:30 pm, or None if the text is no such time."""
    if len(text) > MAX_VALUE_CHARACTERS or not _TIME_OF_DAY.match(text := _to_ascii(text)):
        return None
    try:
        return _time_from_text(f"2000-01-02 {text}") - _time_from_text("2000-01-02")
    except Unreadable:
        return None


def _to_ascii(text: str) -> str:
    """Convert full-width digits, thin spaces and typographic signs to ASCII."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")


def _column_convention(first: Convention, second: Convention, column_shows: ColumnShows) -> Convention | None:
    shown = [convention for convention in (first, second) if column_shows(convention)]
    return shown[0] if len(shown) == 1 else None


def _number_readings(text: str) -> dict[Convention, float]:
    """Return the number's value under each convention that can parse it."""
    match = _DECORATED_NUMBER.fullmatch(text)
    if not match or (match["sign"] and match["late_sign"]):
        return {}
    # Moving the exponent, unlike dividing by 100, makes 7.2% the very same float as 0.072.
    exponent = int(match["exponent"] or 0) - (2 if match["percent"] else 0)
    readings = {}
    for convention, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(match["digits"]):
            whole = re.sub(r"\D", "", digits[1])
            readings[convention] = float(f"{match['sign']}{match['late_sign']}{whole}.{digits[2] or 0}e{exponent}")
    # Nobody groups thousands in exponent notation.
    if match["exponent"] and len(set(readings.values())) == 2:
        del readings[max(readings, key=lambda convention: abs(readings[convention]))]
    return readings


def _date_readings(text: str) -> dict[Convention, str]:
    """Rewrite a date like 01/02/2024 with the year first, under each convention that gives a valid month."""
    match = _YEAR_LAST_DATE.search(text)
    # 24-01-31 is as likely to have its year first.
    if not match or (match[2] == "-" and len(match[4]) == 2):
        return {}
    first, second = int(match[1]), int(match[3])
    year = match[4] if len(match[4]) == 4 else datetime.strptime(match[4], "%y").year
    orders = {Convention.DAY_FIRST: (second, first), Convention.MONTH_FIRST: (first, second)}
    return {
        convention: f"{year}-{month:02}-{day:02} {text[: match.start()]}{text[match.end() :]}".rstrip()
        for convention, (month, day) in orders.items()
        if month <= 12
    }


def _time_from_count(count: float) -> float:
    as_spreadsheet_days = round((count - _SPREADSHEET_DAY_OF_EPOCH) * 86400, 3)
    for seconds in (count, count / 1e3, count / 1e6, count / 1e9, as_spreadsheet_days):
        if _EARLIEST <= seconds < _LATEST:
            return seconds
    raise Unreadable("is not an epoch time between 1990 and 2100; write it like 2024-01-31T09:30:00Z")


@lru_cache(maxsize=4096)
def _time_from_text(text: str) -> float:
    # Given "01 02 2024", dateutil would pick an order of its own.
    if not _NAMES_MONTH_OR_YEAR_FIRST.search(text):
        raise Unreadable(_NOT_A_TIME)
    # dateutil reads GMT+2 the POSIX way, as two hours behind; people and JavaScript mean ahead.
    text = _ZONE_BEFORE_OFFSET.sub("", text)
    try:
        moment = dateutil_parser.parse(text, default=datetime(1, 1, 1), tzinfos=_zone_offset)
        # dateutil takes the parts that a date lacks from the default, so a second default exposes them.
        if 1 in (moment.year, moment.month, moment.day) and moment != dateutil_parser.parse(
            text, default=datetime(4, 3, 2), tzinfos=_zone_offset
        ):
            raise Unreadable(_NOT_A_TIME)
        return _epoch_seconds(moment)
    except Unreadable:
        raise
    except (ValueError, ArithmeticError):
        raise Unreadable(_NOT_A_TIME) from None


def _zone_offset(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise Unreadable(f"names the time zone {name}, and such names are not unique; give an offset like +02:00")
    return offset or 0


def _epoch_seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
