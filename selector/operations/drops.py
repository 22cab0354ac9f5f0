"""The drops that the policy has detected, as `status` and `plateau` show them."""

from selector.base.records import Record
from selector.base.times import iso
from selector.model.state import State


class ChangeView(Record):
    arm: str
    at: str
    before: float
    after: float
    recovered: str | None


def changes(state: State) -> list[ChangeView]:
    """Return the latest drop that was detected in each active arm, oldest first."""
    found = [(name, regime) for name in state.settings.arms if (regime := state.arms[name].regime)]
    return [
        ChangeView(
            name,
            iso(each.at),
            round(each.before, 4),
            round(each.after, 4),
            iso(each.recovered) if each.recovered else None,
        )
        for name, each in sorted(found, key=lambda item: item[1].at)
    ]
