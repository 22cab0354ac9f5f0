"""Follows what a running session has spent: saves it in case we are killed, and says when it reaches its cap."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from selector.base.errors import Refused
from selector.runner.ending import Ending

_EVERY, _EVERY_WITH_CAP = 2.0, 0.2  # the least seconds between two readings
_REST = 20  # each reading parses the whole transcript, so the next waits this many times as long as it took


@dataclass
class Meter:
    """`read` fills in an ending with the usage so far, and `keep` saves it."""

    transcript: Path
    read: Callable[[Ending], None]
    keep: Callable[[Ending], None]
    cap: float | None
    _due: float = field(default_factory=lambda: time.monotonic() + _EVERY_WITH_CAP)
    _size: int = 0
    _kept: tuple[float | None, float | None] = (None, None)
    has_reached_cap: bool = False

    def tick(self) -> bool:
        """Take a reading if one is due, and return whether the session must be stopped."""
        if (start := time.monotonic()) < self._due:
            return self.has_reached_cap
        with suppress(OSError, Refused):
            # Some harnesses give their usage only in their own log, which can grow while they print nothing.
            if self._size != (size := self.transcript.stat().st_size) or self.cap:
                self._size = size
                self._take_reading()
        self._due = time.monotonic() + max(_EVERY_WITH_CAP if self.cap else _EVERY, _REST * (time.monotonic() - start))
        return self.has_reached_cap

    def _take_reading(self) -> None:
        self.read(ending := Ending("its run was killed", "cancelled"))
        self.has_reached_cap = bool(self.cap and ending.cost and ending.cost >= self.cap)
        if any(spent := (ending.cost, ending.metrics.get("tokens"))) and spent != self._kept:
            self._kept = spent
            self.keep(ending)
