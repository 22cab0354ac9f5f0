"""The backends of a Selector: a bandit in this process's memory, or one reached through a transport."""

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
from selector.client.transport import LocalTransport, Transport, new_key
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
        self._thread_lock = threading.Lock()
        with self.bandit.transaction() as tx:
            self.warnings = configure(tx, plain(settings)).warnings

    def call(self, operation: Operation, request: Request) -> Reply:
        if operation.handler is None:
            raise Refused(f"a bandit in memory has no files, so it cannot {operation.name}")
        with self._thread_lock:
            return unwrap(self.bandit.run((request,))[0])

    def hold(self) -> None:
        pass

    def close(self) -> None:
        pass


class OutboxSender:
    """Delivers the session outcomes that `run` and `finish` left in the outbox, and logs the results."""

    def __init__(self, box: Outbox, connect: Callable[[float], Transport], timeout: float) -> None:
        self.outbox, self._connect = box, partial(connect, min(timeout, outbox.DELIVERY_TIMEOUT))
        self._logged: set[str] = set()

    def deliver(self) -> None:
        messages = list(self.outbox.deliver(self._send)) if Outbox.is_in_use(self.outbox.root) else []
        for line in messages:
            if line not in self._logged:
                logging.getLogger("selector").warning("outbox: %s", line)
        self._logged = set(messages)

    def _send(self, request: Body) -> Body:
        with closing(self._connect()) as transport:
            receipt: Body = msgspec.json.decode(transport.send("finish", msgspec.json.encode(request)))
        return receipt


class OverTransport:
    def __init__(self, transport: Transport, sender: OutboxSender | None = None) -> None:
        self._transport, self.sender = transport, sender
        self.hold, self.close = transport.hold, transport.close

    def call(self, operation: Operation, request: Request) -> Reply:
        if isinstance(request, Change):
            request.key = new_key()
        try:
            body = msgspec.json.encode(request)
        except UnicodeEncodeError:
            raise Refused("the request holds text that is not valid Unicode; remove it") from None
        operation.check_size(len(body))
        if self.sender:
            self.sender.deliver()
        if isinstance(self._transport, LocalTransport) and (
            reply := self._transport.try_in_process(operation, request)
        ):
            return reply
        return msgspec.json.decode(self._transport.send(operation.name, body), type=operation.reply)


def plain(value: Any) -> Any:
    """Convert a value to built-in lists, dicts and numbers, so that NumPy values and any mapping are accepted."""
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
