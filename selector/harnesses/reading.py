"""The result of parsing a harness's output, in a form that is the same for every harness."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from selector.harnesses.failures import Failure, diagnose
from selector.harnesses.transcript import get_number
from selector.model.quotas import QuotaReport


class Tokens(NamedTuple):
    """Token counts that do not overlap. `fresh` is the input that was neither read from a cache nor written to one."""

    fresh: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0
    output: float = 0.0

    @classmethod
    def from_keys(cls, usage: object, *keys: str) -> "Tokens":
        """Read the counts from a harness's usage record, given its four keys in the order of this class's fields."""
        return cls(*(get_number(usage, key) or 0.0 for key in keys))

    def without_cached(self) -> "Tokens":
        """Subtract the cached tokens from `fresh`, for a harness whose input count includes them."""
        return self._replace(fresh=max(self.fresh - self.cache_read - self.cache_write, 0.0))


class Bill(NamedTuple):
    """The usage of one reply, or a running total.

    Attributes:
        usage: The tokens of each model. The key "" stands for the model that was launched.
        cost: The harness's own figure for all of those tokens, in dollars.
        estimated: Whether the harness estimated the tokens or the price.
        price_unknown: Whether the harness does not know the price of the model that answered.
        at: When the tokens were used, in epoch seconds, which decides their list price. None means just now.
    """

    usage: dict[str, Tokens]
    cost: float | None = None
    estimated: bool = False
    price_unknown: bool = False
    at: float | None = None

    @property
    def tokens(self) -> float:
        return sum(map(sum, self.usage.values()))


@dataclass
class Reading:
    """What has been parsed from a session's output so far.

    A preset's readers fill it in, by setting attributes and calling the `record_` methods. The runner sets
    `written_at`, `errors_came_last` and `wrong_format`.

    Attributes:
        written_at: When the transcript was last written, in epoch seconds. Reset times in errors are relative to it.
        last_event_at: The last timestamp that the harness itself put on an event, in epoch seconds.
        errors_came_last: Whether stderr was written to more recently than stdout.
        session: The harness's own id for the session.
        recognised: Whether the output is in this harness's format.
        wrong_format: Whether there is output, and none of it is in that format.
        worked: Whether a model answered.
        unfinished: Whether the output lacks the event with which this harness ends a session.
        failure: The latest error, unless the harness recovered from it.
        denied: The names of the tools that were denied permission.
        read_only: Whether the harness reported that it could not write files.
        edited: Whether a tool that edits files succeeded.
        bills: The reported usage, keyed by the reply or running total that it belongs to.
        answers: How much each model answered, in replies or tokens, excluding subagents.
        answers_include_helpers: Whether `answers` does include subagents and helper models, because the harness does
            not distinguish them.
        quotas: The latest report on each quota window, by the window's name.
        notes: Warnings to show to the user.
    """

    written_at: float
    last_event_at: float | None = None
    errors_came_last: bool = False
    session: str = ""
    recognised: bool = False
    wrong_format: bool = False
    worked: bool = False
    unfinished: bool = False
    failure: Failure | None = None
    denied: set[str] = field(default_factory=set)
    read_only: bool = False
    edited: bool = False
    bills: dict[Hashable, Bill] = field(default_factory=dict)
    answers: Counter[str] = field(default_factory=Counter)
    answers_include_helpers: bool = False
    quotas: dict[str, QuotaReport] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)

    @property
    def tokens(self) -> float | None:
        return sum(bill.tokens for bill in self.bills.values()) if self.bills else None

    def record_answer(self) -> None:
        """Record that a model answered. This clears any earlier failure, since the harness has recovered from it."""
        self.worked, self.failure = True, None

    def record_failure(self, text: str, status: float | None = None) -> None:
        """Classify an error by its message and HTTP status, and store it as the latest failure."""
        self.failure = diagnose(text, status, self.written_at)

    def record_bill(self, key: Hashable, bill: Bill) -> None:
        """Record the usage of a reply or a running total. A repeated key counts once, and its usage never decreases."""
        old = self.bills.get(key, bill)
        largest = bill if bill.tokens >= old.tokens else old
        costs = [each.cost for each in (old, bill) if each.cost is not None]
        if largest.tokens or costs:
            self.bills[key] = largest._replace(cost=max(costs, default=None))

    def record_quota(self, window: str, used: float | None, resets: float | None) -> None:
        """Record the fraction of a quota window that is used, and when it resets, in epoch seconds."""
        if used is not None and resets is not None and resets < 2e11:
            self.quotas[window] = QuotaReport(window, min(used, 1.0), resets)
