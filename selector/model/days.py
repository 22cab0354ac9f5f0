"""Spending and pick counts for each UTC day, kept for as long as budgets need them."""

from msgspec import Struct, field

from selector.base.times import DAY

_DAYS_KEPT = 40


class Day(Struct, array_like=True):
    spent: float = 0.0
    unpriced: dict[str, float] = {}  # sessions that ran and reported no cost, by arm
    picks: list[int] = field(default_factory=lambda: [0] * 24)  # by the hour
    spent_by: dict[str, float] = {}  # by arm


def day_of(days: dict[int, Day], moment: float, now: float) -> Day:
    """Return the record of the day that contains `moment`. A day too old to matter gets a throwaway record."""
    if (number := int(moment // DAY)) in days:
        return days[number]
    oldest = now // DAY - _DAYS_KEPT
    if number < oldest:
        return Day()
    for old in [old for old in days if old < oldest]:
        del days[old]
    return days.setdefault(number, Day())
