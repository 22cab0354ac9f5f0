"""The [pools] table of selector.toml. A pool is a group of arms that share one subscription's quota."""

from datetime import UTC, datetime

from msgspec import Struct

from selector.base import validation
from selector.base.errors import Refused
from selector.base.names import split_arm
from selector.base.times import parse_duration, parse_moment
from selector.config.fields import BadSetting, as_table, at, duration, fields_of

TOKENS = "tokens"  # the metric that an allowance of tokens counts
MAX_POOLS = 100
MONTH = "month"


class Pool(Struct, frozen=True):
    """Arms that share a quota. `members` lists arms and whole harnesses.

    The allowance renews at `resets`, and once every `period` from then. Sessions in a `prepaid` pool cost nothing
    extra.
    """

    members: list[str] = []
    sessions: int | None = None
    tokens: float | None = None
    period: str = "1d"
    resets: str = "2024-01-01"  # a Monday, and the first of a month
    prepaid: bool = False

    @property
    def has_allowance(self) -> bool:
        return self.sessions is not None or self.tokens is not None

    def holds(self, arm: str) -> bool:
        return arm in self.members or split_arm(arm)[0] in self.members

    def window(self, moment: float) -> tuple[float, float]:
        """Return the start and end of the period that contains `moment`."""
        anchor = parse_moment(self.resets, 0.0)
        if self.period == MONTH:
            return _month_around(moment, anchor)
        length = parse_duration(self.period)
        start = anchor + (moment - anchor) // length * length
        return start, start + length


def _month_around(moment: float, anchor: float) -> tuple[float, float]:
    """Return the monthly period that contains `moment`. In a month without the anchor's day, it starts on the last."""
    from dateutil.relativedelta import relativedelta

    now, first = (datetime.fromtimestamp(each, UTC) for each in (moment, anchor))
    months = 12 * (now.year - first.year) + now.month - first.month
    months -= first + relativedelta(months=months) > now
    return (first + relativedelta(months=months)).timestamp(), (first + relativedelta(months=months + 1)).timestamp()


def read_pools(written: object) -> dict[str, Pool]:
    table = as_table(("pools",), written)
    if len(table) > MAX_POOLS:
        raise BadSetting(("pools",), f"has {len(table):,} pools, and the limit is {MAX_POOLS}; merge some")
    return {name: _read_pool(name, entry) for name, entry in table.items()}


def _read_pool(name: str, entry: object) -> Pool:
    fields = as_table(("pools", name), {"members": entry} if isinstance(entry, list) else entry, Pool)
    if hasattr(fields.get("resets"), "isoformat"):
        raise BadSetting(("pools", name, "resets"), f'goes in quotes: "{fields["resets"].isoformat()}"')
    pool = Pool(**fields_of(("pools", name), fields, Pool))
    with at("pools", name):
        validation.check_text("the pool's name", name)
        if not pool.members:
            raise Refused('has no members; list its arms or harnesses, as in members = ["claude-code"]')
        if not pool.has_allowance and fields.keys() & {"period", "resets"}:
            raise Refused("has a period but no allowance; give it sessions or tokens")
    for key in ("sessions", "tokens"):
        if not 0 <= (getattr(pool, key) or 0) <= validation.MAX_METRIC:
            raise BadSetting(("pools", name, key), f"{getattr(pool, key)} is out of range; give a count, or remove it")
    if pool.period != MONTH:
        if "mo" in pool.period.lower():
            raise BadSetting(("pools", name, "period"), f'for the calendar month, write "{MONTH}"')
        duration(("pools", name, "period"), pool.period)
    with at("pools", name, "resets"):
        if parse_moment(pool.resets, 0.0) != parse_moment(pool.resets, 1.0):
            raise Refused('is a duration; give any one time at which the allowance starts again: "2026-04-20T09:00Z"')
    return pool
