"""Long work holds up no select, and the watchdog tells it from a writer that is stuck."""

import os
import select
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from selector import Selector
from selector.base import heartbeat
from selector.client.transport import LocalTransport
from selector.daemon import jobs, systemd, worker
from selector.operations import rebuild
from selector.operations.recover import Recover
from selector.service.root import Root
from selector.store import sqlite
from tests.daemon.test_read_pool import helpers
from tests.support import ARMS, wait_until

A = ARMS[0]
LONG_WORK = [
    lambda selector: selector.amend(arms=A, grade=0.5),
    lambda selector: selector.rebuild(),
    lambda selector: selector.amend(arms=A, grade=0.5, apply=True),
    lambda selector: selector.rebuild(apply=True),
]


def play(selector):
    selector.reward(selector.select().id, 1, ran=A)


def test_a_daemon_answers_while_long_work_is_held_up(state, start_daemon):
    daemon, selector = start_daemon(state), Selector.open(state)
    play(selector)
    selector.log()
    [helper] = helpers(daemon)
    with ThreadPoolExecutor(1) as pool, Path(f"/proc/{helper}/fd/0").open("rb") as its_input:
        replies = []
        for work in LONG_WORK:
            os.kill(helper, signal.SIGSTOP)
            try:
                wait_until(lambda: ") T " in Path(f"/proc/{helper}/stat").read_text(), "the helper has stopped")
                reply = pool.submit(work, selector)
                assert select.select([its_input], [], [], 30)[0]
                play(selector)
                assert not reply.done()
            finally:
                os.kill(helper, signal.SIGCONT)
            replies.append(reply.result())
    assert [reply.applied for reply in replies] == [False, False, True, True]
    assert (replies[2].regraded, selector.status().arms[A].rewards) == (4, 5)
    assert not daemon.logged("reader-failed")


@pytest.mark.parametrize("work", LONG_WORK)
def test_direct_calls_are_answered_while_long_work_is_held_up(state, monkeypatch, work):
    reading, freed, events = threading.Event(), threading.Event(), sqlite.SqliteLedger.events

    def held_up(ledger, after=0):
        if not after and threading.current_thread() is not threading.main_thread():
            assert not freed.is_set(), "the ledger was walked twice"
            reading.set()
            freed.wait(30)
        return events(ledger, after)

    monkeypatch.setattr(sqlite, "SNAPSHOT_EVERY", 1)
    with Selector.open(state, timeout=1) as selector, ThreadPoolExecutor(1) as pool:
        play(selector)
        monkeypatch.setattr(sqlite.SqliteLedger, "events", held_up)
        reply = pool.submit(work, selector)
        assert reading.wait(30)
        play(selector)  # another thread of the same caller
        play(Selector.open(state, timeout=1))
        assert not reply.done()
        freed.set()
        applied = reply.result().applied
        assert getattr(reply.result(), "regraded", None) in (None, 3 if applied else 1)
        assert selector.status().arms[A].rewards == 3


def test_a_retry_gets_the_first_reply_and_drafts_nothing(state, monkeypatch):
    play(Selector.open(state))
    with closing(LocalTransport(state, None)) as transport:
        first = transport.send("rebuild", body := b'{"key": "k", "scope": "global", "apply": true}')
        monkeypatch.delattr(rebuild, "replay")
        assert transport.send("rebuild", body) == first


def test_pings_go_on_while_the_writer_makes_progress_and_stop_when_it_does_not(state, monkeypatch):
    pings, verdicts, stalled, freed = [], [], threading.Event(), threading.Event()

    def long_job(events):
        while not stalled.wait(0.005):
            heartbeat.beat()
        freed.wait(30)

    def judged(within):
        verdicts.append(has_progressed(within))
        return verdicts[-1]

    writer = worker.Worker(root := Root(state, print, lambda name: long_job))
    has_progressed = writer.has_progressed
    monkeypatch.setattr(writer, "has_progressed", judged)
    monkeypatch.setattr(systemd, "notify", pings.append)
    monkeypatch.setenv("WATCHDOG_USEC", "100000")
    writer.start()
    job = writer.submit(None, rebuild.Rebuild(apply=True))
    with jobs.scheduled(writer):
        try:
            wait_until(lambda: len(pings) >= 10, "there were pings for several intervals")
            assert not job.done()
            stalled.set()
            wait_until(lambda: verdicts[-4:] == [False] * 4, "the writer counts as stuck")
            assert len(pings) == verdicts.count(True)
        finally:
            stalled.set()
            freed.set()
        wait_until(lambda: verdicts[-1], "the writer is back")
    writer.stop()
    root.close()


@pytest.mark.parametrize("request_", [Recover("ledger"), rebuild.Rebuild(apply=True)])
def test_a_walk_of_the_ledger_beats_at_every_page(state, monkeypatch, request_):
    with Selector.open(state) as selector:
        for _ in range(30):
            selector.observe(A, 1)
    monkeypatch.setattr(sqlite, "_PAGE", 1)
    beats, root = [], Root(state, print)
    root.folder(None).catch_up()
    with ThreadPoolExecutor(1, initializer=heartbeat.watch, initargs=[lambda: beats.append(1)]) as pool:
        pool.submit(root.folder(None).run, [request_]).result()
    assert (seen := len(beats)) >= 30
    root.folder(None).run([request_])
    root.close()
    assert len(beats) == seen, "another thread's work is no sign of this one's"
