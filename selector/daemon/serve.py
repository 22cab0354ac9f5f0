"""The daemon's life: take the folder, serve, and on SIGTERM answer what has come in before leaving."""

import gc
import os
import re
import signal
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import uvicorn

from selector import __version__
from selector.base import layout
from selector.base.errors import Refused, SelectorError, TryLater
from selector.client.transport import attempts
from selector.daemon import app, jobs, logs, sockets, systemd
from selector.daemon.audits import HookCaller
from selector.daemon.logs import log
from selector.daemon.metrics import Metrics
from selector.daemon.tls import Certificate
from selector.daemon.tokens import BearerTokens
from selector.daemon.worker import Worker
from selector.model.events import Event
from selector.operations.status import GetStatus
from selector.service.bandit import Listener
from selector.service.folder import no_bandit
from selector.service.location import join
from selector.service.root import Lock, Root, bandit_names

_DRAIN_SECONDS = 20


class _Server(uvicorn.Server):
    addresses: list[str]
    tls: ssl.SSLContext | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn has one TLS setting for all the sockets that it starts, so the two kinds are started in turn.
        secure = [each for each in sockets or () if self.tls and each.family != socket.AF_UNIX]
        await super().startup([each for each in sockets or () if each not in secure])
        if secure:
            plain, self.config.ssl = self.servers, self.tls
            await super().startup(secure)
            self.servers += plain
            self.addresses = [re.sub("^http:", "https:", address) for address in self.addresses]
        log.info("ready", pid=os.getpid(), version=__version__, listening=self.addresses)
        systemd.notify("READY=1")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("draining")
        systemd.notify("STOPPING=1")
        await super().shutdown(sockets)


def serve(
    path: Path, listen: str | None, patience: float, json_logs: bool, certificate: Certificate | None = None
) -> None:
    logs.configure(json_logs)
    tls = certificate.context() if certificate else None
    with suppress(*([SelectorError] if bandit_names(path) else [])):  # those that we know say what is wrong themselves
        join(path)
    names = bandit_names(path)
    # systemd's socket outlives us, so leaving would keep callers waiting on it, `selector recover` among them.
    must_stay = systemd.activated()
    if not names and not must_stay:
        raise no_bandit(path)
    courier, metrics = HookCaller(), Metrics()
    root = Root(path, courier.send, partial(_listener, metrics))
    worker = Worker(root)
    with ExitStack() as stack:
        stack.enter_context(courier)
        stack.enter_context(_only_daemon(path))
        # Listening before taking the lock sends callers to the socket's queue, so they cannot starve us of the lock.
        listeners = stack.enter_context(sockets.listening(path, listen))
        tokens = BearerTokens.load(path) if any(each.family != socket.AF_UNIX for each in listeners) else None
        server = _Server(_config(worker, tokens, metrics))
        if tls and not tokens:
            raise Refused("TLS is for TCP; give --listen HOST:PORT too")
        server.tls = tls
        server.addresses = [sockets.describe(each, path) for each in listeners]
        if not any(root.lock.try_acquire() for _ in attempts(patience)):
            raise TryLater(f"another process has held {path / layout.LOCK} for {patience:g} s; end it, or wait for it")
        stack.callback(root.lock.release)
        stack.callback(root.close)
        # uvicorn raises the signal again once it has drained. With these handlers, that ends in a clean exit.
        for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(stop) != signal.SIG_IGN:
                signal.signal(stop, server.handle_exit)
        worker.start()
        stack.callback(worker.stop)
        _open_bandits(worker, names, must_stay)
        stack.enter_context(jobs.scheduled(worker))
        gc.freeze()  # or a full collection walks all that was imported, while requests wait
        server.run(listeners)
    log.info("stopped")


def _listener(metrics: Metrics, bandit: str | None) -> Listener:
    log_events = logs.event_logger(bandit)

    def hear(events: Sequence[Event]) -> None:
        metrics.count(bandit, events)
        log_events(events)

    return hear


def _open_bandits(worker: Worker, names: list[str | None], must_stay: bool) -> None:
    """One broken bandit does not keep the others from being served, but with none sound there is nothing to serve."""
    failures = [worker.submit(name, GetStatus()).exception() for name in names]
    if all(failures) and not must_stay:
        raise next(filter(None, failures))


def _config(worker: Worker, tokens: BearerTokens | None, metrics: Metrics) -> uvicorn.Config:
    return uvicorn.Config(
        app.build(worker, tokens, metrics),
        loop="asyncio",
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=sockets.BACKLOG,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )


@contextmanager
def _only_daemon(path: Path) -> Iterator[None]:
    """A lock of its own tells another daemon, which stays, from a direct caller, which will be gone in a moment."""
    lock, record = Lock(path / layout.DAEMON_LOCK), path / layout.DAEMON_PID
    if not any(lock.try_acquire() for _ in attempts(0.5)):
        pid = "unknown"
        with suppress(OSError):
            pid = record.read_text().strip() or pid
        raise TryLater(f"a daemon already serves {path} (pid {pid}); use that one, or stop it first")
    try:
        with suppress(OSError):
            record.write_text(f"{os.getpid()}\n")
        yield
    finally:
        with suppress(OSError):
            record.unlink()
        lock.release()
