"""Rank arms from existing judgments or by asking a judge, and report the ranking."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from selector.base import validation
from selector.base.errors import Refused
from selector.base.wording import counted
from selector.history.progress import Progress
from selector.lab import plots
from selector.lab.comparison import Estimate
from selector.lab.logs import silent
from selector.lab.pairwise.checkpoints import resumed
from selector.lab.pairwise.model import Strengths, expit, fit
from selector.lab.pairwise.panel import Manifest, digest
from selector.lab.pairwise.reservoir import Reservoir, outcome_of
from selector.lab.pairwise.run import Plan, RankingRun, standard_scores
from selector.lab.pairwise.tables import FilePath
from selector.lab.pairwise.votes import Votes, reservoir_of
from selector.lab.reports import Column, Report, Row
from selector.policies.base import Floats

Judge = Callable[[str, str], object]

TRIES = 3
_DRAWS = 4000
_Z = 1.959964
_STOPS = {
    "reliable": "Stopped as the ranking is reliable and stable.",
    "exhausted": "Stopped as no judgment is left to use.",
    "budget": "Stopped at the budget.",
    "judge-failed": "Stopped as the judge failed.",
}
_COLUMNS = (
    Column("arm", "arm"),
    Column("rank", "rank", "d"),
    Column("rank_interval", "95% interval", "d"),
    Column("strength", "strength", "+.2f"),
    Column("strength_interval", "95% interval", "+.2f"),
    Column("win_chance", "beats the average", ".0%"),
    Column("judgments", "judgments", ",d"),
)


def rank(
    judgments: Reservoir | Votes,
    plan: Plan | None = None,
    *,
    resume: FilePath | None = None,
    progress: Progress = silent,
) -> Report:
    """Rank arms from existing pairwise judgments with a Bayesian Bradley-Terry model.

    Without `plan` or `resume`, every judgment is used. With either, the run is adaptive: it treats the reservoir as a
    judge, and looks up one pair at a time until a stopping rule is met.

    Args:
        judgments: The judgments. An adaptive run needs a `Reservoir`.
        plan: How an adaptive run chooses pairs and when it stops.
        resume: A checkpoint file. The run continues from it if it exists, and is saved to it when it ends.
        progress: A callback that receives the name of the current step and the fraction of it that is done.

    Returns:
        A report with one row for each arm, strongest first, holding its rank and strength with their intervals.
        `details["stop"]` is `reliable`, `budget` or `exhausted`.

    Raises:
        Refused: An adaptive run was given `Votes`, the warm start does not distinguish two arms, or the checkpoint is
            damaged.
        Conflict: The checkpoint was saved with another reservoir, strategy, seed or warm start.
        TryLater: Another run is using the checkpoint.
        StorageFailed: The checkpoint cannot be read or written.
    """
    if plan is None and resume is None:
        return rank_all(judgments, {})
    judgments = reservoir_of(judgments)
    run = RankingRun(judgments._manifest, plan or Plan())
    with resumed(run, judgments.identity, resume):
        while not (stop := run.stop()):
            pair = run.next_pair()
            run.record(pair, judgments._outcomes[pair])
            _show_progress(run, progress)
    return _report_of(run, stop, judgments.identity, judgments.notes)


def rank_all(judgments: Reservoir | Votes, warm: Mapping[str, float]) -> Report:
    wins = judgments._wins
    posterior = fit(wins, standard_scores(warm, judgments.panel))
    identity = judgments.identity if isinstance(judgments, Reservoir) else None
    details = {"stop": "exhausted", "judgments": len(judgments), "available": len(judgments), "identity": identity}
    title = f"{len(wins):,} arms, ranked by all {counted(len(judgments), 'judgment')}"
    return _report(title, judgments.panel, wins, posterior, details, judgments.notes)


def rank_live(
    arms: Iterable[str],
    judge: Judge,
    plan: Plan | None = None,
    *,
    resume: FilePath | None = None,
    progress: Progress = silent,
) -> Report:
    """Rank arms by asking a judge about adaptively chosen pairs. Each pair is judged at most once.

    Args:
        arms: The names of 2 to 1,000 arms.
        judge: A function `judge(a, b)` that returns 1 or True if `a` wins, and 0 or False if `b` wins. If it raises an
            error or returns anything else, it is asked again. After three failures in a row, the run stops and reports
            on the judgments so far.
        plan: How to choose pairs and when to stop. The default is `Plan()`.
        resume: A checkpoint file. The run continues from it if it exists, and is saved to it after every judgment.
        progress: A callback that receives the name of the current step and the fraction of it that is done.

    Returns:
        A report like that of `rank`. `details["stop"]` is `reliable`, `budget`, `exhausted` or `judge-failed`.

    Raises:
        Refused: The arms are invalid, the warm start does not distinguish two arms, or the checkpoint is damaged.
        Conflict: The checkpoint was saved with other arms, or another strategy, seed or warm start.
        TryLater: Another run is using the checkpoint.
        StorageFailed: The checkpoint cannot be read or written.
    """
    plan = plan or Plan()
    run = RankingRun(Manifest.of_every_pair(arms, plan.seed), plan)
    identity, failures, in_a_row = digest(run.manifest.panel, run.manifest.pairs), list[str](), 0
    with resumed(run, identity, resume) as save:
        while not (stop := "judge-failed" if in_a_row == TRIES else run.stop()):
            pair = run.next_pair()
            answer = _ask(judge, *run.manifest.names(pair))
            if isinstance(answer, str):
                failures.append(answer)
                in_a_row += 1
            else:
                run.record(pair, answer)
                save()
                in_a_row = 0
            _show_progress(run, progress)
    notes = [f"{counted(len(failures), 'step')} discarded, the last on {failures[-1]}"] if failures else []
    return _report_of(run, stop, identity, notes)


def _ask(judge: Judge, a: str, b: str) -> bool | str:
    """Ask the judge. Return whether A won, or a description of what went wrong."""
    try:
        answer = judge(a, b)
    except Exception as error:  # an error in the user's code must not lose the judgments so far
        return f"{a!r} against {b!r}: {error if isinstance(error, Refused) else repr(error)}"
    won = outcome_of(answer)
    return f"{a!r} against {b!r}: the judge gave {validation.quoted(answer)}, not 1 or 0" if won is None else won


def _show_progress(run: RankingRun, progress: Progress) -> None:
    pairs = len(run.manifest.pairs)
    progress("Judging", len(run.judged) / min(run.plan.budget or pairs, pairs))


def _report_of(run: RankingRun, stop: str, identity: str, notes: Sequence[str]) -> Report:
    steps, manifest = len(run.judged), run.manifest
    if steps < len(run.tree):
        notes = [
            *notes,
            f"it takes {counted(len(run.tree), 'judgment')} to connect the arms, so this is no ranking yet.",
        ]
    details = {
        **{"stop": stop, "judgments": steps, "available": len(manifest.pairs), "identity": identity},
        **{"strategy": run.plan.strategy, "seed": run.plan.seed},
        "steps": [[*manifest.names(pair), int(won)] for pair, won in zip(run.judged, run.outcomes, strict=True)],
    }
    title = f"{len(manifest.panel):,} arms, ranked by {steps:,} of {counted(len(manifest.pairs), 'pair')}"
    return _report(f"{title} ({run.plan.strategy})", manifest.panel, run.wins(steps), run.fitted(steps), details, notes)


def _report(
    title: str, panel: Sequence[str], wins: Floats, posterior: Strengths, details: dict[str, Any], notes: Sequence[str]
) -> Report:
    rows = _rows(panel, wins, posterior)
    summary = [
        f"{rows[0]['arm']} leads, and is the best with a chance of {rows[0]['best_chance']:.0%}.",
        f"Reliability is {posterior.reliability:.3f}."
        + (f" {_STOPS[details['stop']]}" if "strategy" in details else ""),
    ]
    shown = {row["arm"]: Estimate(row["strength"], row["strength_interval"]) for row in rows[:100]}
    draw = partial(plots.intervals, rows=shown, label="Strength in log odds, with its 95% interval", mark=0.0)
    return Report(
        title, rows, summary, list(notes), details | {"reliability": posterior.reliability}, _COLUMNS, draw, "ranking"
    )


def _rows(panel: Sequence[str], wins: Floats, posterior: Strengths) -> list[Row]:
    # Adding a constant makes the covariance positive definite. It shifts all strengths together, so no rank changes.
    root = np.linalg.cholesky(posterior.covariance + 1 / len(panel))
    draws = posterior.mean + np.random.default_rng(0).standard_normal((_DRAWS, len(panel))) @ root.T
    places = (-draws).argsort(axis=1).argsort(axis=1) + 1
    ends = np.quantile(places, (0.025, 0.975), axis=0, method="nearest")
    half_width, win_probabilities = _Z * np.sqrt(np.diag(posterior.covariance)), expit(posterior.mean)
    return [
        {
            "arm": panel[arm],
            "rank": place,
            "rank_interval": ends[:, arm].tolist(),
            "strength": posterior.mean[arm],
            "strength_interval": (posterior.mean[arm] - half_width[arm], posterior.mean[arm] + half_width[arm]),
            "win_chance": win_probabilities[arm],
            "best_chance": np.mean(places[:, arm] == 1),
            "wins": wins[arm].sum(),
            "judgments": round(wins[arm].sum() + wins[:, arm].sum()),
        }
        for place, arm in enumerate(np.argsort(-posterior.mean.round(5), kind="stable"), 1)
    ]
