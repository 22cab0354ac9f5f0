"""The one write path: begin, catch up, handle each waiting request, commit, reply."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from random import Random

import msgspec

from selector.base.errors import Conflict, SelectorError
from selector.config.settings import PolicyName
from selector.engine.apply.dispatch import apply
from selector.engine.drift import review
from selector.engine.transaction import Turn
from selector.model.events import Event
from selector.model.state import State
from selector.operations.endings import expire
from selector.operations.messages import Change, Reply, Request
from selector.operations.select import Select
from selector.operations.table import OPERATION_OF
from selector.policies.base import Policy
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
        self._policies: dict[PolicyName, Policy] = {}
        self._appended = 0

    def view(self) -> Turn:
        """A turn for reading, on all that is committed."""
        if self._state is None:
            self._policies.clear()
        state, self._state = self._state or self.ledger.snapshot() or State(), None
        for event in self.ledger.events(after=state.seq):
            apply(state, event)
        self._state = state
        return Turn(state, self.ledger, max(self._clock(), state.at), self._rng, self._policies)

    @contextmanager
    def transaction(self) -> Iterator[Turn]:
        """A turn whose events are durable once the block has ended."""
        try:
            with self.ledger.transaction():
                turn, self._appended = self.view(), 0
                yield turn
                _settle(turn)
                self._append(turn)
                if turn.events:
                    self.ledger.offer_snapshot(turn.state)
        except BaseException:
            self._state = None  # it may hold events that the ledger does not, or the commit may have gone through
            raise
        if turn.events and self._listener:
            self._listener(turn.events)

    def run(self, requests: Sequence[Request]) -> list[Result]:
        with self.transaction() as turn:
            return self.handle(turn, requests)

    def handle(self, turn: Turn, requests: Sequence[Request]) -> list[Result]:
        """A refusal is that request's result, and leaves the others to go through."""
        expire(turn)
        _settle(turn)
        results: list[Result] = []
        for request in requests:
            self._append(turn)  # so that this request finds the sessions of those before it
            try:
                results.append(self._answer(turn, request))
                if len(turn.events) > self._appended and not isinstance(request, Select):
                    review(turn, self._appended)
            except SelectorError as error:
                if len(turn.events) > self._appended:
                    raise
                results.append(error)
        return results

    def _append(self, turn: Turn) -> None:
        if len(turn.events) > self._appended:
            self.ledger.append(turn.events[self._appended :])
            self._appended = len(turn.events)

    def _answer(self, turn: Turn, request: Request) -> Reply:
        operation = OPERATION_OF[type(request)]
        assert operation.handler
        # A pick needs no receipt: its id comes from the key, and its event holds the whole reply.
        if not isinstance(request, Change) or request.key is None or isinstance(request, Select):
            return operation.handler(turn, request)
        digest = blake2b(msgspec.json.encode([operation.name, request], order="sorted"), digest_size=12).digest()
        if stored := self.ledger.receipt(request.key):
            if stored.request != digest:
                raise Conflict(f"the request key {request.key!r} was used for another request; mint a new one for each")
            return msgspec.json.decode(stored.reply, type=operation.reply)
        reply = operation.handler(turn, request)
        if len(turn.events) > self._appended:
            self.ledger.add_receipt(request.key, StoredReply(digest, msgspec.json.encode(reply)))
        return reply


def _settle(turn: Turn) -> None:
    """Refit in the turn whose events call for it, so that it never falls to a later read."""
    if turn.events:
        review(turn, len(turn.events))


def unwrap(result: Result) -> Reply:
    if isinstance(result, SelectorError):
        raise result
    return result
