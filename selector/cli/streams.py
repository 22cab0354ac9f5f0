"""Stdout and stderr that remember a failed write, so that a full disk ends a command with a message."""

import io
import sys
from contextlib import suppress
from typing import Any


class _Outlet(io.FileIO):
    """Standard output or error, below Python's buffers."""

    failure: OSError | None = None

    def __init__(self, name: str, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self.name = f"<{name}>"

    def write(self, data: Any, /) -> int:
        """Raise stdout's first failure, which stops the command, and drop all that follows it.

        Stderr never raises and is tried again each time: a lost warning must not cost the reply, or a daemon its log.
        """
        is_stdout = self.name == "<stdout>"
        if not (is_stdout and self.failure):
            try:
                return super().write(data)
            except OSError as error:
                self.failure = error
                if is_stdout:
                    raise
        return memoryview(data).nbytes


class Streams:
    """The process's streams. Until `guard` is called, as in a test that runs a command in-process, none has failed."""

    def __init__(self) -> None:
        self._guarded: list[tuple[io.TextIOWrapper, _Outlet]] = []

    def guard(self) -> "Streams":
        for name in ("stdout", "stderr"):
            if isinstance(old := getattr(sys, name), io.TextIOWrapper):  # None if it was closed before we started
                outlet, by_line = _Outlet(name, old.fileno()), old.line_buffering or old.write_through
                new = io.TextIOWrapper(io.BufferedWriter(outlet), old.encoding, old.errors, line_buffering=by_line)
                setattr(sys, name, new)
                self._guarded.append((new, outlet))
        return self

    def failure(self) -> tuple[str, OSError] | None:
        """Flush the streams. Return the one that could not be written and why, unless its reader has merely left."""
        for stream, _ in self._guarded:
            with suppress(OSError, ValueError):  # a library may have closed it
                stream.flush()
        failures = ((str(outlet.name).strip("<>"), outlet.failure) for _, outlet in self._guarded)
        return next(((name, why) for name, why in failures if why and not isinstance(why, BrokenPipeError)), None)
