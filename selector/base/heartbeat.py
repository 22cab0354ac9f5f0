"""Lets long work show that it is making progress, so that a watchdog can tell it from a thread that is stuck."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


class _Watcher(threading.local):
    on_beat: Callable[[], None] | None = None


_watcher = _Watcher()


def watch(on_beat: Callable[[], None]) -> None:
    """Call this function at each beat of the current thread. Other threads' beats say nothing of this one."""
    _watcher.on_beat = on_beat


def beat() -> None:
    if on_beat := _watcher.on_beat:
        on_beat()


def beating(items: Iterable[T]) -> Iterator[T]:
    """Yield the items, with a beat for each."""
    for item in items:
        beat()
        yield item
