"""Replicas of one bandit, each a real daemon with a folder and a loopback port of its own."""

import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rigs.processes import daemon, wait_until
from selector import Selector
from selector.base import layout
from selector.config.settings import Written
from selector.store.settings_file import render

TOKEN = "the-token-of-this-rig"


class Replica:
    process: "subprocess.Popen[bytes]"

    def __init__(self, top: Path, ledger: str, settings: Written, stack: ExitStack) -> None:
        self.state, self._stack = top / "state", stack
        self.state.mkdir(parents=True)
        (self.state / layout.SETTINGS).write_bytes(render({"ledger": ledger} | settings, b""))
        (self.state / "agent.token").touch(0o600)
        (self.state / "agent.token").write_text(TOKEN)
        # Bound and never listening, which keeps the port ours while the daemon is down.
        self._port = stack.enter_context(socket.socket())
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._port.getsockname()[1]}"

    def start(self) -> None:
        listen = ("--listen", self.url.removeprefix("http://"))
        self.process = self._stack.enter_context(daemon(self.state, wait=False, options=listen))

    def wait(self) -> None:
        log = self.state.with_name("daemon.log")
        wait_until(lambda: b'"ready"' in log.read_bytes() or self.process.poll() is not None, "a replica is ready")
        if self.process.returncode is not None:
            raise SystemExit(f"error: a replica did not start:\n{log.read_text()}")


@contextmanager
def fleet(top: Path, ledgers: Sequence[str], settings: Written) -> Iterator[list[Replica]]:
    """A replica for each URL. The first makes the bandit, and the others are given nothing but the URL."""
    with ExitStack() as stack:
        replicas = [Replica(top / f"replica-{n}", url, {} if n else settings, stack) for n, url in enumerate(ledgers)]
        Selector.open(replicas[0].state).status()
        for replica in replicas:
            replica.start()
        for replica in replicas:
            replica.wait()
        yield replicas
