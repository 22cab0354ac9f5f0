import gc
import json
import os
import shlex
import shutil
import signal
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from hypothesis import settings

from selector.base.times import parse_moment
from selector.cli.main import run
from selector.model import prices
from selector.service.creation import init
from tests.postgres import _postgres, database, link, pair, replica  # noqa: F401
from tests.support import ARMS, SELECTOR, Clock, Daemon

_MOVE_THE_LOGS = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "GPTME_LOGS_", "OPENCODE_DB", "XDG_DATA_HOME")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and the programs that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every module and every test


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No test reaches the bandit, the daemon or the service manager of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("SELECTOR_", "NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_", "PG", *_MOVE_THE_LOGS)):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))


@pytest.fixture
def home(monkeypatch):
    """Where a bandit may be made, named by $SELECTOR_STATE. Its path is short enough for a socket."""
    parent = Path(tempfile.mkdtemp(prefix="selector-"))
    monkeypatch.setenv("SELECTOR_STATE", str(parent / "state"))
    yield parent / "state"
    shutil.rmtree(parent)


@pytest.fixture
def state(home):
    """A folder with a new bandit of three arms."""
    return init(home, None, {"arms": ARMS})


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def prices_of(monkeypatch):
    """Gives this process the list prices of a day, since those change."""

    def move(day):
        monkeypatch.setattr(prices, "time", SimpleNamespace(time=Clock(parse_moment(day, 0))))

    return move


@pytest.fixture
def start_daemon():
    started = []

    def start(*arguments, **options):
        daemon = Daemon(*arguments, **{**options, "wait": False})
        started.append(daemon)
        if options.get("wait", True):
            daemon.wait_ready()
        return daemon

    yield start
    for daemon in started:
        daemon.stop(signal.SIGKILL)


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process, which is many times quicker than starting one."""

    def call(*arguments, status=0):
        capsys.readouterr()
        ran = Ran(run([str(argument) for argument in arguments]), *capsys.readouterr())
        assert ran.status == status, ran
        return ran

    return call


@pytest.fixture(scope="session")
def _shared_daemon():
    with tempfile.TemporaryDirectory(prefix="selector-") as parent:
        root = init(Path(parent) / "state", None, {"arms": ARMS})
        outside = dict.fromkeys(("NOTIFY_SOCKET", "WATCHDOG_USEC"), "")
        daemon = Daemon(root, "--listen", "127.0.0.1:0", env=outside)
        yield root, daemon
        daemon.stop(signal.SIGKILL)


class Served(NamedTuple):
    root: Path
    name: str
    daemon: Daemon

    @property
    def folder(self):
        return self.root / self.name

    def token(self, kind):
        return (self.root / f"{kind}.token").read_text().strip()


@pytest.fixture
def served(_shared_daemon, monkeypatch):
    """A new named bandit, chosen by the environment, under a daemon that the tests share. It serves TCP too."""
    root, daemon = _shared_daemon
    name = f"b{os.urandom(6).hex()}"
    init(root, name, {"arms": ARMS})
    monkeypatch.setenv("SELECTOR_STATE", str(root))
    monkeypatch.setenv("SELECTOR_BANDIT", name)
    return Served(root, name, daemon)


@pytest.fixture(params=["direct", "daemon"])
def folder(request):
    """The folder of the bandit that commands reach: once without a daemon, and once through one."""
    return request.getfixturevalue("state") if request.param == "direct" else request.getfixturevalue("served").folder


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """Makes `selector` a command that shells find."""
    program = tmp_path / "bin/selector"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.join(SELECTOR)} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return program
