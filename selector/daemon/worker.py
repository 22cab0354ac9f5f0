"""The single writer thread. Requests that wait together share one commit, and are answered only after it."""

import queue
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol

from selector.base import heartbeat
from selector.base.errors import SelectorError
from selector.daemon.logs import log
from selector.daemon.read_pool import Readers
from selector.operations.messages import Reply, Request
from selector.operations.table import OPERATION_OF
from selector.service.folder import PUBLISH_EVERY
from selector.service.root import Root, bandit_names

STUCK_AFTER = 300.0  # seconds without progress
_LARGEST_BATCH = 256


class Completion(Protocol):
    """Receives a request's result once, on the writer's thread. A Future satisfies this protocol."""

    def set_result(self, result: Reply | None, /) -> None: ...

    def set_exception(self, error: BaseException, /) -> None: ...


@dataclass(slots=True)
class _Job:
    bandit: str | None
    request: Request | None  # None runs maintenance only: settings, expiry and files
    done: Completion

    def batch(self) -> object:
        alone = self.request is None or OPERATION_OF[type(self.request)].admin
        return id(self) if alone else self.bandit


class Worker:
    def __init__(self, root: Root) -> None:
        self.root, self.readers = root, Readers(root)
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="writer", daemon=True)
        self._reported: dict[str | None, list[str]] = {}
        self._published_at = 0.0
        self._seen_at = time.monotonic()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Finish what was submitted, and bring bandit.json up to date."""
        self._jobs.put(None)
        self._thread.join()
        self.readers.close()

    def submit(self, bandit: str | None, request: Request | None) -> Future[Reply | None]:
        done: Future[Reply | None] = Future()
        done.set_running_or_notify_cancel()  # a caller that goes away cannot cancel it half-way
        self.enqueue(bandit, request, done)
        return done

    def enqueue(self, bandit: str | None, request: Request | None, done: Completion) -> None:
        """Queue a request. Results are delivered in the order of these calls."""
        self._jobs.put(_Job(bandit, request, done))

    def maintain(self) -> None:
        """Run maintenance on every bandit, and return once the writer has done it."""
        for done in [self.submit(name, None) for name in bandit_names(self.root.path)]:
            done.exception()

    @property
    def overdue(self) -> bool:
        return not self.has_progressed(STUCK_AFTER)

    def has_progressed(self, within: float) -> bool:
        """Whether, in these last seconds, the writer was idle, began a job or got further with a long one."""
        return self._thread.is_alive() and time.monotonic() - self._seen_at <= within

    def _note_progress(self) -> None:
        self._seen_at = time.monotonic()

    def _work(self) -> None:
        heartbeat.watch(self._note_progress)
        while True:
            self._note_progress()
            jobs = self._waiting()
            for _, batch in groupby(filter(None, jobs), _Job.batch):
                self._note_progress()
                self._run(list(batch))
            if None in jobs or time.monotonic() - self._published_at >= PUBLISH_EVERY:
                self._publish()
            if None in jobs:
                return

    def _waiting(self) -> list[_Job | None]:
        jobs: list[_Job | None] = []
        with suppress(queue.Empty):
            jobs.append(self._jobs.get(timeout=PUBLISH_EVERY / 4))
            while len(jobs) < _LARGEST_BATCH:
                jobs.append(self._jobs.get_nowait())
        return jobs

    def _run(self, jobs: list[_Job]) -> None:
        name = jobs[0].bandit
        try:
            folder = self.root.folder(name)
            results = folder.run([job.request for job in jobs if job.request is not None])
        except SelectorError as error:
            if jobs[0].request is None and name in self.root.folders:
                self._report(name, [str(error)])
            for job in jobs:
                job.done.set_exception(error)
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].done.set_exception(error)
                log.exception("failed", bandit=name)
            else:  # it was all rolled back, and only the request at fault should fail
                for job in jobs:
                    self._run([job])
        else:
            if not results:
                self._report(name, folder.warnings())
                jobs[0].done.set_result(None)
                return
            if isinstance(results[0], Reply):
                self._report(name, results[0].warnings, complete=False)
            for job, result in zip(jobs, results, strict=True):
                if isinstance(result, SelectorError):
                    job.done.set_exception(result)
                else:
                    job.done.set_result(result)

    def _report(self, bandit: str | None, warnings: list[str], complete: bool = True) -> None:
        """Log each warning when it first appears. A warning that is missing from a `complete` list has cleared."""
        known = self._reported.get(bandit, [])
        fresh = [warning for warning in warnings if warning not in known]
        for warning in fresh:
            log.warning("warning", bandit=bandit, detail=warning)
        self._reported[bandit] = warnings if complete else known + fresh

    def _publish(self) -> None:
        self._published_at = time.monotonic()
        for name, folder in self.root.folders.items():
            try:
                folder.publish()
            except Exception:
                log.exception("failed", bandit=name)
