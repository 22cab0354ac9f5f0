"""The one write path: begin, catch up, handle each waiting request, commit, reply."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from random import Random

import msgspec

from selector.base.errors import Conflict, SelectorError
from selector.engine.apply.dispatch import apply
from selector.engine.drift import detect_drift
from selector.engine.transaction import Transaction
from selector.model.events import Event
from selector.model.state import State
from selector.operations.endings import expire
from selector.operations.messages import Change, Reply, Request
from selector.operations.select import Select
from selector.operations.table import OPERATION_OF
from selector.policies.base import SelectionPolicy
from selector.store.ledger import Ledger, StoredReply

Clock = Callable[[], float]
Listener = Callable[[Sequence[Event]], None]
Result = Reply | SelectorError


class Bandit:
    """A ledger and the state that it adds up to. For one thread at a time."""

    def __init__(
        self, ledger: Ledger, rng: Random | None = None, clock: Clock = time.time, listener: Listener | None = None
    ) -> None:
        self.ledger, self._rng, self._clock, self._listener = ledger, rng or Random(), clock, listener
        self._state: State | None = None
        self._policies: dict[str, SelectionPolicy] = {}
        self._appended = 0

    def view(self) -> Transaction:
        """A turn for reading, on all that is committed."""
        if self._state is None:
            self._policies.clear()
        state, self._state = self._state or self.ledger.snapshot() or State(), None
        for event in self.ledger.events(after=state.seq):
            apply(state, event)
        self._state = state
        return Transaction(state, self.ledger, max(self._clock(), state.at), self._rng, self._policies)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """A turn whose events are durable once the block has ended."""
        try:
            with self.ledger.transaction():
                tx, self._appended = self.view(), 0
                yield tx
                _settle(tx)
                self._append(tx)
                if tx.events:
                    self.ledger.offer_snapshot(tx.state)
        except BaseException:
            self._state = None  # it may hold events that the ledger does not, or the commit may have gone through
            raise
        if tx.events and self._listener:
            self._listener(tx.events)

    def run(self, requests: Sequence[Request]) -> list[Result]:
        with self.transaction() as tx:
            return self.handle(tx, requests)

    def handle(self, tx: Transaction, requests: Sequence[Request]) -> list[Result]:
        """A refusal is that request's result, and leaves the others to go through."""
        expire(tx)
        _settle(tx)
        results: list[Result] = []
        for request in requests:
            self._append(tx)  # so that this request finds the sessions of those before it
            try:
                results.append(self._answer(tx, request))
                if len(tx.events) > self._appended and not isinstance(request, Select):
                    detect_drift(tx, self._appended)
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
        # A pick needs no receipt: its id comes from the key, and its event holds the whole reply.
        if not isinstance(request, Change) or request.key is None or isinstance(request, Select):
            return operation.handler(tx, request)
        digest = blake2b(msgspec.json.encode([operation.name, request], order="sorted"), digest_size=12).digest()
        if stored := self.ledger.receipt(request.key):
            if stored.request != digest:
                raise Conflict(f"the request key {request.key!r} was used for another request; mint a new one for each")
            return msgspec.json.decode(stored.reply, type=operation.reply)
        reply = operation.handler(tx, request)
        if len(tx.events) > self._appended:
            self.ledger.add_receipt(request.key, StoredReply(digest, msgspec.json.encode(reply)))
        return reply


def _settle(tx: Transaction) -> None:
    """Refit in the turn whose events call for it, so that it never falls to a later read."""
    if tx.events:
        detect_drift(tx, len(tx.events))


def unwrap(result: Result) -> Reply:
    if isinstance(result, SelectorError):
        raise result
    return result
