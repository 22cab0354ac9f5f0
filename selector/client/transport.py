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

from selector.base.errors import Refused, StorageFailed, TryLater, Unreachable, from_problem
from selector.client.places import socket_address

if TYPE_CHECKING:
    from selector.client.direct import Direct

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

    def send(self, operation: str, body: bytes) -> bytes:
        outage = None
        for _ in attempts(self._timeout):
            try:
                reply = self._through_daemon(operation, body) or self._directly(operation, body)
            except Unreachable as error:
                reply, outage = None, error
                time.sleep(OUTAGE_PAUSE)
            if reply is not None:
                return reply
        raise outage or TryLater(
            f"{self._root} stayed busy for {self._timeout:g} s: its lock is held, and no daemon answers on its socket."
            f" Look for a stopped or hung selector process, then repeat the call. {MAY_HAVE_ARRIVED}"
        )

    def hold(self) -> None:
        self._held = True

    def close(self) -> None:
        self._held = False
        if self._direct:
            self._direct.close()

    def _directly(self, operation: str, body: bytes) -> bytes | None:
        if self._direct is None:
            from selector.client.direct import Direct

            self._direct = Direct(self._root, self._bandit)
        return self._direct.try_call(operation, body, stay_open=self._held)

    def _through_daemon(self, operation: str, body: bytes) -> bytes | None:
        # The request is built manually, because importing http.client would make a CLI call a third slower.
        head = (
            f"POST {route(operation, self._bandit)} HTTP/1.1\r\nHost: selector\r\nConnection: close\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(answer_timeout(operation, self._timeout))
                with socket_address(self._root) as address:
                    connection.connect(address)
                with suppress(BrokenPipeError):  # a body that is too large is refused before it is read
                    connection.sendall(head.encode() + body)
                return checked(*_read_response(connection))
        except PermissionError as error:
            raise StorageFailed(f"cannot open the socket in {self._root}: only the daemon's user may") from error
        except OSError:
            return None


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
