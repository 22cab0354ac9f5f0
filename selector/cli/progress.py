"""A progress bar on stderr. If stderr is not a terminal, occasional progress lines are printed instead."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_QUIET_SECONDS = 10.0


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield a callback that takes the name of the current step and the fraction completed."""
    if not sys.stderr.isatty():
        yield _lines()
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=1.0)
        yield lambda step, done: bar.update(task, description=step, completed=min(done, 0.999))


def _lines() -> Callable[[str, float], None]:
    last = time.monotonic()

    def report(step: str, done: float) -> None:
        nonlocal last
        if time.monotonic() - last >= _QUIET_SECONDS:
            last = time.monotonic()
            click.echo(f"{step}: {done:.0%}", err=True)

    return report
