"""The only write path: begin a transaction, apply new events, handle each waiting request, commit and reply."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from random import Random

import msgspec

from selector.base.errors import Conflict, SelectorError
from selector.engine.apply.dispatch import apply
from selector.engine.drift import refit_and_detect_drift
from selector.engine.transaction import Transaction
from selector.model.events import Event, Retimed
from selector.model.state import State
from selector.operations.endings import as_of_now, expire
from selector.operations.messages import Change, Reply, Request
from selector.operations.select import Select
from selector.operations.table import OPERATION_OF, only_reads
from selector.policies.base import SelectionPolicy
from selector.store.ledger import Ledger, StoredReply
from selector.store.snapshots import SNAPSHOT_EVERY

Clock = Callable[[], float]
Listener = Callable[[Sequence[Event]], None]
Result = Reply | SelectorError


class Bandit:
    """A ledger and the state computed from its events. Not thread-safe."""

    def __init__(
        self, ledger: Ledger, rng: Random | None = None, clock: Clock | None = None, listener: Listener | None = None
    ) -> None:
        self.ledger, self._rng, self._clock, self._listener = ledger, rng or Random(), clock or time.time, listener
        self._state: State | None = None
        self._policies: dict[str, SelectionPolicy] = {}
        self._appended = 0
        self._lacks_snapshot = False

    def view(self) -> Transaction:
        """Return a transaction for reading, with every committed event applied."""
        if (cached := self._state) is None:
            self._policies.clear()
        state, self._state = cached or self.ledger.snapshot() or State(), None
        self._lacks_snapshot |= not state.seq
        for event in self.ledger.events(after=state.seq):
            if cached and type(event) is Retimed:
                return self.view()
            apply(state, event)
        self._state = state
        return Transaction(state, self.ledger, max(self._clock(), state.at), self._rng, self._policies)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Yield a transaction whose events are durable once the block ends."""
        try:
            with self.ledger.transaction():
                tx, self._appended = self.view(), 0
                yield tx
                _refit(tx)
                self._append(tx)
                if tx.events:
                    self.ledger.offer_snapshot(tx.state)
        except BaseException:
            self._state = None  # it may have events that the ledger lacks, or the commit may have succeeded
            raise
        if tx.events and self._listener:
            self._listener(tx.events)
        if self._lacks_snapshot:
            self._lacks_snapshot = False
            self._keep_replay(tx)

    def _keep_replay(self, tx: Transaction) -> None:
        """Save a state that took a whole replay, as after an upgrade, or every read would repeat it until a write."""
        if not tx.events and tx.state.seq >= SNAPSHOT_EVERY:
            with suppress(SelectorError), self.ledger.transaction():  # a read still works on a full disk
                self.ledger.offer_snapshot(tx.state)

    def run(self, requests: Sequence[Request]) -> list[Result]:
        with self.transaction() as tx:
            return self.handle(tx, requests)

    def handle(self, tx: Transaction, requests: Sequence[Request]) -> list[Result]:
        """Handle the requests in order. A refused request gets its error as its result, and the others proceed."""
        if requests and all(map(only_reads, requests)):
            self._append(tx)
            tx = as_of_now(tx)
        else:
            expire(tx)
            _refit(tx)
        results: list[Result] = []
        for request in requests:
            self._append(tx)  # so that this request finds the sessions of those before it
            try:
                results.append(self._answer(tx, request))
                if len(tx.events) > self._appended and not isinstance(request, Select):
                    refit_and_detect_drift(tx, self._appended)
            except SelectorError as error:
                if len(tx.events) > self._appended:
                    raise
                results.append(error)
        return results

    def _append(self, tx: Transaction) -> None:
        if len(tx.events) > self._appended:
            self.ledger.append(tx.events[self._appended :])
            self._appended = len(tx.events)

    def _answer(self, tx: Transaction, request: Request) -> Reply:
        operation = OPERATION_OF[type(request)]
        assert operation.handler
        # A pick needs no stored reply: its id is derived from the key, and its event contains the whole reply.
        if not isinstance(request, Change) or request.key is None or isinstance(request, Select):
            return operation.handler(tx, request)
        digest = blake2b(msgspec.json.encode([operation.name, request], order="sorted"), digest_size=12).digest()
        if stored := self.ledger.receipt(request.key):
            if stored.request != digest:
                raise Conflict(f"the request key {request.key!r} was used for another request; use a new one for each")
            return msgspec.json.decode(stored.reply, type=operation.reply)
        reply = operation.handler(tx, request)
        if len(tx.events) > self._appended:
            self.ledger.add_receipt(request.key, StoredReply(digest, msgspec.json.encode(reply)))
        return reply


@contextmanager
def at_ledger_time(tx: Transaction) -> Iterator[None]:
    """Give the events of this block the time of the ledger's last, so that a wrong clock leaves no mark."""
    now, tx.now = tx.now, tx.state.at or tx.now
    try:
        yield
        _refit(tx)
    finally:
        tx.now = now


def _refit(tx: Transaction) -> None:
    """Refit in the transaction whose events made it necessary, so that a later read never has to."""
    if tx.events:
        refit_and_detect_drift(tx, len(tx.events))


def unwrap(result: Result) -> Reply:
    if isinstance(result, SelectorError):
        raise result
    return result
