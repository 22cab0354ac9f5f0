"""Time this checkout against an earlier commit, in turns, on copies of one ledger that the earlier commit wrote.

    .venv/bin/python -m benchmarks.against_release [--commit 87f11d6] [--ledgers DIR] [ROW ...]

Both run on this Python and its libraries. docs/lab/benchmarks.md describes the rows.
"""

import argparse
import compileall
import os
import resource
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed_ledgers import World
from benchmarks.speed_load import CONNECTIONS, SESSIONS, calls_a_second
from benchmarks.speed_processes import process
from benchmarks.speed_rows import Measure
from rigs.processes import REPO, daemon, own_environment, positive, progress, scratch
from selector.base import layout
from selector.cli.tables import print_table
from selector.store import settings_file

Gauge = Callable[[Path, Path], AbstractContextManager[Measure]]  # takes a tree of source, and a state folder

SHORT, LONG = 6_400, 184_000  # sessions
# Prints the milliseconds for one select and reward, each time that it is sent a line.
_PLAYER = """
import random, sys, time
from selector import Selector
rng = random.Random(0)
with Selector.open(sys.argv[1]) as selector:
    for _ in sys.stdin:
        began = time.perf_counter()
        for n in range(200):
            decision = selector.select({"category": f"c{n % 5}"})
            selector.reward(decision.id, float(rng.random() < 0.5))
        print((time.perf_counter() - began) / 200 * 1e3, flush=True)
"""


def python_in(tree: Path, code: str) -> list[str]:
    return [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(tree)!r})\n{code}"]


def selector_in(tree: Path) -> list[str]:
    return python_in(tree, "from selector.cli.main import main; main()")


@contextmanager
def from_python(tree: Path, state: Path, served: bool) -> Iterator[Measure]:
    pipe, env = subprocess.PIPE, own_environment() | {"OPENBLAS_NUM_THREADS": "1"}
    with (
        daemon(state, selector_in(tree)) if served else nullcontext(),
        subprocess.Popen([*python_in(tree, _PLAYER), str(state)], 0, stdin=pipe, stdout=pipe, env=env) as player,
    ):

        def measure() -> float:
            assert player.stdin
            assert player.stdout
            player.stdin.write(b"\n")
            return float(player.stdout.readline())

        yield measure


@contextmanager
def under_load(tree: Path, state: Path) -> Iterator[Measure]:
    with daemon(state, selector_in(tree)):
        world = World()
        yield lambda: 1e3 / calls_a_second(state / layout.SOCKET, world)


@contextmanager
def cli_select(tree: Path, state: Path, served: bool) -> Iterator[Measure]:
    with daemon(state, selector_in(tree)) if served else nullcontext():
        yield process(*selector_in(tree), "--state", state, "select")


@contextmanager
def cpu_of(tree: Path, state: Path, words: tuple[str, ...]) -> Iterator[Measure]:
    def measure() -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [*selector_in(tree), "--state", str(state), *words]
        ran = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=own_environment())
        if ran.returncode > 1:  # 1 is an audit's finding
            sys.exit(ran.stderr.decode())
        return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1e3

    yield measure


ROWS: dict[str, tuple[Gauge, int, int]] = {  # with the sessions in its ledger, and its turns
    "durable": (partial(from_python, served=False), SHORT, 15),
    "daemon": (under_load, SHORT, 7),
    "daemon-python": (partial(from_python, served=True), SHORT, 7),
    "cli-select": (partial(cli_select, served=True), SHORT, 100),
    "cli-direct": (partial(cli_select, served=False), SHORT, 15),
    "export": (partial(cpu_of, words=("export", "--format", "csv")), LONG, 7),
    "audit": (partial(cpu_of, words=("audit",)), LONG, 7),
}


def played(shelf: Path, release: Path, sessions: int) -> Path:
    """Return a state folder with about this many sessions, which the release's own daemon picked and was told of."""
    kept, world = shelf / f"{release.name}-{sessions}-sessions", World()
    if not kept.exists():
        with scratch() as top:
            (state := top / "state").mkdir()
            (state / layout.SETTINGS).write_bytes(
                settings_file.render({"arms": world.arms, "audit": {"schedule": "off"}})
            )
            with daemon(state, selector_in(release)):
                for turn in range(turns := round(sessions / (CONNECTIONS * SESSIONS))):
                    calls_a_second(state / layout.SOCKET, world)
                    progress(f"playing {sessions:,} sessions", turn + 1, turns)
            shutil.move(state, kept)
    return kept


def compare(name: str, trees: tuple[Path, Path], shelf: Path, repeats: int | None) -> list[str]:
    gauge, sessions, turns = ROWS[name]
    ledger, times = played(shelf, trees[1], sessions), list[list[float]]()
    with ExitStack() as stack:
        states = [shutil.copytree(ledger, stack.enter_context(scratch()) / "state") for _ in trees]
        for tree, state in zip(trees, states, strict=True):  # so that each has its own snapshot of the state
            subprocess.run([*selector_in(tree), "--state", state, "select"], capture_output=True, check=True)
        os.sync()
        measures = [stack.enter_context(gauge(tree, state)) for tree, state in zip(trees, states, strict=True)]
        for turn in range(total := (repeats or turns) + (sessions == SHORT)):  # a quick row is warmed up first
            times.append([measure() for measure in measures])
            progress(name, turn + 1, total)
    ours, theirs = (median(each) for each in zip(*times[sessions == SHORT :], strict=True))
    return [name, f"{ours:,.{3 * (ours < 10)}f} ms", f"{theirs:,.{3 * (theirs < 10)}f} ms", f"{ours / theirs:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", metavar="ROW", nargs="*", help=f"any of {', '.join(ROWS)} [all]")
    parser.add_argument("--commit", default="87f11d6", help="the commit to compare with [the first release]")
    parser.add_argument("--repeats", type=positive, help="turns of each row [from 7 to 100, by the row]")
    parser.add_argument("--ledgers", type=Path, metavar="DIR", help="keep the ledgers here, for the next run")
    options = parser.parse_args()
    for name in set(options.rows) - set(ROWS):
        parser.error(f"there is no row {name!r}; choose from {', '.join(ROWS)}")
    source = subprocess.run(["git", "archive", options.commit, "selector"], cwd=REPO, capture_output=True)
    if source.returncode:
        parser.error(f"{source.stderr.decode().strip()}; this needs a clone with that commit")
    with scratch() as folder:
        (release := folder / options.commit.replace("/", "-")).mkdir()
        subprocess.run(["tar", "-x"], input=source.stdout, cwd=release, check=True)
        for tree in (REPO, release):
            compileall.compile_dir(tree / "selector", quiet=1)  # as every install does
        (shelf := options.ledgers or folder).mkdir(parents=True, exist_ok=True)
        lines = [compare(name, (REPO, release), shelf, options.repeats) for name in options.rows or ROWS]
    print_table(["row", "this checkout", options.commit, "ratio"], lines)
    print(f"\nMedians. {os.cpu_count()} cores, load average {os.getloadavg()[1]:.1f}.")


if __name__ == "__main__":
    main()
