"""The daemon's lifecycle: lock the state folder, serve, and on SIGTERM finish the open requests before exiting."""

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
from typing import Any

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
from selector.service.lock import Lock
from selector.service.root import Root, bandit_names
from selector.store.files import replace_file

_DRAIN_SECONDS = 20
SERVER_OPTIONS: dict[str, Any] = {
    "loop": "asyncio",
    "http": "httptools",
    "ws": "none",
    "lifespan": "off",
    "log_config": None,
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
}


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
    path: Path, listen: str | None, timeout: float, json_logs: bool, certificate: Certificate | None = None
) -> None:
    logs.configure(json_logs)
    tls = certificate.context() if certificate else None
    with suppress(*([SelectorError] if bandit_names(path) else [])):  # known bandits report their own errors
        join(path)
    names = bandit_names(path)
    # systemd's socket outlives the daemon, so exiting would leave callers waiting, even `selector recover`.
    must_stay = systemd.activated()
    if not names and not must_stay:
        raise no_bandit(path)
    hooks, metrics = HookCaller(), Metrics()
    root = Root(path, hooks.send, partial(_listener, metrics))
    worker = Worker(root)
    with ExitStack() as stack:
        stack.enter_context(hooks)
        stack.enter_context(_daemon_lock(path))
        # Listening before taking the lock sends callers to the socket's queue, so they cannot starve us of the lock.
        listeners = stack.enter_context(sockets.listening(path, listen))
        tokens = BearerTokens.load(path) if any(each.family != socket.AF_UNIX for each in listeners) else None
        server = _Server(_config(worker, tokens, metrics))
        if tls and not tokens:
            raise Refused("TLS is for TCP; give --listen HOST:PORT too")
        server.tls = tls
        server.addresses = [sockets.describe(each, path) for each in listeners]
        if not any(root.lock.try_acquire() for _ in attempts(timeout)):
            raise TryLater(f"another process has held {path / layout.LOCK} for {timeout:g} s; end it, or wait for it")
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
        gc.freeze()  # otherwise a full collection scans every import while requests wait
        server.run(listeners)
    log.info("stopped")


def _listener(metrics: Metrics, bandit: str | None) -> Listener:
    log_events = logs.event_logger(bandit)

    def on_events(events: Sequence[Event]) -> None:
        metrics.count(bandit, events)
        log_events(events)

    return on_events


def _open_bandits(worker: Worker, names: list[str | None], must_stay: bool) -> None:
    """Open every bandit. A broken one does not stop the others, but if all are broken, raise the first error."""
    failures = [worker.submit(name, GetStatus()).exception() for name in names]
    if all(failures) and not must_stay:
        raise next(filter(None, failures))


def _config(worker: Worker, tokens: BearerTokens | None, metrics: Metrics) -> uvicorn.Config:
    return uvicorn.Config(
        app.build(worker, tokens, metrics),
        backlog=sockets.BACKLOG,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        **SERVER_OPTIONS,
    )


@contextmanager
def _daemon_lock(path: Path) -> Iterator[None]:
    """Hold the daemon lock. It is a separate lock, to tell another daemon from a short-lived direct caller."""
    lock, record = Lock(path / layout.DAEMON_LOCK), path / layout.DAEMON_PID
    if not any(lock.try_acquire() for _ in attempts(0.5)):
        pid = "unknown"
        with suppress(OSError):
            pid = record.read_text().strip() or pid
        raise TryLater(f"a daemon already serves {path} (pid {pid}); use that one, or stop it first")
    try:
        with suppress(OSError):
            replace_file(record, f"{os.getpid()}\n".encode())
        yield
    finally:
        with suppress(OSError):
            record.unlink()
        lock.release()
