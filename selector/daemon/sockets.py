"""Binds the daemon's sockets. This is not left to uvicorn, which would open the Unix socket to every user."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from selector.base import layout
from selector.base.errors import Refused
from selector.client.places import socket_address
from selector.daemon import systemd
from selector.store.files import storage_errors

BACKLOG = 2048


@contextmanager
def listening(root: Path, listen: str | None) -> Iterator[list[socket.socket]]:
    """Yield the sockets inherited from systemd, the folder's Unix socket if not among them, and TCP if requested."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(inherited) for inherited in systemd.inherited_sockets()]
        if listen is not None:
            sockets.append(stack.enter_context(_tcp(listen)))
        for each in sockets:
            # asyncio sets this only on sockets that it made. Without it, each reply on a kept connection waits 40 ms.
            if each.family != socket.AF_UNIX:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        own = root / layout.SOCKET
        if any(given.family == socket.AF_UNIX and _same_file(given.getsockname(), own) for given in sockets):
            own.chmod(0o600)
        else:
            sockets.append(stack.enter_context(_unix(root)))
            stack.callback(own.unlink, missing_ok=True)
        yield sockets


def describe(listener: socket.socket, root: Path) -> str:
    name = listener.getsockname()
    if listener.family == socket.AF_UNIX:
        is_shortcut = isinstance(name, str) and not Path(name).exists()  # `socket_address` has removed it again
        return str(root / layout.SOCKET) if is_shortcut else str(name)
    return f"http://[{name[0]}]:{name[1]}" if listener.family == socket.AF_INET6 else f"http://{name[0]}:{name[1]}"


def _same_file(name: str | bytes, path: Path) -> bool:
    return isinstance(name, str) and Path(name).resolve() == path.resolve()


def _unix(root: Path) -> socket.socket:
    path, listener = root / layout.SOCKET, socket.socket(socket.AF_UNIX)
    with storage_errors(f"make the socket {path}"), socket_address(root) as address:
        path.unlink(missing_ok=True)  # left by a daemon that was killed: we hold the daemon's lock
        listener.bind(address)
        os.chmod(address, 0o600)  # noqa: PTH101  # nobody can connect before listen()
        listener.listen(BACKLOG)
    return listener


def host_and_port(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not host or not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 2**16):
        raise Refused(f"--listen takes HOST:PORT, such as 127.0.0.1:8377, and not {listen!r}")
    return host.strip("[]"), int(port)


def _tcp(listen: str) -> socket.socket:
    host, port = host_and_port(listen)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise Refused(f"cannot listen on {listen}: {error.strerror}; choose another address") from None
