"""Adds up the replies of one conversation, and of its subagents, into a `LocalSession`."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from selector.base.model_names import EFFORTS
from selector.config.prices import Price
from selector.harnesses.costs import Pricer
from selector.harnesses.local_logs import LocalSession
from selector.harnesses.logs.records import RecordReader
from selector.harnesses.reading import Bill, Tokens
from selector.model.prices import list_price

_HOUR_CACHE_RATE = 2  # Anthropic's price for a cache write that lasts an hour, as a multiple of its price for input


class LoggedReply(NamedTuple):
    """One call of a model.

    Attributes:
        at: When it was made, in epoch seconds.
        model: The model that was asked for, as the harness's command line takes it.
        effort: Its reasoning effort, in the harness's words.
        tokens: What it used.
        is_main: False if a subagent or a helper made it.
        served: The model that answered, if the log names it apart.
        cost: The harness's own figure, in dollars.
        hour_writes: How many of the tokens written to the cache stay there for an hour.
        may_be_copy: Whether a fork could have copied it from another conversation's log, and left no mark.
    """

    at: float
    model: str
    effort: str | None
    tokens: Tokens
    is_main: bool
    served: str = ""
    cost: float | None = None
    hour_writes: float = 0.0
    may_be_copy: bool = False


@dataclass
class Conversation:
    """What has been read of one session. `replies` has each reply under its id in the log."""

    id: str
    folder: str = ""
    began: float = inf
    ended: float = 0.0
    replies: dict[Hashable, LoggedReply] = field(default_factory=dict)

    def note_time(self, when: float) -> None:
        if when < self.began:
            self.began = when
        if when > self.ended:
            self.ended = when

    def add(self, key: Hashable, reply: LoggedReply) -> None:
        """Add a reply. One that is logged several times counts once, with its first time and its largest usage."""
        if (earlier := self.replies.get(key)) is None:
            self.replies[key] = reply
        elif sum(reply.tokens) > sum(earlier.tokens):
            self.replies[key] = reply._replace(at=earlier.at, is_main=earlier.is_main)

    def start_after(self, copied_at: float) -> None:
        """Move a fork's start to its own first reply, if it is that of the history that the fork copied."""
        if self.began <= copied_at:
            self.began = min((reply.at for reply in self.replies.values()), default=self.began)

    def session(self, reader: RecordReader, efforts: tuple[str, ...] = EFFORTS) -> LocalSession | None:
        """Return the session, or count it as unanswered if no model answered in its main conversation."""
        replies = list(self.replies.values())
        main = [reply for reply in replies if reply.is_main and reply.model]
        if not main:
            reader.scan.unanswered[reader.harness] += 1
            if tokens := sum(sum(reply.tokens) for reply in replies):
                reader.scan.warnings.append(
                    f"{reader.harness}: {tokens:,.0f} tokens of session {self.id} were left out,"
                    " as no log names the model of its main conversation"
                )
            return None
        model = Counter(reply.model for reply in main).most_common(1)[0][0]
        effort = Counter(reply.effort for reply in main if reply.model == model).most_common(1)[0][0] or ""
        effort = effort if effort in efforts else ""
        times = [reply.at for reply in replies]
        began, ended = min(self.began, *times), max(self.ended, *times)
        return LocalSession(reader.harness, self.id, model, effort, began, ended, self.folder, _bills(replies, model))


def _bills(replies: list[LoggedReply], main_model: str) -> list[Bill]:
    """Return a bill for each model. The replies that the harness did not price go on one for each list price."""
    groups: dict[tuple[str, bool, Price | None], list[LoggedReply]] = {}
    for reply in replies:
        if any(reply.tokens) or reply.cost:
            model = reply.served or reply.model or main_model
            price = None if reply.cost else list_price(model, reply.at)
            groups.setdefault((model, bool(reply.cost), price), []).append(reply)
    return [_bill(model, group) for (model, *_), group in groups.items()]


def _bill(model: str, replies: list[LoggedReply]) -> Bill:
    tokens = Tokens(*map(sum, zip(*(reply.tokens for reply in replies), strict=True)))
    bill = Bill({model: tokens}, sum(reply.cost or 0.0 for reply in replies) or None, at=replies[0].at)
    hour_writes = min(sum(reply.hour_writes for reply in replies), tokens.cache_write)
    if bill.cost or not hour_writes or not list_price(model):
        return bill
    # `Tokens` has one kind of cache write, so the dearer kind is priced here, as so much input.
    alike = tokens._replace(
        fresh=tokens.fresh + _HOUR_CACHE_RATE * hour_writes, cache_write=tokens.cache_write - hour_writes
    )
    return bill._replace(cost=Pricer({}, ()).cost([Bill({model: alike}, at=bill.at)]).dollars, estimated=True)
