"""The protocol that every ledger implements. One test suite checks each implementation against it.

- Events are numbered from 1 without gaps, and never change once committed, short of `recover --from clock`.
- All writing happens inside `transaction()`, which admits one writer at a time. Inside it, reads see the latest
  committed events and its own appends. When it ends without an error its writes are durable; after any error
  they are either all there or all gone, and only a fresh read can tell which.
- A receipt is the stored reply to a request key.
- The snapshot is a cache of the state. It may be missing or old, and losing it loses nothing.
- Storage errors are raised as StorageFailed, or as Unreachable if a retry may succeed.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from selector.engine.transaction import History
from selector.model.events import Event
from selector.model.state import State


class StoredReply(NamedTuple):
    request: bytes  # a digest, for telling a retry from a reused key
    reply: bytes


class Ledger(History, Protocol):
    def transaction(self) -> AbstractContextManager[None]: ...

    def append(self, events: Sequence[Event]) -> None: ...

    def receipt(self, key: str) -> StoredReply | None: ...

    def add_receipt(self, key: str, receipt: StoredReply) -> None: ...

    def snapshot(self) -> State | None: ...

    def offer_snapshot(self, state: State) -> None:
        """Save the state if a snapshot is due. Called in every transaction that appends events."""
        ...

    def close(self) -> None: ...


class DurableLedger(Ledger, Protocol):
    def verify(self) -> None:
        """Raise LedgerDamaged for damage that can be found without replaying the events."""
        ...

    def receipts(self) -> Iterator[tuple[str, StoredReply]]:
        """Yield every receipt, ordered by the bytes of its key."""
        ...
