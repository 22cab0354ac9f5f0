"""Rebuild selector/discovery/leaderboards.toml, the per-model scores that `selector init` offers.

DATA_PATH holds openhands-index/runs.csv and terminal-bench-2/runs.csv, with a row for each submission and the columns
harness, model, date, pct (recomputed from its tasks) and published_pct. The first also has benchmark and included.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import tomlkit

from selector.config.published import Score
from selector.history.benchmark_ease import are_linked, net_of_ease

TABLE = Path(__file__).resolve().parent.parent / "selector/discovery/leaderboards.toml"
_MAX_GAP = 0.15  # in points; a run whose tasks do not add up to its published score is left out

Run = dict[str, str]


class Origin(NamedTuple):
    folder: str
    heading: str
    title: str
    source: str
    wants: Callable[[Run], bool]


# Of the index's five benchmarks, only SWE-bench has every model on the same 500 tasks and no run that looks broken.
# Its costs are left out: some were rescaled at the source, and others are far from the published ones.
ORIGINS = {
    "openhands-swe-bench": Origin(
        "openhands-index",
        "SWE",
        "SWE-bench in the OpenHands Index",
        "Derived from results by the OpenHands team, whose runner may make up to three attempts at a task:"
        " github.com/OpenHands/openhands-index-results at 3015ac6.",
        lambda run: run["benchmark"] == "swe-bench" and run["included"] == "True",
    ),
    "terminal-bench-2": Origin(
        "terminal-bench-2",
        "TB2",
        "Terminal-Bench 2.0",
        "Derived from results by the Terminal-Bench team and its submitters, collected by Ge, Kryvosheieva and others"
        " (arXiv 2604.00594): github.com/dariakryvosheieva/agent-psychometrics at 62851ff.",
        lambda run: True,
    ),
}


def adds_up(run: Run) -> bool:
    return not run["published_pct"] or abs(float(run["pct"]) - float(run["published_pct"])) <= _MAX_GAP


def model_scores(runs: list[Run]) -> dict[str, float]:
    """Return each model's score under the average harness, so that being run by a good harness is no advantage."""
    shares = defaultdict(list)
    for run in runs:
        shares[run["model"], run["harness"]].append(float(run["pct"]) / 100)
    cells = {cell: Score(fmean(each)) for cell, each in shares.items()}
    if not are_linked(cells):
        raise SystemExit("error: some harnesses share no model with the others, so they cannot be compared")
    return {model: round(net.score, 3) for model, net in sorted(net_of_ease(cells).items())}


def render(data: Path) -> str:
    tables = {}
    for name, origin in ORIGINS.items():
        with (data / origin.folder / "runs.csv").open(encoding="utf-8-sig", newline="") as file:
            runs = [run for run in csv.DictReader(file) if origin.wants(run) and adds_up(run)]
        about = {"heading": origin.heading, "title": origin.title, "date": max(run["date"] for run in runs)}
        tables[name] = about | {"source": origin.source, "scores": model_scores(runs)}
    return f"# Written by scripts/build_leaderboards.py. Do not edit it.\n\n{tomlkit.dumps(tables)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_PATH")
    try:
        TABLE.write_text(render(parser.parse_args().data), encoding="utf-8")
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}")
    except KeyError as error:
        parser.error(f"a runs.csv has no column {error}")
    print(f"Wrote {TABLE}")


if __name__ == "__main__":
    main()
