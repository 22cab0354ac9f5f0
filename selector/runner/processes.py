"""Runs a program in its own process group, so that none of it outlives a timeout, a Ctrl-C or this process."""

import math
import os
import selectors
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from selector.runner.process_table import descendant_groups, without_dead

GRACE = 5.0  # seconds between SIGTERM and SIGKILL
MARK = "SELECTOR_RUN_"  # starts the name of a variable that all the processes of one run inherit
WORKING, WATCHING = "1", "watchdog"  # its values
_TICK = 0.05
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

Sink = Callable[[bytes], object]


class Exit(NamedTuple):
    code: int  # as a shell reports it: 128 + N after signal N
    seconds: float
    timed_out: bool
    interrupted: bool
    silent: bool  # it was stopped because it printed nothing for too long
    quiet_for: float  # seconds since it last printed


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect stop signals in the yielded list instead of exiting, so that the session's ending is still recorded.

    Only the main thread can catch signals, so on any other the list stays empty.
    """
    received: list[int] = []
    catchable = _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    # A signal that is already ignored, as under nohup, stays ignored.
    handled = [number for number in catchable if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in handled}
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
    tick: Callable[[], bool] = lambda: False,
    folder: Path | None = None,
) -> Exit:
    """Run the command until it exits, times out, prints nothing for `idle_limit` seconds, or a signal arrives.

    `tick` is called many times a second while it runs, and stops it as a timeout does by returning true. `folder` is
    where it runs, if not in the current one. Raises `OSError` if the command cannot start.
    """
    start, pipe = time.monotonic(), subprocess.PIPE
    # Resolve the program here. Otherwise a broken one would be skipped for another of the same name later in the PATH.
    has_own_copy = folder and "/" in command[0] and (folder / command[0]).exists()
    program = shutil.which(folder / command[0] if folder and has_own_copy else command[0], path=env.get("PATH"))
    program = program and str(Path(program).absolute())
    with (
        _watchdog(env) as report_to_watchdog,
        subprocess.Popen(
            command,
            -1,
            program,
            stdin,
            pipe,
            pipe,
            cwd=folder,
            env=env,
            start_new_session=True,
            preexec_fn=report_to_watchdog,
        ) as process,
    ):
        gone, timed_out, silent = threading.Event(), False, False
        pumps = [_Pump(*each, gone) for each in zip((process.stdout, process.stderr), sinks, strict=True)]
        try:
            for pump in pumps:
                pump.start()
            while process.returncode is None and not (signals or timed_out or silent):
                is_stopped = tick()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0 if is_stopped else _TICK)
                timed_out = is_stopped or (limit is not None and time.monotonic() - start >= limit)
                silent = (
                    idle_limit is not None
                    and time.monotonic() - max(pump.last_output_at for pump in pumps) >= idle_limit
                )
            seconds, cut_short, interrupted = time.monotonic() - start, process.poll() is None, bool(signals)
            quiet_for = max(time.monotonic() - max(pump.last_output_at for pump in pumps), 0.0)
        finally:
            _terminate(process, signals)
            gone.set()
        for pump in pumps:
            pump.join()
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    by_limit = cut_short and not interrupted
    return Exit(code, seconds, by_limit and not silent, cut_short and interrupted, by_limit and silent, quiet_for)


@contextmanager
def _watchdog(env: Mapping[str, str]) -> Iterator[Callable[[], None]]:
    """Yield a function that registers its caller's group, to be terminated if this process is killed inside the block.

    Otherwise a harness would keep spending money that nobody records. The watchdog is a shell process that waits for
    our end of a pipe to close. A child calls the function itself before its program starts, since this process could be
    killed before it had told the watchdog.
    """
    script = (
        'read -r group || exit; read -r _; kill -TERM "-$group" || exit; n=0;'
        f' while [ $((n += 1)) -le {GRACE * 10:g} ]; do sleep 0.1; kill -0 "-$group" || exit; done;'
        ' kill -KILL "-$group"'
    )
    quiet, marks = subprocess.DEVNULL, {name: WATCHING for name in env if name.startswith(MARK)}
    with subprocess.Popen(
        ["/bin/sh", "-c", script],
        0,
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        env=os.environ | marks,
        start_new_session=True,
    ) as watchdog:
        assert watchdog.stdin
        pipe = watchdog.stdin.fileno()

        def register() -> None:
            with suppress(OSError):
                os.write(pipe, b"%d\n" % os.getpid())

        try:
            yield register
        finally:
            watchdog.kill()


class _Pump(threading.Thread):
    """A thread that copies one stream to its sink. `last_output_at` is when it last copied anything."""

    def __init__(self, source: IO[bytes] | None, sink: Sink, gone: threading.Event) -> None:
        super().__init__(daemon=True)
        assert source
        self._source, self._sink, self._gone = source, sink, gone
        self.last_output_at = time.monotonic()

    def run(self) -> None:
        """Copy until the stream closes, or until the program has exited and the pipe is drained.

        A process that has left the group may keep the pipe open forever, so this cannot wait for the end of the file.
        """
        with selectors.DefaultSelector() as watcher:
            watcher.register(self._source, selectors.EVENT_READ)
            self._copy(watcher)

    def _copy(self, watcher: selectors.BaseSelector) -> None:
        left = 2**20  # no pipe holds more
        while left > 0:
            ending = self._gone.is_set()
            if watcher.select(0 if ending else _TICK):
                if not (chunk := os.read(self._source.fileno(), 2**16)):
                    return
                self.last_output_at = math.inf  # time spent waiting for a slow reader of our output is not idle time
                self._sink(chunk)
                self.last_output_at = time.monotonic()
                left -= len(chunk) * ending
            elif ending:
                return


def _terminate(process: "subprocess.Popen[bytes]", signals: list[int]) -> None:
    """Send SIGTERM, so that a harness can save its state, and then SIGKILL. A second Ctrl-C cuts the wait short."""
    groups = {process.pid} | (descendant_groups(process.pid) if process.poll() is None else set())
    end_groups(groups, signals, process.poll)
    process.wait()


def end_groups(groups: set[int], signals: list[int], reap: Callable[[], object] = lambda: None) -> None:
    groups = _signal(groups, signal.SIGTERM)
    deadline = time.monotonic() + GRACE
    while groups and time.monotonic() < deadline and signals.count(signal.SIGINT) < 2:
        time.sleep(_TICK / 5)
        reap()
        if groups := _signal(groups, 0):
            groups = without_dead(groups)
    _signal(groups, signal.SIGKILL)


def _signal(groups: set[int], number: int) -> set[int]:
    """Send the signal to each process group, and return the groups that received it."""
    reached = set()
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
            reached.add(group)
    return reached
