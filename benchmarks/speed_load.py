"""The rows of speed.py that keep a daemon busy: its throughput, and how long a select waits behind long work."""

import multiprocessing
import selectors
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from statistics import quantiles

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from benchmarks.speed_ledgers import MEDIUM, SMALL, Shelf, World
from benchmarks.speed_rows import Pair, Row, timed
from rigs.processes import SELECTOR, daemon, own_environment, wait_until
from selector import Selector
from selector.base import layout
from selector.client.transport import LocalTransport, new_key
from selector.daemon.serve import SERVER_OPTIONS

CONNECTIONS = 32
SESSIONS = 100  # on each connection, in one turn
SELECTS = 500  # at least, for one p99
PAUSE = 0.002  # seconds between two sessions
IMPORTED_ROWS = 10_000

Caller = Generator[bytes, bytes, None]  # gives requests, and is sent the body of each reply


class _Picked(msgspec.Struct):
    id: str = "0" * 16
    arm: str = "h0:m0"


def _post(operation: str, **fields: object) -> bytes:
    body = msgspec.json.encode(fields)
    return b"POST /v1/%b HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%b" % (operation.encode(), len(body), body)


def _sessions(world: World) -> Caller:
    for _ in range(SESSIONS):
        picked = msgspec.json.decode((yield _post("select", key=new_key(), context=world.context())), type=_Picked)
        yield _post("reward", key=new_key(), id=picked.id, grade=world.grade(picked.arm))


def _reply(connection: socket.socket) -> bytes:
    received = b""
    while more := connection.recv(2**16):
        received += more
        head, gap, body = received.partition(b"\r\n\r\n")
        if gap and len(body) == int(head.partition(b"content-length: ")[2].partition(b"\r")[0]):
            if not head.startswith(b"HTTP/1.1 200"):
                break
            return body
    sys.exit(f"error: a call under load was answered with {received!r}")


def calls_a_second(address: Path, world: World) -> float:
    with ExitStack() as stack:
        waiting, began = stack.enter_context(selectors.DefaultSelector()), time.perf_counter()
        connections = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(CONNECTIONS)]
        for connection in connections:
            connection.connect(str(address))
            caller = _sessions(world)
            waiting.register(connection, selectors.EVENT_READ, (connection, caller))
            connection.sendall(next(caller))
        while waiting.get_map():
            for connection, caller in (key.data for key, _ in waiting.select()):
                try:
                    connection.sendall(caller.send(_reply(connection)))
                except StopIteration:
                    waiting.unregister(connection)
        return 2 * SESSIONS * CONNECTIONS / (time.perf_counter() - began)


def _serve_nothing(address: Path) -> None:
    async def empty(request: object) -> Response:
        return Response(b"{}", media_type="application/json")

    uvicorn.run(
        Starlette(routes=[Route(f"/v1/{name}", empty, methods=["POST"]) for name in ("select", "reward")]),
        uds=str(address),
        **SERVER_OPTIONS,
    )


@contextmanager
def throughput(shelf: Shelf) -> Iterator[Pair]:
    with shelf.copy(SMALL) as state, daemon(state):
        address, world = state.with_name("empty.sock"), World()
        empty = multiprocessing.get_context("spawn").Process(target=_serve_nothing, args=[address])
        empty.start()
        try:
            wait_until(address.exists, "the empty route is served")
            yield Pair(partial(calls_a_second, state / layout.SOCKET, world), partial(calls_a_second, address, world))
        finally:
            empty.kill()
            empty.join()


def p99(selector: Selector, world: World, work: Callable[[], object] | None = None) -> float:
    """Of one caller's selects, in milliseconds. `work` is done over and over meanwhile, and each time to its end."""
    waits: list[float] = []
    enough = threading.Event()

    def keep_busy() -> None:
        while work and not enough.is_set():
            work()

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            while not (enough.is_set() and busy.done()):
                waits.append(world.play(selector))
                time.sleep(PAUSE)
                if len(waits) >= SELECTS:
                    enough.set()
        finally:
            enough.set()
        busy.result()
    return quantiles(waits, n=100)[-1] * 1e3


def longest(selector: Selector, world: World, work: Callable[[], object]) -> float:
    """The longest that a call of one caller waits while `work` is done once, in milliseconds."""
    waits = [0.0]
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(work)
        while not busy.done():
            began = time.perf_counter()
            world.play(selector)
            waits.append(time.perf_counter() - began)
            time.sleep(PAUSE)
        busy.result()
    return max(waits) * 1e3


def reading(operation: str, state: Path) -> Callable[[], object]:
    return partial(LocalTransport(state, None).send, operation, b"{}")


@contextmanager
def waits_behind(command: str, shelf: Shelf, served: bool = True) -> Iterator[Pair]:
    """The longest wait during a command, against the time that the command takes. {grade} is new at each turn."""
    with shelf.copy(MEDIUM) as state, daemon(state) if served else nullcontext(), Selector.open(state) as selector:
        world = World()

        def work() -> None:
            words = [*SELECTOR, "--state", str(state), *command.format(grade=world.rng.random()).split()]
            subprocess.run(words, capture_output=True, env=own_environment(), check=True)

        yield Pair(partial(longest, selector, world, work), timed(work))


def importing(state: Path) -> Callable[[], object]:
    world, numbers = World(), count()
    rows = [(arm, world.context()["category"], world.grade(arm)) for arm in world.rng.choices(world.arms, k=100)]
    lines = "".join(f"{new_key()}-@,{arm},{kind},{grade}\n" for arm, kind, grade in rows * (IMPORTED_ROWS // 100))

    def work() -> None:
        table = state.with_name(f"table{next(numbers)}.csv")
        table.write_text("id,arm,category,grade\n" + lines.replace("@", table.stem))
        command = [*SELECTOR, "--state", str(state), "import", str(table)]
        subprocess.run(command, capture_output=True, env=own_environment(), check=True)

    return work


@contextmanager
def waits_during(work_on: Callable[[Path], Callable[[], object]], shelf: Shelf) -> Iterator[Pair]:
    with shelf.copy(MEDIUM) as state, daemon(state), Selector.open(state) as selector:
        world = World()
        yield Pair(partial(p99, selector, world, work_on(state)), partial(p99, selector, world))


ROWS = [
    Row("daemon", "an empty route", throughput, at_least=0.3, repeats=7, unit="calls/s"),
    Row("p99-audit", "the idle p99", partial(waits_during, partial(reading, "audit")), 5, repeats=3),
    Row("p99-import", "the idle p99", partial(waits_during, importing), 5, repeats=3),
    Row("p99-dashboard", "the idle p99", partial(waits_during, partial(reading, "overview")), 5, repeats=3),
    *(
        Row(
            f"wait-{name}{'' if served else '-direct'}",
            "the command",
            partial(waits_behind, command, served=served),
            share,
            repeats=1,
        )
        for name, command, share in (
            ("amend-preview", "amend --since 60d --grade {grade}", 0.1),
            ("amend", "amend --since 1d --grade {grade} --apply", None),
            ("amend-all", "amend --since 60d --grade {grade} --apply", None),
            ("rebuild-preview", "rebuild", 0.1),
            ("rebuild", "rebuild --apply", 0.2),
        )
        for served in (True, False)
    ),
]
