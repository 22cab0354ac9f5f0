"""Runs long reads in low-priority helper processes. In a thread, they would compete with the writer for the GIL."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO

import msgspec

from selector.base.errors import from_problem
from selector.daemon import read_process
from selector.daemon.logs import log
from selector.operations.drafts import Draft, attach
from selector.operations.messages import Request
from selector.operations.table import OPERATION_OF
from selector.service.root import Root

_MAX_CONCURRENT = 4
_MAX_IDLE = 2


class _Helper:
    """One helper process. It exits when its input closes, so it does not outlive a daemon that was killed."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", read_process.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # after a crash the daemon repeats the read itself, and logs the error
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # the same selector as ours
            process_group=0,  # Ctrl-C is for the daemon, which first finishes the reads that are under way
        )
        assert self._process.stdin
        assert self._process.stdout
        self._input: IO[bytes] = self._process.stdin
        self._output: IO[bytes] = self._process.stdout

    def ask(self, read: read_process.ReadRequest) -> bytes:
        self._input.write(msgspec.json.encode(read) + b"\n")
        self._input.flush()
        if not (line := self._output.readline()).endswith(b"\n"):
            raise ChildProcessError(f"it ended with status {self._process.wait()}")
        return line

    def end(self) -> None:
        self._process.kill()  # safe, because it only reads
        with suppress(OSError), self._process:
            pass


class Readers:
    """A thread-safe pool of helpers. One starts on first use, and more only while the others are busy."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self._idle: list[_Helper] = []
        self._slots = threading.Semaphore(_MAX_CONCURRENT)

    def read(self, bandit: str | None, request: Request) -> bytes:
        """Run a long read, and return its reply as JSON."""
        folder, body = self._root.folders[bandit], msgspec.Raw(msgspec.json.encode(request))
        place, operation = os.fsencode(self._root.path), OPERATION_OF[type(request)].name
        with self._slots:
            try:
                line = self._ask(read_process.ReadRequest(place, bandit, operation, body, folder.warnings()))
            except OSError as error:
                log.warning("reader-failed", detail=f"a helper process failed ({error}), so the daemon reads by itself")
                return msgspec.json.encode(folder.read_isolated(request))
        if line.startswith(read_process.FAILED):
            problem = msgspec.json.decode(line.removeprefix(read_process.FAILED))
            raise from_problem(problem)
        return line[:-1]

    def draft(self, bandit: str | None, request: Request) -> None:
        """Do the long part of a change, and attach it to the request for the writer."""
        attach(request, msgspec.json.decode(self.read(bandit, request), type=Draft))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()

    def _ask(self, read: read_process.ReadRequest) -> bytes:
        try:
            helper = self._idle.pop()
        except IndexError:
            helper = _Helper()
        try:
            line = helper.ask(read)
        except BaseException:
            helper.end()
            raise
        if len(self._idle) < _MAX_IDLE:
            self._idle.append(helper)
        else:
            helper.end()
        return line
