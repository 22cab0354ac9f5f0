"""Prevents two runs from launching the same session.

On one machine this uses a file lock, which is released however its holder exits. Across machines it relies on the
bandit, which records the launcher of each pick.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

from filelock import FileLock, Timeout

from selector.base import layout
from selector.base.errors import Conflict
from selector.store.files import storage_errors


def launcher_name(root: Path) -> str:
    """Return an id that is the same for all runs that share the locks in this state folder."""
    return digest(socket.gethostname(), root.resolve())


@contextmanager
def claimed(root: Path, bandit: str | None, name: str, kind: str = "session") -> Iterator[None]:
    """Hold the lock of a session or a task for the duration of the block. Raise `Conflict` if another run holds it."""
    path = root / layout.RUNNING / f"{digest(bandit, name)}{'' if kind == 'session' else f'.{kind}'}.lock"
    lock = FileLock(path, fallback_to_soft=False)
    with storage_errors(f"lock {path}"):
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise Conflict(f"{kind} {name!r} is running now; wait for it, or give this one another id") from None
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()


def digest(*parts: object) -> str:
    return blake2b(ascii(list(map(str, parts))).encode(), digest_size=12).hexdigest()
