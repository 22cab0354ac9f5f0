"""An in-memory ledger, for tests and simulations."""

from collections.abc import Iterator, Sequence
from itertools import islice

from selector.model.events import INDEXED, Event, index_key
from selector.model.state import State
from selector.store.ledger import StoredReply


class MemoryLedger:
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._sessions: dict[str, list[Event]] = {}
        self._others: list[Event] = []  # the events that belong to no session or task
        self._receipts: dict[str, StoredReply] = {}
        self._begun = 0, 0  # the numbers of events and receipts when the transaction began

    def transaction(self) -> "MemoryLedger":
        return self

    def __enter__(self) -> None:
        self._begun = len(self._events), len(self._receipts)

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            events, receipts = self._begun
            while len(self._events) > events:
                if session_id := index_key(self._events.pop()):
                    self._sessions[session_id].pop()
                else:
                    self._others.pop()
            while len(self._receipts) > receipts:
                self._receipts.popitem()

    def append(self, events: Sequence[Event]) -> None:
        for event in events:
            self._events.append(event)
            if session_id := index_key(event):
                self._sessions.setdefault(session_id, []).append(event)
            else:
                self._others.append(event)

    def session(self, session_id: str) -> Sequence[Event]:
        return self._sessions.get(session_id, [])

    def sessions(self, session_ids: Sequence[str], after: int) -> Sequence[Event]:
        events = (event for each in session_ids for event in self.session(each) if event.seq > after)
        return sorted(events, key=lambda event: event.seq)

    def events(self, after: int = 0) -> Iterator[Event]:
        return iter(self._events[after:])

    def latest(self, before: int | None = None, types: tuple[type[Event], ...] = ()) -> Iterator[Event]:
        end = len(self._events) if before is None else min(before - 1, len(self._events))
        if types and not any(issubclass(kind, INDEXED) for kind in types):
            return (event for event in reversed(self._others) if event.seq <= end and isinstance(event, types))
        events = islice(reversed(self._events), len(self._events) - max(end, 0), None)
        return (event for event in events if not types or isinstance(event, types))

    def receipt(self, key: str) -> StoredReply | None:
        return self._receipts.get(key)

    def add_receipt(self, key: str, receipt: StoredReply) -> None:
        self._receipts[key] = receipt

    def snapshot(self) -> State | None:
        return None

    def offer_snapshot(self, state: State) -> None:
        pass

    def close(self) -> None:
        pass
