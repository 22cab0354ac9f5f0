"""The transport protocol, its retry helpers, and the transport to a local bandit.

Bodies are JSON bytes here, so that the CLI needs few imports. Each body carries its request key, so a call that may or
may not have arrived can be sent again and still counts exactly once.
"""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from selector.base import layout
from selector.base.errors import Refused, StorageFailed, TryLater, Unreachable, from_problem
from selector.client.idle import IdleConnections
from selector.client.places import socket_address

if TYPE_CHECKING:
    from selector.client.direct import Direct
    from selector.operations.messages import Reply, Request
    from selector.operations.table import Operation

DEFAULT_TIMEOUT = 30.0
OUTAGE_PAUSE = 0.2  # seconds between tries while a shared ledger does not answer
MAY_HAVE_ARRIVED = "A hung daemon may still carry it out; a repeat with the same session id counts once."
_LONG_TIMEOUT = 3600.0  # seconds to wait for a call that may scan the whole ledger
_QUICK_OPERATIONS = ("select", "reward", "observe", "void", "finish", "status", "explain", "overview")


class Transport(Protocol):
    def send(self, operation: str, body: bytes) -> bytes: ...

    def hold(self) -> None:
        """Keep expensive resources open until `close`, because many calls will follow."""

    def close(self) -> None: ...


def new_key() -> str:
    return os.urandom(16).hex()


def attempts(timeout: float) -> Iterator[None]:
    """Yield once for each try until `timeout` runs out, with short jittered pauses that keep callers out of step."""
    deadline, pause = time.monotonic() + timeout, 0.004
    while True:
        yield
        if time.monotonic() >= deadline:
            return
        time.sleep(pause * (0.5 + os.urandom(1)[0] / 255))
        pause = min(pause * 1.5, 0.03)


def answer_timeout(operation: str, timeout: float) -> float:
    return max(timeout, 1.0) if operation in _QUICK_OPERATIONS else _LONG_TIMEOUT


def route(operation: str, bandit: str | None) -> str:
    if bandit is None:
        return f"/v1/{operation}"
    from urllib.parse import quote

    return f"/v1/{operation}?bandit={quote(os.fsencode(bandit), safe='')}"


def checked(status: int, body: bytes) -> bytes:
    """Return the body of a successful reply, or raise the error that the reply describes."""
    if status == 200:
        return body
    try:
        problem = json.loads(body)
        error = from_problem(problem)
    except (ValueError, KeyError, TypeError):
        if status in (502, 503, 504):
            raise ConnectionError(f"HTTP {status}") from None
        error = Refused(f"the answer was HTTP {status}, and not a selector daemon's; check the address")
    raise error


class LocalTransport:
    """Calls through the daemon's socket if a daemon is running, and otherwise directly, under the lock."""

    def __init__(self, root: Path, bandit: str | None, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._root, self._bandit, self._timeout = root, bandit, timeout
        self._direct: Direct | None = None
        self._held = False
        self._socket_path = str(root / layout.SOCKET)
        self._connections = IdleConnections[socket.socket](ConnectionError)

    def send(self, operation: str, body: bytes) -> bytes:
        outage = None
        for _ in attempts(self._timeout):
            try:
                reply = self._through_daemon(operation, body) if self._has_socket() else None
                reply = reply or self._in_process().try_call(operation, body, stay_open=self._held)
            except Unreachable as error:
                reply, outage = None, error
                time.sleep(OUTAGE_PAUSE)
            if reply is not None:
                return reply
        raise outage or TryLater(
            f"{self._root} stayed busy for {self._timeout:g} s: its lock is held, and no daemon answers on its socket."
            f" Look for a stopped or hung selector process, then repeat the call. {MAY_HAVE_ARRIVED}"
        )

    def try_in_process(self, operation: "Operation", request: "Request") -> "Reply | None":
        """Make a first try with no JSON in between. Return None if the call has to be sent after all."""
        with suppress(Unreachable):
            if not self._has_socket():
                return self._in_process().try_request(operation, request, self._held, is_first_try=True)
        return None

    def hold(self) -> None:
        self._held = True
        self._connections.hold()

    def close(self) -> None:
        self._held = False
        self._connections.close()
        if self._direct:
            self._direct.close()

    def _has_socket(self) -> bool:
        try:
            os.stat(self._socket_path)  # noqa: PTH116
        except FileNotFoundError:
            return False
        except OSError:
            pass  # connecting gives the better error
        return True

    def _in_process(self) -> "Direct":
        if self._direct is None:
            from selector.client.direct import Direct

            self._direct = Direct(self._root, self._bandit)
        return self._direct

    def _through_daemon(self, operation: str, body: bytes) -> bytes | None:
        # The request is built manually, because importing http.client would make a CLI call a third slower.
        head = (
            f"POST {route(operation, self._bandit)} HTTP/1.1\r\nHost: selector\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        timeout = answer_timeout(operation, self._timeout)

        def exchange(connection: socket.socket) -> tuple[int, bytes]:
            connection.settimeout(timeout)
            with suppress(BrokenPipeError):  # a body that is too large is refused before it is read
                connection.sendall(head.encode() + body)
            return _read_response(connection)

        try:
            return checked(*self._connections.call(lambda: _connect(self._root, timeout), exchange))
        except PermissionError as error:
            raise StorageFailed(f"cannot open the socket in {self._root}: only the daemon's user may") from error
        except OSError:
            return None


def _connect(root: Path, timeout: float) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        with socket_address(root) as address:
            connection.connect(address)
    except BaseException:
        connection.close()
        raise
    return connection


def _read_response(connection: socket.socket) -> tuple[int, bytes]:
    with connection.makefile("rb") as stream:
        status, length = stream.readline()[9:12], -1
        while (line := stream.readline()).strip():
            if line.lower().startswith(b"content-length:") and line.endswith(b"\n"):
                length = int(line[15:])
        body = stream.read(max(length, 0))
    if len(body) != length:
        raise ConnectionError("the daemon went away before it had answered")
    return int(status), body
