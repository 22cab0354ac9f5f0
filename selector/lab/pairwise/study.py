"""Measure how many judgments each strategy needs, taking the fit to the whole reservoir as the truth."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from selector.base.errors import Refused
from selector.lab import plots
from selector.lab.comparison import Runs, estimate_of, paired, standings, verdict
from selector.lab.pairwise.model import agreement, fit
from selector.lab.pairwise.report import rank
from selector.lab.pairwise.reservoir import Reservoir
from selector.lab.pairwise.run import Plan, RankingRun
from selector.lab.pairwise.strategies import STRATEGIES
from selector.lab.pairwise.votes import Votes, reservoir_of
from selector.lab.reports import Column, Report, Row
from selector.policies.base import Floats

GOOD = 0.95  # the target Spearman correlation with the fit to all judgments
_POINTS = 30
_COLUMNS = (
    Column("strategy", "strategy"),
    Column("needed", "needed", ",.0f"),
    Column("needed_interval", "95% interval", ",.0f"),
    Column("fewer", "fewer than random", ",.0f"),
    Column("fewer_interval", "95% interval", ",.0f"),
    Column("stopped_at", "stops at", ",.0f"),
    Column("quality_at_stop", "Spearman there", ".3f"),
)


class StudyRun(NamedTuple):
    quality: Floats
    stopped_at: int
    quality_at_stop: float


def compare_strategies(
    reservoir: Reservoir | Votes,
    runs: Runs | None = None,
    *,
    reliability: float = 0.9,
    warm: Mapping[str, float] | None = None,
) -> Report:
    """Measure how many judgments each strategy for choosing pairs needs.

    On each seed, every strategy works through the whole reservoir. The number `needed` is the point from which its
    ranking keeps a Spearman correlation of at least 0.95 with the fit to all judgments.

    Args:
        reservoir: The judgments. Reduce `Votes` with `Votes.majority` first.
        runs: The seeds and the parallelism. The default is 10 seeds.
        reliability: The threshold of the stopping rule, as in `Plan`. The report shows where it would stop each run.
        warm: Initial scores by arm, as in `Plan`.

    Returns:
        A report with one row for each strategy, the one that needs the fewest judgments first.

    Raises:
        Refused: `reservoir` is `Votes`, has fewer judgments than arms or ranks all arms equally, or another argument is
            invalid.
    """
    runs, plan = runs or Runs(), Plan(reliability=reliability, warm=warm or {})
    reservoir = reservoir_of(reservoir)
    truth = fit(reservoir._wins).mean
    if len(reservoir) < len(truth) or not agreement(truth, truth):
        raise Refused("the reservoir leaves no pair to choose, or no order to find; compare on one with more judgments")
    steps = np.unique(np.linspace(len(truth) - 1, len(reservoir), _POINTS).round().astype(int)).tolist()
    trials = runs.of(
        {name: partial(trial, reservoir, truth, steps, replace(plan, strategy=name)) for name in STRATEGIES}
    )
    needs = {name: [needed(steps, each.quality, GOOD) for each in trials[name]] for name in trials}
    behind = standings(needs, lower_is_better=True)
    rows = [_row(name, trials[name], needs) for name in behind]
    best, summary = rows[0], verdict(behind)
    if best["strategy"] != "random":
        share = best["fewer"] / (best["needed"] + best["fewer"])
        summary.append(f"It needs {best['fewer']:,.0f} fewer judgments than random, or {share:.0%}.")
    lines = {name: (np.array(steps, dtype=float), np.array([each.quality for each in trials[name]])) for name in behind}
    details = {"seeds": runs.seeds, "identity": reservoir.identity, "ranking": rank(reservoir).results}
    details["quality"] = {"judgments": steps} | {
        name: seeds.mean(axis=0).tolist() for name, (_, seeds) in lines.items()
    }
    title = f"Judgments needed for a Spearman of {GOOD} with the fit to all {len(reservoir):,}, on {len(truth):,} arms"
    draw = partial(plots.curves, lines=lines, x_label="Judgments used", y_label="Spearman with the whole fit")
    return Report(title, rows, summary, list(reservoir.notes), details, _COLUMNS, draw)


def trial(reservoir: Reservoir, truth: Floats, steps: list[int], plan: Plan, seed: int) -> StudyRun:
    run, stopped = RankingRun(reservoir._manifest, replace(plan, seed=seed)), 0
    for step in range(1, len(reservoir) + 1):
        pair = run.next_pair()
        run.record(pair, reservoir._outcomes[pair])
        stopped = stopped or (step if run.stop() else 0)
    *quality, at_stop = (agreement(run.fitted(step).mean, truth) for step in (*steps, stopped))
    return StudyRun(np.array(quality), stopped, at_stop)


def needed(steps: list[int], quality: Floats, good: float) -> float:
    """Return the step at which the curve last rises to `good`, or the final step if it ends below that.

    >>> needed([10, 20, 30, 40], np.array([0.2, 0.8, 0.5, 1.0]), 0.75)
    35.0
    """
    below = np.flatnonzero(quality < good)
    if not len(below):
        return float(steps[0])
    span = slice(below[-1], below[-1] + 2)
    return float(np.interp(good, quality[span], steps[span]))


def _row(name: str, trials: list[StudyRun], needs: Mapping[str, list[float]]) -> Row:
    need, fewer = estimate_of(needs[name]), paired(needs["random"], needs[name], len(needs) - 1)
    return {
        "strategy": name,
        "needed": need.mean,
        "needed_interval": need.interval,
        "fewer": None if name == "random" else fewer.mean,
        "fewer_interval": None if name == "random" else fewer.interval,
        "stopped_at": np.mean([each.stopped_at for each in trials]),
        "quality_at_stop": np.mean([each.quality_at_stop for each in trials]),
    }
