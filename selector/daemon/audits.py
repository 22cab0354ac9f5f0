"""Runs the scheduled audits and summaries and calls their hooks, all outside the writer's thread."""

import queue
import threading
import time
from datetime import UTC, datetime, tzinfo

import msgspec
from tzlocal import get_localzone

from selector.base.errors import Conflict, SelectorError, Unreachable
from selector.base.times import DAY, iso
from selector.config.schedule import next_due
from selector.daemon.logs import log
from selector.daemon.worker import Worker
from selector.operations.audit import Audit, AuditReport, RecordAudit
from selector.operations.messages import Change
from selector.operations.summary.handlers import GetSummary, RecordSummary
from selector.operations.summary.records import Summary
from selector.service.folder import Folder
from selector.service.hooks import Notice, deliver

_RETRY_AFTER = 600.0
_LONGEST_SUMMARY = 32 * DAY  # a summary covers the time since the last, and the first must not read a whole history
_HOOK_GRACE = 5.0  # seconds that a stopping daemon waits for hooks


class Auditor:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._retry_at: dict[tuple[str | None, str], float] = {}

    def run_due(self) -> None:
        """Run every audit and summary that is due.

        One that was missed while no daemon ran is run now, once, going by the ledger.
        """
        for name, folder in list(self._worker.root.folders.items()):
            for job, due in folder.timetables.items():
                is_waiting = time.monotonic() < self._retry_at.get((name, job), 0.0)
                if not is_waiting and next_due(*due, _local_zone()) <= time.time():
                    self._try(name, folder, job, due)

    def _try(self, name: str | None, folder: Folder, job: str, due: tuple[str, float]) -> None:
        try:
            self._run(name, folder, job, due)
        except Unreachable:
            pass  # it stays due, and `Worker.maintain` reports the outage
        except Exception as error:
            self._retry_at[name, job] = time.monotonic() + _RETRY_AFTER
            log.error(f"{job}-failed", bandit=name, detail=str(error), exc_info=not isinstance(error, SelectorError))

    def _run(self, name: str | None, folder: Folder, job: str, due: tuple[str, float]) -> None:
        """Run and record one job, unless another replica is doing it.

        If this replica loses its claim meanwhile, the request key still prevents a second record.
        """
        with folder.sole_auditor() as ours:
            if not ours or self._was_done(name, folder, job, due):
                return
            request = self._audit(name) if job == "audit" else self._summary(name, due[1])
            request.key = f"the {job} after {due[1]!r}" if folder.address else None
            try:
                self._worker.submit(name, request).result()
            except Conflict:
                if not self._was_done(name, folder, job, due):
                    raise

    def _audit(self, name: str | None) -> Change:
        report = msgspec.json.decode(self._worker.readers.read(name, Audit()), type=AuditReport)
        return RecordAudit(report.findings, [each.finding for each in report.silenced])

    def _summary(self, name: str | None, last: float) -> Change:
        request = GetSummary(iso(max(last, time.time() - _LONGEST_SUMMARY)))
        return RecordSummary(msgspec.json.decode(self._worker.readers.read(name, request), type=Summary))

    def _was_done(self, name: str | None, folder: Folder, job: str, due: tuple[str, float]) -> bool:
        self._worker.submit(name, None).result()
        return folder.timetables.get(job) != due


def _local_zone() -> tzinfo:
    try:
        return get_localzone()
    except (LookupError, ValueError, OSError):  # a $TZ such as CET-1CEST, which only the C library reads
        return datetime.now().astimezone().tzinfo or UTC


class HookCaller:
    """Calls the hooks in order on a separate thread, so that a hung hook cannot block the daemon."""

    def __init__(self) -> None:
        self._notices: queue.SimpleQueue[Notice | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="hooks", daemon=True)
        self.send = self._notices.put

    def __enter__(self) -> "HookCaller":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.send(None)
        self._thread.join(_HOOK_GRACE)
        if self._thread.is_alive():
            log.warning("hook-failed", detail="the daemon stopped before the hooks had finished")

    def _work(self) -> None:
        while notice := self._notices.get():
            for failure in deliver(notice):
                log.warning("hook-failed", state=str(notice.folder), detail=failure)
