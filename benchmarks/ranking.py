"""Measure pairwise ranking: its agreement with choix, the judgments that each strategy needs, and its intervals.

    .venv/bin/python -m benchmarks.ranking VOTES.csv [VOTES.csv ...] [--plot FILE.png]

Each file has raw votes, in the columns model_a, model_b and winner (a, b or tie). It needs the extras `bench` and
`plot`, and prints Markdown.
"""

import argparse
import csv
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.special import expit
from scipy.stats import spearmanr

from rigs.processes import positive, progress
from selector.lab import Report, Runs, pairwise
from selector.lab.comparison import paired
from selector.lab.pairwise.strategies import STRATEGIES

MADE_UP_ARMS, MADE_UP_BUDGET = 40, 240


def against_choix(report: Report, wins: list[tuple[str, str]]) -> float:
    import choix

    places = {row["arm"]: place for place, row in enumerate(report.results)}
    theirs = choix.ilsr_pairwise(len(places), [(places[won], places[lost]) for won, lost in wins], alpha=0.01)
    return float(spearmanr([row["strength"] for row in report.results], theirs).statistic)


def agreement(paths: list[Path]) -> None:
    print("| Votes | Ranked | Judgments | Reliability | Spearman with choix |\n|---|---|---|---|---|")
    for path in paths:
        with path.open(encoding="utf-8") as file:
            raw = [(row["model_a"], row["model_b"], row["winner"]) for row in csv.DictReader(file)]
        # choix knows no ties, so it gets a win twice, and a tie once each way.
        halves = [
            (a, b) if each == "a" else (b, a) for a, b, won in raw for each in ("ab" if won == "tie" else won * 2)
        ]
        votes = pairwise.Votes.read(path)
        reservoir = votes.majority()
        majorities = [(a, b) if won else (b, a) for a, b, won in reservoir.rows]
        for name, report, wins in (
            ("all", pairwise.rank(votes), halves),
            ("majority", pairwise.rank(reservoir), majorities),
        ):
            cells = f"{report.details['judgments']:,} | {report.details['reliability']:.3f}"
            print(f"| {path.name} | {name} | {cells} | {against_choix(report, wins):.4f} |", flush=True)


def strategies(path: Path, seeds: int, plot: Path | None) -> None:
    runs = Runs(seeds, progress=lambda _, done: progress(path.name, round(done * 100), 100))
    report = pairwise.compare_strategies(pairwise.Votes.read(path).majority(), runs)
    print(f"\n{path.name}: {report.title}\n\n| {' | '.join(column.header for column in report._columns)} |")
    print("|---" * len(report._columns) + "|")
    for row in report.results:
        print(f"| {' | '.join(column.shown(row) for column in report._columns)} |")
    print("\n" + " ".join(report.summary), flush=True)
    if plot:
        from PIL import Image

        with tempfile.TemporaryDirectory() as folder, Image.open(report.save(folder)[-1]) as posterior:
            posterior.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(plot, optimize=True)


def made_up(spread: float, seed: int) -> tuple[dict[str, float], pairwise.Reservoir]:
    rng = np.random.default_rng([seed, round(10 * spread)])
    drawn = rng.normal(0, spread, MADE_UP_ARMS)
    truth = {f"arm{n}": float(strength) for n, strength in enumerate(drawn - drawn.mean())}
    rows = [(a, b, rng.random() < expit(truth[a] - truth[b])) for a, b in combinations(truth, 2)]
    return truth, pairwise.Reservoir.from_rows(rows)


def known_truth(panels: int) -> None:
    print(f"\nSpearman with the truth after {MADE_UP_BUDGET} judgments of {MADE_UP_ARMS} arms, and coverage\n")
    print(f"| Spread | {' | '.join(STRATEGIES)} | informative less random |\n" + "|---" * (len(STRATEGIES) + 2) + "|")
    for spread in (0.5, 1.0, 2.0):
        quality, covered = ({name: list[float]() for name in STRATEGIES} for _ in range(2))
        for seed in range(panels):
            truth, reservoir = made_up(spread, seed)
            for name in STRATEGIES:
                rows = pairwise.rank(reservoir, pairwise.Plan(name, seed, MADE_UP_BUDGET, reliability=1)).results
                true, ends = [truth[row["arm"]] for row in rows], [row["strength_interval"] for row in rows]
                quality[name].append(float(spearmanr([row["strength"] for row in rows], true).statistic))
                covered[name] += [low <= each <= high for each, (low, high) in zip(true, ends, strict=True)]
            progress(f"spread {spread}", seed + 1, panels)
        cells = " | ".join(f"{np.mean(quality[name]):.3f} ({np.mean(covered[name]):.0%})" for name in STRATEGIES)
        gain = " to ".join(f"{end:+.3f}" for end in paired(quality["informative"], quality["random"]).interval or ())
        print(f"| {spread:g} | {cells} | {gain} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("votes", type=Path, nargs="+")
    parser.add_argument("--seeds", type=positive, default=40, help="for each strategy, and made-up panels [40]")
    parser.add_argument("--plot", type=Path, help="where to draw the strategies on the first file")
    options = parser.parse_args()
    agreement(options.votes)
    for place, path in enumerate(options.votes):
        strategies(path, options.seeds, None if place else options.plot)
    known_truth(options.seeds)


if __name__ == "__main__":
    main()
