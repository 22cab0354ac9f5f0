"""Judges whether an imported row is the session that already has its id, or another that would overwrite it."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from selector.base.times import DAY, iso

# The id that an import makes for a row with none. It holds the row's arm, as the file spells it.
_DERIVED_ID = re.compile(r"(^|/)[0-9a-f]+-[0-9a-f]{16}-\d+$")
_ZONE_STEP = 900


class Account(NamedTuple):
    """What one side says of a session. `times` is empty if it gives none, and has several for a row that recurs."""

    grades: Mapping[str, float]
    times: Sequence[float]
    cost: float | None
    metrics: Mapping[str, float]


def doubt_of_imported(session_id: str, old: Account, new: Account, is_same_file: bool, is_changed: bool) -> str | None:
    """Say what speaks against the row being the imported session, or return None if it may be taken for it.

    A file may regrade its own sessions. Another file must show that it means them, by their times of day or their
    costs, since a second run of the same tasks looks just like a corrected copy.
    """
    pairs = [(then, now) for then in old.times for now in new.times]
    is_same_moment = any(then % DAY and now % DAY and _is_rounded(then, now, (1, 60)) for then, now in pairs)
    may_be_same_time = any(
        _is_rounded(then, now, (1, 60, DAY)) or (not is_changed and _differs_by_zone(then, now)) for then, now in pairs
    )
    if pairs and not may_be_same_time:
        return f"had another time, {iso(old.times[0])}"
    if not is_changed:
        return None
    is_regraded = sorted(old.grades.values()) != sorted(new.grades.values())
    if old.grades and new.grades and old.grades.keys().isdisjoint(new.grades):
        is_renamed = bool(_DERIVED_ID.search(session_id)) and not is_regraded
        return None if is_same_file and (is_same_moment or is_renamed) else "had another arm"
    if is_same_moment:
        return None
    figures = [(old.cost, new.cost), *((old.metrics.get(name), value) for name, value in new.metrics.items())]
    if any(None not in pair and pair[0] != pair[1] for pair in figures):
        return None if is_same_file and not is_regraded else "had another cost, duration or other figure"
    if is_same_file or old.grades == new.grades or (old.cost == new.cost and _is_distinctive(old.cost)):
        return None
    return "had another grade"


def doubt_of_live(arms: Collection[str], picked_at: float | None, new: Account) -> str | None:
    """Say what speaks against the row being a session that began here. `picked_at` is None if it was only observed."""
    if new.grades and new.grades.keys().isdisjoint(arms):
        return "had another arm"
    # A row may give only the date, in any zone, or the time at which the session ended.
    if new.grades and picked_at is not None and new.times and min(abs(t - picked_at) for t in new.times) > 2 * DAY:
        return f"had another time, {iso(picked_at)}"
    return None


def _is_rounded(first: float, second: float, units: Sequence[float]) -> bool:
    """Whether the times are equal, or one is the other without its smaller parts, as after saving a file again."""
    return any(abs(first - second) < unit and not (first % unit and second % unit) for unit in units) or first == second


def _differs_by_zone(first: float, second: float) -> bool:
    apart = abs(first - second)
    return apart < DAY - 60 and min(apart % _ZONE_STEP, -apart % _ZONE_STEP) < 60


def _is_distinctive(cost: float | None) -> bool:
    """Whether a cost has too many digits for two sessions to share it by chance, or as a flat price."""
    return cost is not None and float(f"{cost:.3g}") != cost
