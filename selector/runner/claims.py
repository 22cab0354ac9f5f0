"""Keeping two runs from launching one session.

Runs on one machine are kept apart by a lock, which ends with its holder however that ends. Runs on different machines
are kept apart by the bandit, which records the launcher of each pick.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

from filelock import FileLock, Timeout

from selector.base.errors import Conflict
from selector.store.files import storage_errors

RUNNING = "running.d"  # with a dot, so that no bandit can have this name


def launcher_name(root: Path) -> str:
    """The same for all runs that share the locks in this state folder."""
    return _digest(socket.gethostname(), root.resolve())


@contextmanager
def claimed(root: Path, bandit: str | None, session_id: str) -> Iterator[None]:
    path = root / RUNNING / f"{_digest(bandit, session_id)}.lock"
    lock = FileLock(path, fallback_to_soft=False)
    with storage_errors(f"lock {path}"):
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise Conflict(f"session {session_id!r} is running now; wait for it, or give this one another id") from None
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()


def _digest(*parts: object) -> str:
    return blake2b(ascii(list(map(str, parts))).encode(), digest_size=12).hexdigest()
