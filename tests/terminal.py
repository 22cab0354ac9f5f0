"""Runs `selector` on a real pseudo-terminal, as its controlling terminal."""

import os
import pty
import select
import signal
import subprocess
import time
from contextlib import suppress

import psutil

from tests.support import SELECTOR, wait_until

# Opening a terminal in a new session makes it the controlling one, and no code need run between fork and exec.
_ATTACH = 'exec "$@" <"$0" >"$0" 2>"$0"'


class Terminal:
    def __init__(self, *arguments):
        self.master, self.slave = pty.openpty()
        command = ["/bin/sh", "-c", _ATTACH, os.ttyname(self.slave), *SELECTOR, *arguments]
        self.process, self.screen, self._seen = subprocess.Popen(command, start_new_session=True), "", 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        for end in (self.master, self.slave):
            with suppress(OSError):
                os.close(end)

    def _read(self):
        if is_ready := bool(select.select([self.master], [], [], 0.02)[0]):
            self.screen += os.read(self.master, 2**16).decode(errors="replace")
        return is_ready

    def expect(self, text):
        deadline = time.monotonic() + 30
        while (found := self.screen.find(text, self._seen)) < 0:
            assert time.monotonic() < deadline, f"no {text!r} in:\n{self.screen}"
            self._read()
        self._seen = found + len(text)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def answer(self, question, keys):
        self.expect(question)
        # Python misses a Ctrl-C that comes between a prompt and its read, where no person could type one.
        wait_until(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_SLEEPING, "it waits for a key")
        self.type(keys)

    def finish(self):
        deadline = time.monotonic() + 30
        while self._read() or self.process.poll() is None:
            assert time.monotonic() < deadline, self.screen
        return self.process.returncode
