"""Measure the regret of selector's default policy against `thompson` and other bandit libraries. Prints Markdown.

    .venv/bin/python -m benchmarks.regret DATA_PATH

Regret is the expected grade lost against the best arm on offer, summed over a run. The defaults were tuned on worlds
built from this same data, so the figures flatter them. Every run is seeded, and --jobs changes no figure.
"""

import os

# This must come before NumPy loads. Its threads would take every core, for matrices too small to gain from them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from benchmarks.regret_peers import DEFAULT, PLAYERS, THOMPSON, Player, missing_packages
from benchmarks.regret_worlds import RECIPES, DataError, Floats, Results, World, draw_world, read_results
from selector import __version__

SEEDS = 25
RESAMPLES = 5000

Regrets = dict[str, dict[str, list[float]]]  # by world and then by player, with one figure for each seed


class Ratio(NamedTuple):
    """The default policy's mean regret over a rival's, with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


class Comparison(NamedTuple):
    rivals: dict[str, str]  # the one with the least regret in each world
    ratios: dict[str, Ratio]
    overall: Ratio  # the geometric mean over the worlds


def play(world: World, player: Player) -> float:
    """The player's regret over the whole world. Grades that fall due after the last pick are never sent."""
    columns = {arm: column for column, arm in enumerate(world.arms)}
    picks: list[int] = []
    arriving: dict[int, list[int]] = defaultdict(list)
    for session, category in enumerate(world.categories):
        for earlier in arriving.pop(session, []):
            cell = earlier, picks[earlier]
            cost = None if world.costs is None else float(world.costs[cell])
            player.learn(earlier, world.arms[picks[earlier]], float(world.grades[cell]), cost)
        picks.append(columns[player.pick(session, world.arms[: world.on_offer[session]], category)])
        arriving[session + int(world.delays[session])].append(session)
    return world.regret(picks)


def play_seed(name: str, results: Results, sessions: int, seed: int, players: list[str]) -> dict[str, float]:
    world = draw_world(name, results, sessions, seed)
    return {player: play(world, PLAYERS[player].make(world, seed)) for player in players}


def measure(
    tables: dict[str, Results], lengths: dict[str, int], seeds: range, players: list[str], jobs: int
) -> Regrets:
    # Each seed goes through all the worlds, so that progress is even and data unfit for a world is refused early.
    runs = [(name, seed) for seed in seeds for name in lengths]
    calls = (
        delayed(play_seed)(name, tables[RECIPES[name].source], lengths[name], seed, players) for name, seed in runs
    )
    regrets: Regrets = {name: {player: [] for player in players} for name in lengths}
    began = time.monotonic()
    for done, scores in enumerate(Parallel(jobs, return_as="generator")(calls), start=1):
        name, seed = runs[done - 1]
        for player, regret in scores.items():
            regrets[name][player].append(regret)
        print(f"{done} of {len(runs)} after {time.monotonic() - began:.0f} s: {name}, seed {seed}", file=sys.stderr)
    return regrets


def compare(regrets: Regrets, rivals: list[str]) -> Comparison:
    """Hold the default against whichever rival did best in each world.

    The intervals come from resampling the seeds. All players keep the same seeds in a resample, and the best rival
    is chosen again in each.
    """
    rng = np.random.default_rng(0)
    best, samples = {}, {}
    for name, scores in regrets.items():
        table = np.array([scores[player] for player in (DEFAULT, *rivals)])
        seeds = table.shape[1]
        draws = np.vstack([np.arange(seeds), rng.integers(seeds, size=(RESAMPLES, seeds))])
        means = np.maximum(table[:, draws].mean(axis=2), 1e-9)  # a very short run may have no regret at all
        best[name] = rivals[int(means[1:, 0].argmin())]
        samples[name] = means[0] / means[1:].min(axis=0)
    overall = np.exp(np.log(list(samples.values())).mean(axis=0))
    return Comparison(best, {name: _ratio(sample) for name, sample in samples.items()}, _ratio(overall))


def _ratio(sample: Floats) -> Ratio:
    """The first figure is the measured one, and the rest are from resamples."""
    low, high = np.quantile(sample[1:], (0.025, 0.975))
    return Ratio(float(sample[0]), float(low), float(high))


def compare_all(regrets: Regrets, players: list[str]) -> dict[str, Comparison]:
    """The default against each other player, and against the best peer if any peer played."""
    comparisons = {player: compare(regrets, [player]) for player in players if player != DEFAULT}
    if peers := [player for player in players if player not in (DEFAULT, THOMPSON)]:
        comparisons["best peer"] = compare(regrets, peers)
    return comparisons


def mean_and_error(values: list[float]) -> str:
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.1f}"


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def world_table(regrets: Regrets, comparisons: dict[str, Comparison]) -> str:
    header = ["World", "Default", "Its worst seed", "`thompson`", "Ratio"]
    thompson, peer = comparisons[THOMPSON], comparisons.get("best peer")
    rows = []
    for name, scores in regrets.items():
        row = [f"`{name}`", mean_and_error(scores[DEFAULT]), f"{max(scores[DEFAULT]):.0f}"]
        row += [mean_and_error(scores[THOMPSON]), str(thompson.ratios[name])]
        if peer:
            row += [peer.rivals[name], mean_and_error(scores[peer.rivals[name]]), str(peer.ratios[name])]
        rows.append(row)
    last = ["Geometric mean", "", "", "", str(thompson.overall)]
    if peer:
        header += ["Best peer", "Its regret", "Ratio"]
        last += ["", "", str(peer.overall)]
    return markdown(header, [*rows, last])


def rival_table(comparisons: dict[str, Comparison]) -> str:
    rows = []
    for rival in sorted(comparisons.keys() & PLAYERS.keys(), key=lambda name: (-comparisons[name].overall.value, name)):
        ratios = [ratio.value for ratio in comparisons[rival].ratios.values()]
        rows.append([rival, str(comparisons[rival].overall), f"{min(ratios):.2f}", f"{max(ratios):.2f}"])
    return markdown(["One set-up for all worlds", "Ratio, geometric mean", "Lowest", "Highest"], rows)


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    worlds = {name: {"rival": comparison.rivals[name], **ratio._asdict()} for name, ratio in comparison.ratios.items()}
    return {"worlds": worlds, "geometric_mean": comparison.overall._asdict()}


def at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} will not do; give a whole number of {least} or more")
        return int(text)

    return parse


def parser_for_worlds(
    name: str, description: str | None, seeds: int, worlds: Collection[str]
) -> argparse.ArgumentParser:
    """Return a parser with the options of any benchmark that plays seeded worlds from the public data."""
    parser = argparse.ArgumentParser(
        f"python -m benchmarks.{name}", description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", metavar="DATA_PATH", type=Path, help="the folder that holds terminal-bench-2/ and openhands-index/")
    add("--seeds", metavar="N", type=at_least(2), default=seeds, help=f"runs of each world [{seeds}]")
    add("--first-seed", metavar="N", type=at_least(0), default=0, help="where the seeds start [0]")
    add("--world", metavar="NAME", choices=worlds, action="append", help=f"any of {', '.join(worlds)} [all]")
    add("--jobs", metavar="N", type=at_least(1), default=1, help="processes [1]")
    return parser


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = parser_for_worlds("regret", __doc__, SEEDS, RECIPES)
    add = parser.add_argument
    add("--sessions", metavar="N", type=at_least(10), help="in each run, for a quick try [2,000 to 4,000, by world]")
    add("--json", action="store_true", help="print JSON instead, with the regret of every run")
    return parser.parse_args(arguments)


def run(options: argparse.Namespace) -> str:
    lengths = {name: options.sessions or RECIPES[name].sessions for name in options.world or RECIPES}
    sources = dict.fromkeys(RECIPES[name].source for name in lengths)
    tables = {source: read_results(options.data, source) for source in sources}
    skipped = missing_packages()
    for package, reason in skipped.items():
        print(f"Skipping {package}: {reason}. Install it with: pip install -e '.[bench]'", file=sys.stderr)
    players = [name for name, entry in PLAYERS.items() if entry.package not in skipped]
    packages = [PLAYERS[player].package for player in players]
    versions = {package: __version__ if package == "selector" else version(package) for package in packages}
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    regrets = measure(tables, lengths, seeds, players, options.jobs)
    comparisons = compare_all(regrets, players)

    if options.json:
        setup = {"seeds": list(seeds), "sessions": lengths, "versions": versions, "skipped": skipped}
        ratios = {rival: comparison_json(comparison) for rival, comparison in comparisons.items()}
        return json.dumps({**setup, "regrets": regrets, "ratios": ratios}, indent=2)
    packages = [f"{package} {number}" for package, number in versions.items()]
    packages += [f"{package} skipped" for package in skipped]
    caption = (
        f"Seeds {seeds[0]} to {seeds[-1]}; {', '.join(packages)}.\n"
        "Regrets are means ± standard errors. A ratio is the default's regret over the rival's, with its 95% interval."
    )
    return "\n\n".join([caption, world_table(regrets, comparisons), rival_table(comparisons)])


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        print(run(parse_options(arguments)))
    except DataError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
