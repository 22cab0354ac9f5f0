"""Runs the scheduled audits and calls their hooks, both outside the writer's thread."""

import queue
import threading
import time
from datetime import UTC, datetime, tzinfo

import msgspec
from tzlocal import get_localzone

from selector.base.errors import Conflict, SelectorError, Unreachable
from selector.config.schedule import next_due
from selector.daemon.logs import log
from selector.daemon.worker import Worker
from selector.operations.audit import Audit, AuditReport, RecordAudit
from selector.service.folder import Folder
from selector.service.hooks import Notice, deliver

_RETRY_AFTER = 600.0
_HOOK_GRACE = 5.0  # seconds that a stopping daemon waits for hooks


class Auditor:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._retry_at: dict[str | None, float] = {}

    def run_due(self) -> None:
        """Run every audit that is due.

        One that was missed while no daemon ran is run now, once, going by the ledger.
        """
        for name, folder in list(self._worker.root.folders.items()):
            if folder.timetable is None or time.monotonic() < self._retry_at.get(name, 0.0):
                continue
            if next_due(*folder.timetable, _local_zone()) <= time.time():
                try:
                    self._audit(name, folder)
                except Unreachable:
                    continue  # it stays due, and `Worker.maintain` reports the outage
                except Exception as error:
                    self._retry_at[name] = time.monotonic() + _RETRY_AFTER
                    log.error(
                        "audit-failed", bandit=name, detail=str(error), exc_info=not isinstance(error, SelectorError)
                    )

    def _audit(self, name: str | None, folder: Folder) -> None:
        """Run and record one audit, unless another replica is doing it.

        If this replica loses its claim meanwhile, the request key still prevents a second record.
        """
        due = folder.timetable
        with folder.sole_auditor() as ours:
            if not (due and ours) or self._was_done(name, folder, due):
                return
            report = msgspec.json.decode(self._worker.readers.read(name, Audit()), type=AuditReport)
            key = f"the audit after {due[1]!r}" if folder.address else None
            request = RecordAudit(report.findings, [each.finding for each in report.silenced], key=key)
            try:
                self._worker.submit(name, request).result()
            except Conflict:
                if not self._was_done(name, folder, due):
                    raise

    def _was_done(self, name: str | None, folder: Folder, due: tuple[str, float]) -> bool:
        self._worker.submit(name, None).result()
        return folder.timetable != due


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
