"""Parses and formats durations and timestamps. Internally, both are numbers of seconds."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from selector.base.errors import Refused
from selector.base.validation import quoted

DAY = 86_400.0
_UNITS = {"w": 7 * DAY, "d": DAY, "h": 3600.0, "m": 60.0, "s": 1.0}
_PART = r"(\d{1,9}(?:\.\d{1,9})?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?"
_DURATION = re.compile(f"(?:{_PART}){{1,5}}", re.IGNORECASE | re.ASCII)
_LONGEST = 36_500 * DAY
_LAST_SECOND = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()


@lru_cache(maxsize=64)
def parse_duration(text: str) -> float:
    """Return the duration in seconds.

    >>> parse_duration("1h30m")
    5400.0
    """
    if _DURATION.fullmatch(text.strip()):
        parts = re.findall(_PART, text, re.IGNORECASE)
        if any(unit == "M" for _, unit in parts):
            raise Refused(f"{quoted(text)} could mean months or minutes; write days, as in 90d, or minutes, as in 3min")
        seconds = sum(float(amount) * _UNITS[unit[0].lower()] for amount, unit in parts)
        if 0 < seconds <= _LONGEST:
            return float(seconds)
    raise Refused(f"{quoted(text)} is not a duration of up to 100 years; write one such as 90s, 45m, 12h, 30d or 2w")


def parse_moment(text: str, now: float) -> float:
    """Return epoch seconds for an ISO 8601 time (UTC by default), or for a duration meaning that long ago."""
    if _DURATION.fullmatch(text.strip()):
        return now - parse_duration(text)
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise Refused(
            f"{quoted(text)} is not a time; write one such as 2026-04-20 or 2026-04-20T08:00+02:00,"
            " or a duration such as 3d"
        ) from None


def parse_deadline(text: str, now: float) -> float:
    """Return epoch seconds for an ISO 8601 time, or for a duration meaning that long from now."""
    if _DURATION.fullmatch(text.strip()):
        return now + parse_duration(text)
    return min(parse_moment(text, now), _LAST_SECOND)


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
