"""Long reads, in helper processes of low priority. On a thread they would take the interpreter from the writer."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO

import msgspec

from selector.base.errors import from_problem
from selector.daemon import reader
from selector.daemon.logs import log
from selector.operations.messages import Request
from selector.operations.table import OPERATION_OF
from selector.service.root import Root

_MOST_AT_ONCE = 4
_MOST_IDLE = 2


class _Helper:
    """It leaves when its input closes, and so does not outlast a daemon that was killed."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", reader.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # after a fault the daemon reads by itself, meets it too, and logs it
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # the same selector as ours
            process_group=0,  # Ctrl-C is for the daemon, which first finishes the reads that are under way
        )
        assert self._process.stdin
        assert self._process.stdout
        self._input: IO[bytes] = self._process.stdin
        self._output: IO[bytes] = self._process.stdout

    def ask(self, question: reader.Question) -> bytes:
        self._input.write(msgspec.json.encode(question) + b"\n")
        self._input.flush()
        if not (line := self._output.readline()).endswith(b"\n"):
            raise ChildProcessError(f"it ended with status {self._process.wait()}")
        return line

    def end(self) -> None:
        self._process.kill()  # it only reads
        with suppress(OSError), self._process:
            pass


class Readers:
    """From any thread. A helper is started at the first need, and another only while that one is busy."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self._idle: list[_Helper] = []
        self._room = threading.Semaphore(_MOST_AT_ONCE)

    def read(self, bandit: str | None, request: Request) -> bytes:
        """The reply, as JSON."""
        folder, body = self._root.folders[bandit], msgspec.Raw(msgspec.json.encode(request))
        place, operation = os.fsencode(self._root.path), OPERATION_OF[type(request)].name
        with self._room:
            try:
                line = self._ask(reader.Question(place, bandit, operation, body, folder.warnings()))
            except OSError as error:
                log.warning("reader-failed", detail=f"a helper process failed ({error}), so the daemon reads by itself")
                return msgspec.json.encode(folder.read_apart(request))
        if line.startswith(reader.FAILED):
            problem = msgspec.json.decode(line.removeprefix(reader.FAILED))
            raise from_problem(problem["type"], problem["detail"], problem.get("available_at"))
        return line[:-1]

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()

    def _ask(self, question: reader.Question) -> bytes:
        try:
            helper = self._idle.pop()
        except IndexError:
            helper = _Helper()
        try:
            line = helper.ask(question)
        except BaseException:
            helper.end()
            raise
        if len(self._idle) < _MOST_IDLE:
            self._idle.append(helper)
        else:
            helper.end()
        return line
