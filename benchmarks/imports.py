"""Measure how an import's time and memory grow with its rows, and how long selections wait meanwhile. Prints Markdown.

    .venv/bin/python -m benchmarks.imports [--rows N ...] [--check TABLE]

--check imports a table with the columns harness, model and reward, and holds each arm's count and mean against pandas.
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from random import Random

from rigs.processes import SELECTOR, daemon, own_environment, positive, scratch
from selector import Selector

ARMS = [f"harness{n % 4}:model{n}" for n in range(40)]


def write_table(path: Path, rows: int) -> None:
    """With ids and times in no order, which is the hardest case for the sort and for the ledger's index."""
    rng = Random(0)
    with path.open("w") as table:
        table.write("id,time,arm,category,grade,cost\n")
        for _ in range(rows):
            when, kind = 1_700_000_000 + rng.randrange(50_000_000), f"kind{rng.randrange(6)}"
            table.write(f"{rng.getrandbits(64):016x},{when},{rng.choice(ARMS)},{kind},{rng.random():.2f},0.75\n")


def start(state: Path, *words: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [*SELECTOR, "--state", str(state), *words], stdout=subprocess.DEVNULL, env=own_environment()
    )


def finish(process: "subprocess.Popen[bytes]") -> tuple[float, float]:
    """Its CPU seconds, and its peak memory in MB."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"error: {process.args!r} ended with status {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def growth(folder: Path, sizes: list[int]) -> None:
    print("| Rows | CPU time a row | Against the first | Peak memory | Against the first |\n|---|---|---|---|---|")
    first = None
    for rows in sizes:
        write_table(folder / "table.csv", rows)
        seconds, memory = finish(start(folder / f"direct{rows}", "import", str(folder / "table.csv"), "--add-arms"))
        if (sessions := Selector.open(folder / f"direct{rows}").status().sessions) != rows:
            sys.exit(f"error: {rows:,} rows became {sessions:,} sessions")
        first = first or (seconds / rows, memory)
        pace = f"{seconds / rows * 1e6:.0f} µs | {seconds / rows / first[0]:.2f}"
        print(f"| {rows:,} | {pace} | {memory:.0f} MB | {memory / first[1]:.2f} |", flush=True)


def waits(folder: Path) -> None:
    state = folder / "served"
    finish(start(state, "init", *(f"--arm={arm}" for arm in ARMS)))
    with daemon(state), Selector.open(state) as selector:
        began, importing, times = time.monotonic(), start(state, "import", str(folder / "table.csv")), []
        while importing.poll() is None:
            asked = time.monotonic()
            selector.select()
            times.append(time.monotonic() - asked)
            time.sleep(0.1)
    if importing.returncode:
        sys.exit(f"error: the import through the daemon ended with status {importing.returncode}")
    print(
        f"\nThrough a daemon it took {time.monotonic() - began:.0f} s, during which {len(times):,} selections waited"
        f" {statistics.median(times) * 1e3:.0f} ms at the median and {max(times) * 1e3:,.0f} ms at most."
    )


def check(folder: Path, table: Path) -> None:
    import pandas

    finish(start(folder / "checked", "import", str(table), "--add-arms"))
    rows = pandas.read_csv(table)
    expected = rows.groupby(rows.harness + ":" + rows.model).reward.agg(["count", "mean"])
    arms = Selector.open(folder / "checked").status().arms
    for name, count, mean in expected.itertuples():
        if arms[name].rewards != count or not math.isclose(arms[name].lifetime_mean or 0.0, mean):
            sys.exit(
                f"error: {name} has {arms[name].rewards} grades at {arms[name].lifetime_mean}, not {count} at {mean}"
            )
    print(f"\nAll {len(expected)} arms of {len(rows):,} rows have the count and the mean that pandas computes.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=positive, nargs="+", default=[125_000, 250_000, 1_000_000], metavar="N")
    parser.add_argument("--check", type=Path, metavar="TABLE")
    options = parser.parse_args()
    with scratch() as folder:
        growth(folder, list(dict.fromkeys(options.rows)))
        waits(folder)
        if options.check:
            check(folder, options.check)


if __name__ == "__main__":
    main()
