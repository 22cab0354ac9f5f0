"""Keeps connections to a daemon open between calls."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, Protocol, TypeVar


class _Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=_Closable)
R = TypeVar("R")


class IdleConnections(Generic[C]):
    """Gives each call a connection of its own, so it is thread-safe. It keeps none until `hold` is called."""

    def __init__(self, *closed_by_peer: type[BaseException]) -> None:
        self._closed_by_peer = closed_by_peer
        self._idle: list[C] = []
        self._holder: int | None = None  # a forked child must not use its parent's connections

    def hold(self) -> None:
        if self._holder != os.getpid():
            self._holder, self._idle = os.getpid(), []

    def close(self) -> None:
        idle, self._idle, self._holder = self._idle, [], None
        for connection in idle:
            connection.close()

    def call(self, connect: Callable[[], C], exchange: Callable[[C], tuple[int, R]]) -> tuple[int, R]:
        """Return the status and the reply. Every request carries its key, so it is safe to send one again."""
        if kept := self._take():
            with suppress(*self._closed_by_peer):  # a daemon closes a connection after a few idle seconds
                return self._use(kept, exchange)
        return self._use(connect(), exchange)

    def _take(self) -> C | None:
        try:
            return self._idle.pop() if self._holder == os.getpid() else None
        except IndexError:
            return None

    def _use(self, connection: C, exchange: Callable[[C], tuple[int, R]]) -> tuple[int, R]:
        status = None
        try:
            status, reply = exchange(connection)
            return status, reply
        finally:
            # After a refusal, part of the request may still be on its way.
            if status == 200 and self._holder == os.getpid():
                self._idle.append(connection)
            else:
                connection.close()
