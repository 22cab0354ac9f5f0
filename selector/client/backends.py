"""What stands behind a Selector: a bandit in this process's memory, or one at the end of a transport."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from random import Random
from typing import Any, Protocol, TypeVar

import msgspec

from selector.base.errors import Refused
from selector.base.validation import quoted
from selector.client import outbox
from selector.client.outbox import Body, Outbox
from selector.client.transport import Transport, new_key
from selector.operations.messages import Change, Reply, Request
from selector.operations.settings import configure
from selector.operations.status import GetStatus, Status
from selector.operations.table import OPERATION_OF, Operation
from selector.service.bandit import Bandit, Clock, unwrap
from selector.store.memory import MemoryLedger

R = TypeVar("R", bound=Reply)

_PLAIN = frozenset((type(None), str, float, int, bool))


class Backend(Protocol):
    def call(self, operation: Operation, request: Request) -> Reply: ...

    def hold(self) -> None: ...

    def close(self) -> None: ...


class InMemory:
    def __init__(self, settings: Mapping[str, Any], seed: int | None, clock: Clock) -> None:
        if not isinstance(settings, Mapping):
            raise Refused(f'the settings {quoted(settings)} are not a mapping; write them as {{"arms": [...]}}')
        self.bandit = Bandit(MemoryLedger(), Random(plain(seed)), clock)
        self._threads = threading.Lock()
        with self.bandit.transaction() as tx:
            self.warnings = configure(tx, plain(settings)).warnings

    def call(self, operation: Operation, request: Request) -> Reply:
        if operation.handler is None:
            raise Refused(f"a bandit in memory has no files, so it cannot {operation.name}")
        with self._threads:
            return unwrap(self.bandit.run((request,))[0])

    def hold(self) -> None:
        pass

    def close(self) -> None:
        pass


class Courier:
    """Delivers the endings that `run` and `finish` had to leave in the outbox, and logs what became of them."""

    def __init__(self, kept: Outbox, connect: Callable[[float], Transport], patience: float) -> None:
        self._outbox, self._connect = kept, partial(connect, min(patience, outbox.PATIENCE))
        self._told: set[str] = set()

    def deliver(self) -> None:
        news = list(self._outbox.deliver(self._send)) if Outbox.is_in_use(self._outbox.root) else []
        for line in news:
            if line not in self._told:
                logging.getLogger("selector").warning("outbox: %s", line)
        self._told = set(news)

    def _send(self, request: Body) -> Body:
        with closing(self._connect()) as transport:
            receipt: Body = msgspec.json.decode(transport.send("finish", msgspec.json.encode(request)))
        return receipt


class OverTransport:
    def __init__(self, transport: Transport, courier: Courier | None = None) -> None:
        self._transport, self._courier = transport, courier
        self.hold, self.close = transport.hold, transport.close

    def call(self, operation: Operation, request: Request) -> Reply:
        if isinstance(request, Change):
            request.key = new_key()
        try:
            body = msgspec.json.encode(request)
        except UnicodeEncodeError:
            raise Refused("the request holds text that is not valid Unicode; remove it") from None
        operation.check_size(len(body))
        if self._courier:
            self._courier.deliver()
        return msgspec.json.decode(self._transport.send(operation.name, body), type=operation.reply)


def plain(value: Any) -> Any:
    """A copy in plain lists, dicts and numbers, so that NumPy's numbers and any mapping or sequence will do."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, (dict, Mapping)):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [item if type(item) is str else plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def call(backend: Backend, request: Request, returns: type[R]) -> R:
    reply = backend.call(OPERATION_OF[type(request)], request)
    assert isinstance(reply, returns)
    return reply


def status_of(backend: Backend) -> Status:
    return call(backend, GetStatus(), Status)
