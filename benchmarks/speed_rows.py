"""What a row of speed.py is made of."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from benchmarks.speed_ledgers import Shelf

Measure = Callable[[], float]


class Pair(NamedTuple):
    subject: Measure
    reference: Measure


class Row(NamedTuple):
    name: str
    reference: str
    prepare: Callable[[Shelf], AbstractContextManager[Pair]]
    at_most: float | None = None
    at_least: float | None = None
    repeats: int = 30
    unit: str = "ms"

    def verdict(self, ratio: float) -> tuple[bool, str]:
        """Whether the ratio meets the target, and that in words."""
        if self.at_most is not None:
            met, target = ratio <= self.at_most, f"at most {self.at_most:.3g}"
        elif self.at_least is not None:
            met, target = ratio >= self.at_least, f"at least {self.at_least:.3g}"
        else:
            return True, ""
        return met, f"{target}: {'met' if met else 'MISSED'}"


def timed(work: Callable[[], object], batch: int = 1, clock: Callable[[], float] = time.perf_counter) -> Measure:
    """Milliseconds a call. A batch is timed as one, so that work done only now and then is counted."""

    def measure() -> float:
        began = clock()
        for _ in range(batch):
            work()
        return (clock() - began) / batch * 1e3

    return measure
