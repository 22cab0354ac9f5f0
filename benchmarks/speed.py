"""Measure each row beside its reference, and fail if a ratio misses its target.

    .venv/bin/python -m benchmarks.speed [--ledgers DIR] [ROW ...]

The two are measured in turns and compared by their medians, so the ratio says more about selector than about the
machine. docs/lab/benchmarks.md describes the rows. Those against River need the extra `bench`.
To add a row, write a context manager that yields a Pair, and list it in the ROWS of one of the speed_*.py.
"""

import argparse
import compileall
import os
import platform
import sys
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from statistics import median

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy is loaded: idle BLAS threads would count as CPU time

import selector
from benchmarks import speed_library, speed_load, speed_processes
from benchmarks.speed_ledgers import Shelf
from benchmarks.speed_rows import Row
from rigs.processes import positive, progress, scratch
from selector.cli.tables import print_table

WARM_UP = 1
ROWS = [*speed_library.ROWS, *speed_processes.ROWS, *speed_load.ROWS]


def measure(row: Row, shelf: Shelf, repeats: int) -> tuple[float, float]:
    """The median of the subject, and of the reference."""
    subject, reference = [], []
    with row.prepare(shelf) as pair:
        for turn in range(1, WARM_UP + repeats + 1):
            subject.append(pair.subject())
            reference.append(pair.reference())
            progress(row.name, turn, WARM_UP + repeats)
    return median(subject[WARM_UP:]), median(reference[WARM_UP:])


def benchmark(rows: list[Row], shelf: Shelf, repeats: int | None = None) -> bool:
    """Prints the table, and gives whether every row met its target."""
    lines, all_met = [], True
    for row in rows:
        subject, reference = measure(row, shelf, repeats or row.repeats)
        met, verdict = row.verdict(subject / reference)
        figures = [f"{figure:{',.0f' if figure >= 100 else '.3g'}} {row.unit}" for figure in (subject, reference)]
        lines.append([row.name, row.reference, *figures, f"{subject / reference:.2f}", verdict])
        all_met &= met
    print_table(["row", "against", "figure", "reference", "ratio", "target"], lines, left=2)
    machine = f"{platform.machine()}, {os.cpu_count()} cores, load average {os.getloadavg()[1]:.1f}"
    print(f"\nMedians. Python {platform.python_version()}, {machine}.")
    return all_met


def main() -> None:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", metavar="ROW", nargs="*", help=f"'million-*', or any of {', '.join(names)} [all]")
    parser.add_argument("--repeats", type=positive, help="turns of each row [from 3 to 60, by the row]")
    parser.add_argument("--ledgers", type=Path, metavar="DIR", help="keep the ledgers here (1 GB), for the next run")
    options = parser.parse_args()
    for pattern in options.rows:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"there is no row {pattern!r}; choose from {', '.join(names)}")
    compileall.compile_dir(Path(selector.__file__).parent, quiet=1)  # as every install does
    rows = [row for row in ROWS if any(fnmatch(row.name, pattern) for pattern in options.rows or ["*"])]
    if any("River" in row.reference for row in rows) and not find_spec("river"):
        parser.error("River is not installed; run pip install -c constraints.txt -e '.[bench]', or name other rows")
    with scratch() as folder:
        sys.exit(0 if benchmark(rows, Shelf(options.ledgers or folder), options.repeats) else 1)


if __name__ == "__main__":
    main()
