"""The lock that keeps two processes from using a state folder at once."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from selector.store.files import storage_errors

_POLL = 0.05  # seconds


class Lock:
    """An `flock` on a file that stays in place, as in every release. It does not exclude other threads.

    The file stays open until `close`, because opening it costs many times what locking it does.
    """

    def __init__(self, path: Path) -> None:
        self._path = str(path)
        self._descriptor: int | None = None
        self._opened = (0, 0)  # by which process, and the file's inode

    def try_acquire(self, within: float = 0.0) -> bool:
        if self._descriptor is not None and self._relock(self._descriptor):
            return True
        deadline = time.monotonic() + within
        with storage_errors(f"lock {self._path}"):
            while not self._open_and_lock():
                if time.monotonic() >= deadline:
                    return False
                time.sleep(_POLL)
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def close(self) -> None:
        """Close the file. That releases the lock, unless it is a parent process's."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    __del__ = close

    def _relock(self, descriptor: int) -> bool:
        """A forked child would share its parent's lock, and a lock on a file that was deleted excludes nobody."""
        with suppress(OSError):
            if os.getpid() == self._opened[0]:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.stat(self._path).st_ino == self._opened[1]:  # noqa: PTH116
                    return True
                self.release()
        return False

    def _open_and_lock(self) -> bool:
        self.close()
        Path(self._path).parent.mkdir(parents=True, exist_ok=True)
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        self._opened = os.getpid(), os.fstat(self._descriptor).st_ino
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
