"""The rows of speed.py that time a command, or a daemon with a long history against one with a short one."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from benchmarks.speed_ledgers import LARGE, MANY_ARMS, MANY_CONTEXTS, SMALL, History, Shelf, World
from benchmarks.speed_rows import Measure, Pair, Row, timed
from rigs.processes import daemon, own_environment
from selector import Selector
from selector.client.transport import LocalTransport

Gauge = Callable[[Path, World], AbstractContextManager[Measure]]

SHORT_HISTORY = f"the same at {SMALL.events:,} events"
_PLAIN = "the same at 20 arms and 5 contexts"


def process(*command: str | Path) -> Measure:
    environment = own_environment() | {"OPENBLAS_NUM_THREADS": "1"}  # as selector sets it, so that NumPy starts alike
    return timed(partial(subprocess.run, command, stdout=subprocess.DEVNULL, env=environment, check=True))


@contextmanager
def cli_select(shelf: Shelf, served: bool, reference: str) -> Iterator[Pair]:
    executable = Path(sys.executable).with_name("selector")
    with shelf.copy(SMALL) as state, daemon(state) if served else nullcontext():
        yield Pair(process(executable, "--state", state, "select"), process(sys.executable, "-c", reference))


@contextmanager
def start_up(state: Path, world: World) -> Iterator[Measure]:
    def measure() -> float:
        began = time.perf_counter()
        with daemon(state):
            return (time.perf_counter() - began) * 1e3

    yield measure


@contextmanager
def select(state: Path, world: World) -> Iterator[Measure]:
    with daemon(state), Selector.open(state) as selector:
        yield lambda: sum(world.play(selector) for _ in range(100)) / 100 * 1e3


@contextmanager
def read(operation: str, state: Path, world: World) -> Iterator[Measure]:
    with daemon(state):
        yield timed(partial(LocalTransport(state, None).send, operation, b"{}"))


@contextmanager
def resident(state: Path, world: World) -> Iterator[Measure]:
    with daemon(state) as served, Selector.open(state) as selector:

        def megabytes() -> float:
            for _ in range(200):
                world.play(selector)
            selector.status()
            [kilobytes] = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{served.pid}/status").read_text())
            return int(kilobytes) / 1024

        yield megabytes


@contextmanager
def against_small(gauge: Gauge, history: History, shelf: Shelf) -> Iterator[Pair]:
    with (
        shelf.copy(history) as state,
        shelf.copy(SMALL) as small,
        gauge(state, history.world()) as subject,
        gauge(small, SMALL.world()) as reference,
    ):
        yield Pair(subject, reference)


_GAUGES: dict[str, tuple[Gauge, int, str]] = {
    "start": (start_up, 5, "ms"),
    "select": (select, 11, "ms"),
    "status": (partial(read, "status"), 30, "ms"),
    "resident": (resident, 3, "MB"),
    "overview": (partial(read, "overview"), 7, "ms"),
}
_HISTORIES = {
    "million": (LARGE, SHORT_HISTORY, 1.5),
    "arms": (MANY_ARMS, _PLAIN, None),
    "contexts": (MANY_CONTEXTS, _PLAIN, None),
}

ROWS = [
    Row("cli-select", "python -c pass", partial(cli_select, served=True, reference="pass"), 5),
    Row("cli-direct", "import numpy", partial(cli_select, served=False, reference="import numpy"), 2.5, repeats=15),
    *(
        Row(f"{scale}-{name}", reference, partial(against_small, gauge, history), at_most, repeats=repeats, unit=unit)
        for scale, (history, reference, at_most) in _HISTORIES.items()
        for name, (gauge, repeats, unit) in _GAUGES.items()
    ),
]
