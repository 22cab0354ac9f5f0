from datetime import datetime, timedelta

from apscheduler.schedulers import base

from selector.daemon import jobs
from selector.daemon.worker import Worker
from selector.service.root import Root
from tests.support import wait_until


def test_jobs_go_on_after_the_clock_steps_back(tmp_path, monkeypatch):
    class Wall(datetime):
        behind = timedelta()

        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) - cls.behind

    worker, rounds = Worker(Root(tmp_path, print)), []
    monkeypatch.setattr(worker, "maintain", lambda: rounds.append(Wall.behind))
    monkeypatch.setattr(jobs, "MAINTAIN_EVERY", 0.02)
    for module in (base, jobs):
        monkeypatch.setattr(module, "datetime", Wall)
    with jobs.scheduled(worker):
        wait_until(lambda: rounds, "a job has run")
        Wall.behind = timedelta(hours=1)
        wait_until(lambda: rounds.count(Wall.behind) >= 3, "jobs have run again", seconds=10)
