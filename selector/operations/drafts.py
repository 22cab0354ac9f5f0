"""Splits a change that reads the whole ledger in two, so that other calls wait only for the second part.

A draft is worked out away from the writer, from the ledger as it stood at one event. The handler then brings it up to
date with the events since, inside its transaction. A draft only saves work: without one that still holds, the handler
does it all, with the same result.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import TypeVar

import msgspec

from selector.engine.transaction import History, Transaction
from selector.model.events import Event, Retimed
from selector.operations.messages import Reply, Request

T = TypeVar("T")


class Draft(Reply):
    """The `work` done up to the event with this number and time, in this ledger. It is never sent to a client."""

    ledger: str = ""
    seq: int = 0
    at: float = 0.0
    work: bytes = b""


class _HistoryUpTo:
    """A history without the events that were committed after a given one."""

    def __init__(self, history: History, seq: int) -> None:
        self._history, self._seq = history, seq

    def session(self, session_id: str) -> Sequence[Event]:
        return [event for event in self._history.session(session_id) if event.seq <= self._seq]

    def sessions(self, session_ids: Sequence[str], after: int) -> Sequence[Event]:
        return [event for event in self._history.sessions(session_ids, after) if event.seq <= self._seq]

    def events(self, after: int = 0) -> Iterator[Event]:
        return takewhile(lambda event: event.seq <= self._seq, self._history.events(after))

    def latest(self, before: int | None = None, types: tuple[type[Event], ...] = ()) -> Iterator[Event]:
        return self._history.latest(self._seq + 1 if before is None else min(before, self._seq + 1), types)


def trial(tx: Transaction) -> Transaction:
    """Return a dry run whose history ends where its state does, however the ledger grows meanwhile."""
    copy = tx.dry_run()
    copy.history = _HistoryUpTo(tx.history, tx.state.seq)
    return copy


def draft_of(tx: Transaction, work: object) -> Draft:
    seq = tx.state.seq
    return Draft(tx.state.ledger, seq, _time_of(tx, seq), msgspec.msgpack.encode(work))


def attach(request: Request, draft: Reply) -> None:
    """Send a draft along to the handler. It is no field of the request, so no client can supply one."""
    vars(request)["draft"] = draft


def drafted(tx: Transaction, request: Request, kind: type[T]) -> tuple[T, int] | None:
    """Return the work in the request's draft and the last event that it covers, unless those events have changed."""
    draft: Draft | None = vars(request).get("draft")
    if draft is None or draft.ledger != tx.state.ledger or draft.seq > tx.state.seq:
        return None
    retimed = next(tx.history.latest(types=(Retimed,)), None)
    if _time_of(tx, draft.seq) != draft.at or (retimed and retimed.seq > draft.seq):
        return None
    return msgspec.msgpack.decode(draft.work, type=kind), draft.seq


def _time_of(tx: Transaction, seq: int) -> float:
    return next(tx.history.latest(before=seq + 1)).at
