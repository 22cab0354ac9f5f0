"""What a harness's output says of its session, in terms that are the same for every harness."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from selector.harnesses.failures import Failure, diagnose
from selector.harnesses.transcript import amount
from selector.model.quotas import QuotaReport


class Tokens(NamedTuple):
    """No token is in two of these: `fresh` is the input that was neither read from a cache nor written to one."""

    fresh: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0
    output: float = 0.0

    @classmethod
    def under(cls, usage: object, *keys: str) -> "Tokens":
        """From a harness's own record, given its four keys in the order of the fields here."""
        return cls(*(amount(usage, key) or 0.0 for key in keys))

    def without_cached(self) -> "Tokens":
        """For a harness whose count of input includes the cached tokens."""
        return self._replace(fresh=max(self.fresh - self.cache_read - self.cache_write, 0.0))


class Bill(NamedTuple):
    """The tokens of each model, and the harness's own figure for them all. The model "" is the one launched."""

    usage: dict[str, Tokens]
    cost: float | None = None
    estimated: bool = False  # the harness has guessed the tokens or the price
    priced_blind: bool = False  # it says that it does not know the model's price

    @property
    def tokens(self) -> float:
        return sum(map(sum, self.usage.values()))


@dataclass
class Reading:
    """What a transcript says so far. `written` is when it ended, which a time of day in it is counted from."""

    written: float
    dated: float | None = None  # the last time that the harness itself put on an event
    errors_came_last: bool = False  # stderr was written to after stdout was
    session: str = ""  # the harness's own id for it
    recognised: bool = False  # it is in this harness's format
    unread: bool = False  # there is output, and none of it is in that format
    worked: bool = False  # a model answered
    unfinished: bool = False  # it lacks the event with which this harness ends a session
    failure: Failure | None = None
    denied: set[str] = field(default_factory=set)  # the tools that were refused
    read_only: bool = False  # the harness says that it could not write
    edited: bool = False  # a tool that edits files succeeded
    bills: dict[Hashable, Bill] = field(default_factory=dict)
    answers: Counter[str] = field(default_factory=Counter)  # how much each model answered, subagents aside
    answers_include_helpers: bool = False  # the harness does not tell subagents and helpers apart
    quotas: dict[str, QuotaReport] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)

    @property
    def tokens(self) -> float | None:
        return sum(bill.tokens for bill in self.bills.values()) if self.bills else None

    def answered(self) -> None:
        """A failure that the harness got over is no ending."""
        self.worked, self.failure = True, None

    def failed(self, text: str, status: float | None = None) -> None:
        self.failure = diagnose(text, status, self.written)

    def bill(self, key: Hashable, bill: Bill) -> None:
        """Count a reply or a running total once, however often it is repeated, and never lower it."""
        old = self.bills.get(key, bill)
        largest = bill if bill.tokens >= old.tokens else old
        costs = [each.cost for each in (old, bill) if each.cost is not None]
        if largest.tokens or costs:
            self.bills[key] = largest._replace(cost=max(costs, default=None))

    def quota(self, window: str, used: float | None, resets: float | None) -> None:
        if used is not None and resets is not None and resets < 2e11:
            self.quotas[window] = QuotaReport(window, min(used, 1.0), resets)
