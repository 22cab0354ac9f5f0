"""Compare ladders with single arms, and build the report."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby

from selector.base.errors import Refused
from selector.base.wording import counted
from selector.history.progress import Progress
from selector.lab.comparison import Estimate, estimate_of
from selector.lab.ladders import advice
from selector.lab.ladders.attempts import Tries, repeat_notes, tries_of
from selector.lab.ladders.outcomes import Outcomes, tabulate
from selector.lab.ladders.plot import draw_frontier
from selector.lab.ladders.search import search_width, strongest_arm, unbeaten
from selector.lab.ladders.validation import FOLDS, Goal, Scored, cross_validate, round_worths
from selector.lab.logs import Log, silent
from selector.lab.reports import Column, Report, Row

MAX_RUNGS = 10
_FEW_TASKS = 100
_Z = 1.96


def ladder(
    log: Log, *, rungs: int = 3, solved: float = 0.5, worth: float = 20.0, seed: int = 0, progress: Progress = silent
) -> Report:
    """Find the ladders that solve the most tasks for the money, and compare them with single arms.

    A ladder is a list of arms, each tried only if the one before failed. Ladders are chosen on four fifths of the
    tasks and scored on the other fifth, in turn. The attempts are replayed from independent runs.

    Args:
        log: Results of several arms on the same tasks. If it has no costs, each attempt costs 1.
        rungs: The most attempts at one task, from 1 to 10.
        solved: The lowest grade that solves a task, above 0 and up to 1.
        worth: What a solved task is worth, in dollars, or in attempts if the log has no costs.
        seed: The seed that deals the tasks into folds.
        progress: A callback that receives the name of the current step and the fraction of it that is done.

    Returns:
        A report with a row for the best ladder at each worth, and for each arm that no other beats on both solved
        share and cost. Its `details` have the `best` ladder at `worth`, the cheapest `match` for the `strongest` arm
        or None, the `best_arm` at `worth`, all `single_arms`, and the `settings` that pin the best ladder.

    Raises:
        Refused: An argument is out of range, no task is solved, or the arms share fewer than 10 tasks.
    """
    _check_arguments(rungs, solved, worth, seed)
    outcomes = tabulate(log, solved)
    tries = tries_of(outcomes, rungs)
    (arms, tasks), worth = outcomes.trials.shape, float(worth)
    worths, width = sorted({*round_worths(tries), worth}), search_width(arms, tasks)
    scored = cross_validate(tries, rungs, worths, width, seed, progress)
    singles = [Scored((arm,), *tries.climb((arm,)), None) for arm in range(arms)]
    strongest = strongest_arm(tries)
    best_arm = max(range(arms), key=lambda arm: singles[arm].net(worth).mean())
    row = partial(_row, outcomes, tries, singles[strongest])
    arm_rows = [row(single, "arm", None) for single in singles]
    best = row(scored[worth], "best", worth)
    match = None if scored[None].ladder == (strongest,) else row(scored[None], "match", None)
    gain = estimate_of((scored[worth].net(worth) - singles[best_arm].net(worth)).tolist())
    others = [row(scored[each], "frontier", each) for each in _distinct(scored, worths, worth)]
    exhaustive = _count_ladders(tries, rungs - 1) <= width
    details = {
        "tasks": tasks,
        "arms": arms,
        "rungs": rungs,
        "solved_grade": solved,
        "worth": worth,
        "unit": "dollars" if outcomes.priced else "attempts",
        "folds": FOLDS,
        "seed": seed,
        "exhaustive": exhaustive,
        "best": best,
        "match": match,
        "strongest": arm_rows[strongest],
        "best_arm": arm_rows[best_arm],
        "gain": gain.mean,
        "gain_interval": gain.interval,
        "settings": advice.settings(best["arms"], worth if outcomes.priced else None, solved),
        "single_arms": arm_rows,
    }
    ladders = sorted(filter(None, [best, match, *others]), key=lambda each: each["cost"])
    leading = [arm_rows[arm] for arm in unbeaten(1 - tries.fails[0].mean(axis=1), tries.costs[0].mean(axis=1))]
    return Report(
        f"Ladders of up to {counted(rungs, 'attempt')}, from {counted(arms, 'arm')} on {counted(tasks, 'task')}",
        [*ladders, *leading],
        advice.summary(details),
        [*log.notes, *outcomes.notes, *repeat_notes(outcomes, tries, rungs), *_cautions(tasks, exhaustive)],
        details,
        _columns(outcomes.priced),
        partial(draw_frontier, ladders=ladders, leading=leading, arms=arm_rows, priced=outcomes.priced),
        _summary_first=True,
    )


def _check_arguments(rungs: int, solved: float, worth: float, seed: int) -> None:
    if not 1 <= rungs <= MAX_RUNGS:
        raise Refused(f"--rungs {rungs} is out of range; allow 1 to {MAX_RUNGS} attempts")
    if not 0 < solved <= 1:
        raise Refused(f"--solved {solved:g} is out of range; give a share of the best grade, above 0 and up to 1")
    if not 1e-3 <= worth <= 1e6:
        raise Refused(f"--worth {worth:g} is out of range; give what a solved task is worth, from 0.001 to a million")
    if seed < 0:
        raise Refused(f"--seed {seed} is out of range; give 0 or more")


def _distinct(scored: Mapping[Goal, Scored], worths: Sequence[float], asked: float) -> list[float]:
    """Return the lowest worth that chooses each ladder, except for the ladder of the worth that was asked for."""
    groups = (list(group) for _, group in groupby(worths, key=lambda worth: scored[worth].ladder))
    return [group[0] for group in groups if asked not in group]


def _count_ladders(tries: Tries, rungs: int) -> int:
    """Return an upper bound on the number of ladders of any one length up to `rungs`."""
    arms = len(tries.most)
    return int(arms**rungs) if tries.most.max() > 1 else math.perm(arms, min(rungs, arms))


def _row(outcomes: Outcomes, tries: Tries, strongest: Scored, scored: Scored, kind: str, worth: float | None) -> Row:
    names = [outcomes.arms[arm] for arm in scored.ladder]
    solved, cost = _share(float(scored.solved.mean()), len(scored.solved)), estimate_of(scored.costs.tolist())
    lead = estimate_of((scored.solved - strongest.solved).tolist())
    in_sample = tries.climb(scored.ladder)
    return {
        "kind": kind,
        "ladder": " > ".join(names),
        "arms": names,
        "chosen_for": advice.purpose(kind, worth, outcomes.priced),
        "worth": worth,
        "solved": solved.mean,
        "solved_interval": solved.interval,
        "cost": cost.mean,
        "cost_interval": cost.interval and (max(cost.interval[0], 0.0), cost.interval[1]),
        "lead": lead.mean,
        "lead_interval": lead.interval,
        "folds_agreeing": scored.agreeing,
        "in_sample_solved": float(in_sample[0].mean()),
        "in_sample_cost": float(in_sample[1].mean()),
    }


def _share(mean: float, tasks: int) -> Estimate:
    """Give Wilson's interval, which stays open when every task is solved."""
    pseudo = _Z**2 / tasks
    half_width = math.sqrt(pseudo * max(mean * (1 - mean), 0) + pseudo**2 / 4)
    low, high = ((mean + pseudo / 2 + side * half_width) / (1 + pseudo) for side in (-1, 1))
    return Estimate(mean, (max(low, 0.0), min(high, 1.0)))


def _cautions(tasks: int, exhaustive: bool) -> list[str]:
    cautions = []
    if tasks < _FEW_TASKS:
        cautions.append(f"With only {tasks} tasks, the choice of ladder is partly luck; compare another --seed.")
    if not exhaustive:
        cautions.append("There are too many ladders to try them all, so only the most promising starts were extended.")
    return cautions


def _columns(priced: bool) -> tuple[Column, ...]:
    return (
        Column("ladder", "arms, in order"),
        Column("chosen_for", "chosen for"),
        Column("solved", "solved", ".1%"),
        Column("solved_interval", "95% interval", ".0%"),
        Column("cost", "$ a task", ",.3f") if priced else Column("cost", "attempts", ".2f"),
        Column("folds_agreeing", "folds", "d"),
    )
