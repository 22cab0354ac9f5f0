"""What restrains a bandit, besides its evidence. bandit.json holds it, so that it outlasts a ledger that is lost."""

from datetime import date

from msgspec import Struct

from selector.model.findings import Silence
from selector.model.measures import Measure
from selector.model.quotas import Quota, Usage
from selector.model.rests import Breaker, Rest


class DaySpend(Struct, frozen=True, omit_defaults=True):
    day: date  # in UTC
    spent: float = 0.0
    spent_by: dict[str, float] = {}
    unpriced: dict[str, float] = {}


class Standing(Struct, frozen=True, omit_defaults=True):
    """The fields are those of `State`, with `spending` for its `days`."""

    spending: list[DaySpend] = []
    rests: dict[str, Rest] = {}
    breakers: dict[str, Breaker] = {}
    usage: dict[str, Usage] = {}
    quotas: dict[str, dict[str, Quota]] = {}
    silences: list[Silence] = []
    orders: dict[str, int] = {}
    logged: dict[str, Measure] = {}
    imports: list[str] = []
    context_keys: list[str] = []
