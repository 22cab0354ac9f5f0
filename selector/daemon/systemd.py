"""The service manager's protocols: sd_notify(3) and sd_listen_fds(3). Each does nothing outside systemd."""

import os
import socket
from contextlib import suppress

_FIRST_DESCRIPTOR = 3


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.settimeout(1)
            channel.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)


def watchdog_seconds() -> float | None:
    """Return systemd's watchdog interval, or None if it is not watching this process."""
    if os.environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
        return None
    return int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 or None


def activated() -> bool:
    return os.environ.get("LISTEN_PID") == str(os.getpid())


def inherited_sockets() -> list[socket.socket]:
    if not activated():
        return []
    sockets = [socket.socket(fileno=_FIRST_DESCRIPTOR + n) for n in range(int(os.environ.pop("LISTEN_FDS", 0)))]
    for inherited in sockets:
        inherited.set_inheritable(False)
    return sockets
