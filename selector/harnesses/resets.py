"""Parses the time at which a rate limit resets from an error message."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

_CUE = r"(?:again|retry|resets?|resume|renews?|refresh(?:es)?|regain access|back|available|wait|until|delay)"
_UNITS = {"ms": 0.001, "milli": 0.001, "mo": 30 * 86400, "w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
_UNIT = r"(?:milliseconds?|months?|weeks?|days?|hours?|hrs?|minutes?|mins?|seconds?|secs?|ms|[wdhms])(?![a-z])"
_AMOUNT = re.compile(rf"(\d{{1,9}}(?:\.\d{{1,12}})? ?|an? |one )({_UNIT})", re.IGNORECASE)
_WAIT = re.compile(
    rf"{_CUE}\W{{0,6}}(?:(?:in|after|for|about|approximately)\W{{1,3}}){{0,2}}((?:{_AMOUNT.pattern},? ?(?:and )?)+)",
    re.IGNORECASE,
)
_SECONDS = re.compile(r"(?:resets?_in_seconds|retry[-_]after)\W{1,6}(\d{1,8})\b(?!\W?[:a-z-])", re.IGNORECASE)
_EPOCH = re.compile(r"(?:resets?_?(?:at)?\W{1,6}|reached\|)(\d{10})(?:\d{3})?\b", re.IGNORECASE)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
_ORDINAL = r"\d\d?(?:st|nd|rd|th)?"
_DATE = rf"\d{{4}}-\d\d-\d\d|(?:{_MONTH} {_ORDINAL}|{_ORDINAL} {_MONTH})(?:,? \d{{4}})?"
_DATE_TIME = re.compile(
    rf"{_CUE}:? (?:(?:at|on|after) )?(?:(?P<tomorrow>tomorrow)|(?P<weekday>{_WEEKDAY}))?"
    rf"[, ]*(?P<date>{_DATE})?(?:,? ?at |[T, ]*)"
    r"(?P<time>midnight|noon|\d\d?(?::\d\d){0,2} ?[ap]m\b|\d\d?(?::\d\d){1,2}(?:\.\d+)?)?"
    r" ?\(?(?P<zone>(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|[a-z]+(?:/[\w+-]+)+|(?-i:Z|UTC|[A-Z]{1,4}T)\b)?",
    re.IGNORECASE,
)
_ZONES = {"P": "America/Los_Angeles", "M": "America/Denver", "C": "America/Chicago", "E": "America/New_York"}
_ZONES["CE"] = "Europe/Berlin"


def reset_time(text: str, now: float) -> float | None:
    """Return the reset time that the message gives, in epoch seconds, or None if it gives none.

    A time without a zone is local, and a time without a date means its next occurrence.

    >>> reset_time("Try again in 3 days, 1 hour and 2 minutes.", 0), reset_time("resets 3pm (UTC)", 0)
    (262920.0, 54000.0)
    """
    if found := _EPOCH.search(text):
        return float(found[1])
    if found := _WAIT.search(text):
        return now + sum(_seconds(count, unit) for count, unit in _AMOUNT.findall(found[1]))
    if found := _SECONDS.search(text):
        return now + float(found[1])
    for found in _DATE_TIME.finditer(text):
        if any(found[part] for part in ("date", "time", "weekday", "tomorrow")):
            with suppress(ValueError, OverflowError, LookupError, OSError):
                return _timestamp(found, now)
    return None


def _seconds(count: str, unit: str) -> float:
    length = next(length for start, length in _UNITS.items() if unit.lower().startswith(start))
    return length * (float(count) if count[0].isdigit() else 1.0)


def _timestamp(found: re.Match[str], now: float) -> float:
    from dateutil.parser import parse

    today = datetime.fromtimestamp(now, _zone(found["zone"]))
    clock = {"midnight": "0:00", "noon": "12:00"}.get((found["time"] or "").lower(), found["time"])
    words = " ".join(filter(None, (found["date"] or (found["weekday"] or "")[:3], clock)))
    moment = parse(words or "0:00", default=today.replace(hour=0, minute=0, second=0, microsecond=0))
    if found["tomorrow"]:
        moment += timedelta(days=1)
    elif moment < today - timedelta(hours=1) and not found["date"]:
        moment += timedelta(days=7 if found["weekday"] else 1)
    elif moment < today - timedelta(days=30) and not re.search(r"\d{4}", found["date"]):
        moment = moment.replace(year=moment.year + 1)
    # Harnesses truncate a time such as 3:05 PM to the minute, so the limit may last up to a minute longer.
    return moment.timestamp() + 60 * bool(re.fullmatch(r"\d+:\d\d ?[ap]m", found["time"] or "", re.IGNORECASE))


def _zone(name: str | None) -> tzinfo | None:
    if not name:
        return None
    if offset := re.search(r"^[A-Z]*([+-])(\d\d?):?(\d\d)?$", name):
        return datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo
    if name in ("Z", "UTC", "GMT"):
        return UTC
    return ZoneInfo(name if "/" in name else _ZONES[re.sub("[SD]?T$", "", name)])  # others, such as IST, are ambiguous
