"""Running a program in a process group of its own, so that nothing of it outlives a time-out, a Ctrl-C or us."""

import math
import os
import select
import shutil
import signal
import stat
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

GRACE = 5.0  # seconds between asking a group to end and killing it
_TICK = 0.05
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

Sink = Callable[[bytes], object]


class Exit(NamedTuple):
    code: int  # as a shell gives it: 128 + N after signal N
    seconds: float
    timed_out: bool
    interrupted: bool
    silent: bool  # it was ended for printing nothing
    quiet_for: float  # seconds since it last printed


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Signals to stop are noted in the list, so that the session's ending is still recorded."""
    received: list[int] = []
    # One that is ignored, as under nohup, stays so.
    heeded = [number for number in _STOPS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in heeded}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def supervise(
    command: list[str],
    env: Mapping[str, str],
    stdin: IO[bytes] | int | None,
    sinks: tuple[Sink, Sink],
    limit: float | None,
    signals: list[int],
    idle_limit: float | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Exit:
    """Run the command until it exits, its time is up, it falls silent or a signal comes.

    `tick` is called many times a second meanwhile. Raises OSError if the command cannot start.
    """
    start, pipe = time.monotonic(), subprocess.PIPE
    # Looked up here, or a broken program would be passed over for another of its name further down the PATH.
    program = shutil.which(command[0], path=env.get("PATH"))
    with (
        _watchdog() as watch,
        subprocess.Popen(command, -1, program, stdin, pipe, pipe, env=env, start_new_session=True) as process,
    ):
        gone, timed_out, silent = threading.Event(), False, False
        pumps = [_Pump(*each, gone) for each in zip((process.stdout, process.stderr), sinks, strict=True)]
        try:
            watch(process.pid)
            for pump in pumps:
                pump.start()
            while process.returncode is None and not (signals or timed_out or silent):
                tick()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_TICK)
                timed_out = limit is not None and time.monotonic() - start >= limit
                silent = idle_limit is not None and time.monotonic() - max(pump.heard for pump in pumps) >= idle_limit
            seconds, cut_short, interrupted = time.monotonic() - start, process.poll() is None, bool(signals)
            quiet_for = max(time.monotonic() - max(pump.heard for pump in pumps), 0.0)
        finally:
            _end_all(process, signals)
            gone.set()
        for pump in pumps:
            pump.join()
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    by_limit = cut_short and not interrupted
    return Exit(code, seconds, by_limit and not silent, cut_short and interrupted, by_limit and silent, quiet_for)


@contextmanager
def _watchdog() -> Iterator[Callable[[int], None]]:
    """Gives a function that names a process group, which is ended if we are killed before the block is over.

    Otherwise a harness would go on spending money that nobody records. The watchdog sees our end of a pipe close.
    """
    script = f'read -r group || exit; read -r _; kill -TERM "-$group" && sleep {GRACE:g} && kill -KILL "-$group"'
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", script], 0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as watchdog:

        def tell(line: object) -> None:
            with suppress(OSError):
                assert watchdog.stdin
                watchdog.stdin.write(f"{line}\n".encode())

        try:
            yield tell
        finally:
            watchdog.kill()


class _Pump(threading.Thread):
    """Copies one stream to its sink. `heard` is when it last did."""

    def __init__(self, source: IO[bytes] | None, sink: Sink, gone: threading.Event) -> None:
        super().__init__(daemon=True)
        assert source
        self._source, self._sink, self._gone = source, sink, gone
        self.heard = time.monotonic()

    def run(self) -> None:
        """A process that has left the group may hold the pipe for ever, so this takes only what is there at the end."""
        watcher, left = select.poll(), 2**20  # no pipe holds more
        watcher.register(self._source, select.POLLIN)
        while left > 0:
            ending = self._gone.is_set()
            if watcher.poll(0 if ending else _TICK * 1000):
                if not (chunk := os.read(self._source.fileno(), 2**16)):
                    return
                self.heard = math.inf  # waiting for a slow reader of our own output is no silence of the program's
                self._sink(chunk)
                self.heard = time.monotonic()
                left -= len(chunk) * ending
            elif ending:
                return


def _end_all(process: "subprocess.Popen[bytes]", signals: list[int]) -> None:
    """Ask first, so that a harness can save its state. A second Ctrl-C cuts the wait short."""
    groups = {process.pid} | (_groups_under(process.pid) if process.poll() is None else set())
    groups = _signal(groups, signal.SIGTERM)
    deadline = time.monotonic() + GRACE
    while groups and time.monotonic() < deadline and signals.count(signal.SIGINT) < 2:
        time.sleep(_TICK / 5)
        process.poll()
        groups = _signal(groups, 0)
        if table := _process_table():  # a signal also reaches the dead that nobody has reaped
            groups &= {each.group for each in table if each.alive}
    _signal(groups, signal.SIGKILL)
    process.wait()


def _signal(groups: set[int], number: int) -> set[int]:
    """Gives the groups that were there to get it."""
    reached = set()
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
            reached.add(group)
    return reached


def files_being_written() -> set[Path]:
    """By us, or by another program of our pipeline, such as tee. Empty where there is no /proc."""
    files = set()
    for pid in (each.pid for each in _process_table() if each.group == os.getpgrp()):
        for link in Path(f"/proc/{pid}/fd").glob("*"):
            with suppress(OSError):
                files |= {link.readlink()} if link.lstat().st_mode & stat.S_IWUSR else set()
    return files


class _Process(NamedTuple):
    pid: int
    parent: int
    group: int
    alive: bool


def _groups_under(leader: int) -> set[int]:
    """Harnesses give their shells groups of their own, which a signal to the harness's group would miss."""
    table, family = _process_table(), {leader}
    while more := {each.pid for each in table if each.parent in family or each.group == leader} - family:
        family |= more
    return {each.group for each in table if each.pid in family}


def _process_table() -> list[_Process]:
    """Empty where there is no /proc."""
    table = []
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, parent, group = (path / "stat").read_bytes().rpartition(b")")[2].split()[:3]
            table.append(_Process(int(path.name), int(parent), int(group), state != b"Z"))
    return table
