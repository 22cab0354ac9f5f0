"""Runs a call in this process, under the state folder's lock, when no daemon is running."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

import msgspec

from selector.base.errors import SelectorError
from selector.operations.drafts import attach
from selector.operations.finish import Finish
from selector.operations.grades import Reward, Void
from selector.operations.messages import Reply, Request
from selector.operations.table import OPERATIONS, Operation
from selector.service.bandit import unwrap
from selector.service.folder import PUBLISH_EVERY, Folder
from selector.service.hooks import Notice, deliver
from selector.service.root import Root

_ENDINGS = (Reward, Void, Finish)
_DRAFT_WAITS = 10.0  # seconds to wait for the lock with a finished draft, rather than lose it


class Direct:
    def __init__(self, root: Path, bandit: str | None) -> None:
        self._notices: list[Notice] = []
        self._root, self._bandit = Root(root, self._notices.append), bandit
        self._thread_lock = threading.Lock()
        self._published_at = -PUBLISH_EVERY
        self._publish_timer: threading.Timer | None = None  # set while a write of bandit.json is delayed
        _FORKS.watch(self)

    def try_call(self, name: str, body: bytes, stay_open: bool) -> bytes | None:
        operation = OPERATIONS[name]
        reply = self.try_request(operation, operation.decode(body), stay_open)
        return None if reply is None else msgspec.json.encode(reply)

    def try_request(
        self, operation: Operation, request: Request, stay_open: bool, is_first_try: bool = False
    ) -> Reply | None:
        """Run a call and return its reply, or None if another process holds the lock.

        Long reads, drafts and hooks run while the lock is released.
        """
        is_long = operation.is_long_read(request)
        if is_long or operation.draft is None:
            return self._try(operation, request, stay_open, is_first_try, is_long)
        if (draft := self._try(operation, request, stay_open, is_first_try, is_long=True)) is None:
            return None
        attach(request, draft)
        return self._try(operation, request, stay_open, is_first_try, is_long=False, within=_DRAFT_WAITS)

    def _try(
        self,
        operation: Operation,
        request: Request,
        stay_open: bool,
        is_first_try: bool,
        is_long: bool,
        within: float = 0.0,
    ) -> Reply | None:
        with self._thread_lock:
            folder = self._root.folder(self._bandit)
            if not self._root.lock.try_acquire(within):
                return None
            if is_first_try and folder.address is None and isinstance(request, _ENDINGS):
                request.key = None  # this cannot be sent again, so the ledger need not keep its reply
            try:
                try:
                    results = folder.run([] if is_long else [request], is_read=is_long)
                    unpublished = self._publish(folder, may_wait=stay_open and not operation.admin)
                    if not (stay_open or is_long):
                        folder.close()  # closing runs a checkpoint, which is best done under the lock
                finally:
                    self._root.lock.release()
                reply = self._read(folder, request) if is_long else unwrap(results[0])
            finally:
                if not stay_open:
                    folder.close()
                    self._root.lock.close()
            notices, self._notices[:] = list(self._notices), []
        if unpublished and unpublished not in reply.warnings:
            reply.warnings.append(unpublished)
        reply.warnings += [failure for notice in notices for failure in deliver(notice)]
        return reply

    def _read(self, folder: Folder, request: Request) -> Reply:
        """Let this process's other threads go on during a long read."""
        self._thread_lock.release()
        try:
            return folder.read_isolated(request)
        finally:
            self._thread_lock.acquire()

    def close(self) -> None:
        self._publish_delayed()
        with self._thread_lock:
            self._root.close()
            self._root.lock.close()

    def pause(self) -> None:
        """Wait for any call under way, close the files, and hold later calls until `resume`."""
        self._thread_lock.acquire()
        self._root.close()
        self._root.lock.close()

    def resume(self, is_child: bool) -> None:
        if is_child:
            self._publish_timer = None  # its thread stayed in the parent
        self._thread_lock.release()

    def _publish(self, folder: Folder, may_wait: bool) -> str | None:
        """Write bandit.json, now or after a short delay, and return a warning if that fails.

        Writing it costs several times as much as a commit, so a burst of calls is throttled as in the daemon.
        """
        wait = self._published_at + PUBLISH_EVERY - time.monotonic()
        if may_wait and wait > 0:
            if self._publish_timer is None:
                self._publish_timer = threading.Timer(wait, self._publish_delayed)
                self._publish_timer.start()
            return None
        if self._publish_timer:
            self._publish_timer.cancel()
        self._published_at, self._publish_timer = time.monotonic(), None
        return folder.publish()

    def _publish_delayed(self) -> None:
        """Do the delayed write of bandit.json.

        If another process holds the lock, that process writes the file. Any error is reported by a later call.
        """
        with self._thread_lock, suppress(SelectorError):
            timer, self._publish_timer = self._publish_timer, None
            if timer:
                timer.cancel()
            if timer and self._root.lock.try_acquire():
                try:
                    folder = self._root.folder(self._bandit)
                    folder.catch_up()  # the ledger may have been replaced since
                    self._publish(folder, may_wait=False)
                finally:
                    self._root.lock.release()


class _ForkGuard:
    """Keeps a forked child from inheriting an open ledger or lock file. Both sides open their own at the next call.

    SQLite's locks do not pass to a child, so the parent would delete the -wal that the child still commits to. The
    folder's lock does pass, and would outlive a parent that was killed.
    """

    def __init__(self) -> None:
        self._lock, self._watched = threading.Lock(), WeakSet[Direct]()
        self._paused: list[Direct] = []

    def watch(self, direct: Direct) -> None:
        with self._lock:
            self._watched.add(direct)

    def before(self) -> None:
        self._lock.acquire()
        for direct in list(self._watched):
            self._paused.append(direct)
            direct.pause()

    def after(self, is_child: bool) -> None:
        while self._paused:
            self._paused.pop().resume(is_child)
        self._lock.release()


_FORKS = _ForkGuard()
os.register_at_fork(
    before=_FORKS.before, after_in_parent=lambda: _FORKS.after(False), after_in_child=lambda: _FORKS.after(True)
)
