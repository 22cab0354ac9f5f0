"""A call made in this process, under the folder's lock, for when no daemon runs."""

import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from selector.base.errors import SelectorError
from selector.operations.table import OPERATIONS
from selector.service.bandit import unwrap
from selector.service.folder import PUBLISH_EVERY, Folder
from selector.service.hooks import Notice, deliver
from selector.service.root import Root


class Direct:
    def __init__(self, root: Path, bandit: str | None) -> None:
        self._notices: list[Notice] = []
        self._root, self._bandit = Root(root, self._notices.append), bandit
        self._threads = threading.Lock()
        self._published_at = -PUBLISH_EVERY
        self._later: threading.Timer | None = None  # set while bandit.json is behind

    def try_call(self, name: str, body: bytes, stay_open: bool) -> bytes | None:
        """The reply, or None if another process holds the lock. Long reads and hooks run after it is released."""
        operation = OPERATIONS[name]
        request = operation.decode(body)
        with self._threads:
            folder = self._root.folder(self._bandit)
            if not self._root.lock.try_acquire():
                return None
            try:
                try:
                    results = folder.run([] if operation.long else [request])
                    unpublished = self._publish(folder, may_wait=stay_open and not operation.admin)
                    if not (stay_open or operation.long):
                        folder.close()  # closing checkpoints, which is best done by the lock's holder
                finally:
                    self._root.lock.release()
                reply = folder.read_apart(request) if operation.long else unwrap(results[0])
            finally:
                if not stay_open:
                    folder.close()
            notices, self._notices[:] = list(self._notices), []
        if unpublished and unpublished not in reply.warnings:
            reply.warnings.append(unpublished)
        reply.warnings += [failure for notice in notices for failure in deliver(notice)]
        return msgspec.json.encode(reply)

    def close(self) -> None:
        self._catch_up()
        with self._threads:
            self._root.close()

    def _publish(self, folder: Folder, may_wait: bool) -> str | None:
        """bandit.json costs several times what a commit does, so a run of calls writes it as a daemon would."""
        wait = self._published_at + PUBLISH_EVERY - time.monotonic()
        if may_wait and wait > 0:
            if self._later is None:
                self._later = threading.Timer(wait, self._catch_up)
                self._later.start()
            return None
        if self._later:
            self._later.cancel()
        self._published_at, self._later = time.monotonic(), None
        return folder.publish()

    def _catch_up(self) -> None:
        """Whoever holds the lock instead writes bandit.json, and a later call reports any trouble."""
        with self._threads, suppress(SelectorError):
            behind, self._later = self._later, None
            if behind:
                behind.cancel()
            if behind and self._root.lock.try_acquire():
                try:
                    folder = self._root.folder(self._bandit)
                    folder.run([])  # the ledger may have been replaced since
                    self._publish(folder, may_wait=False)
                finally:
                    self._root.lock.release()
