"""The daemon's periodic jobs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial

import msgspec
from apscheduler.schedulers.background import BackgroundScheduler

from selector.base.errors import SelectorError
from selector.client.outbox import Body, Outbox
from selector.daemon import systemd
from selector.daemon.audits import Auditor
from selector.daemon.logs import log
from selector.daemon.worker import Worker
from selector.operations.table import OPERATIONS
from selector.service.location import join
from selector.service.root import bandit_names

MAINTAIN_EVERY = 1.0
JOIN_EVERY = 10.0


class _OutboxCollector:
    """Delivers the session outcomes that local callers left in the outbox while the bandit was unreachable."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._logged: set[tuple[str | None, str]] = set()

    def collect(self) -> None:
        root, messages = self._worker.root.path, []
        for name in bandit_names(root) if Outbox.is_in_use(root) else ():
            messages += [(name, line) for line in Outbox(root, None, name).deliver(partial(self._send, name))]
        for name, line in messages:
            if (name, line) not in self._logged:
                log.warning("outbox", bandit=name, detail=line)
        self._logged = set(messages)

    def _send(self, bandit: str | None, request: Body) -> Body:
        reply = self._worker.submit(bandit, OPERATIONS["finish"].convert(request)).result()
        receipt: Body = msgspec.to_builtins(reply)
        return receipt


@contextmanager
def scheduled(worker: Worker) -> Iterator[None]:
    """Run the periodic jobs, even with no calls: expire sessions, deliver the outbox, reload settings and audit."""

    def ping(interval: float) -> None:
        # A writer that is stuck stops the pings, and so gets restarted. One that is only busy does not.
        if worker.has_progressed(within=interval / 2):
            systemd.notify("WATCHDOG=1")

    def find_new_bandits() -> None:
        with suppress(SelectorError):  # `maintain` reports a database that is down
            join(worker.root.path)

    # By default APScheduler skips a job that is a second late.
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
    scheduler.add_job(worker.maintain, "interval", seconds=MAINTAIN_EVERY)
    if watchdog := systemd.watchdog_seconds():
        scheduler.add_job(ping, "interval", [watchdog], seconds=min(MAINTAIN_EVERY, watchdog / 4))
    scheduler.add_job(Auditor(worker).run_due, "interval", seconds=MAINTAIN_EVERY, next_run_time=datetime.now(UTC))
    scheduler.add_job(
        _OutboxCollector(worker).collect, "interval", seconds=MAINTAIN_EVERY, next_run_time=datetime.now(UTC)
    )
    scheduler.add_job(find_new_bandits, "interval", seconds=JOIN_EVERY)
    scheduler.start()
    stopping = threading.Event()
    watcher = threading.Thread(target=_watch_for_clock_steps, args=(scheduler, stopping), name="clock", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        scheduler.shutdown()


def _watch_for_clock_steps(scheduler: BackgroundScheduler, stopping: threading.Event) -> None:
    """Reschedule the jobs if the wall clock steps back, or APScheduler would run none until it caught up."""
    while not stopping.wait(MAINTAIN_EVERY):
        for job in scheduler.get_jobs():
            if job.next_run_time > (now := datetime.now(UTC)) + 2 * job.trigger.interval:
                job.modify(next_run_time=now)
