"""Recognises a table in which each task was tried until it was solved, and marks the retries in it."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec import structs

from selector.config.ladder import MAX_RUNGS
from selector.model.calibration import TaskCalibration
from selector.model.measures import CENT
from selector.model.retries import Retry
from selector.policies.ladders.difficulty import RATE_RANGE
from selector.policies.ladders.handicaps import retry_of

_MAX_OVERRUN = 0.05  # the share of passes that may have a later row, as when a grade was amended
_PRIOR_WEIGHT = 2.0  # grades of 0.5 in an arm's rate
_SWEEPS = 4

_History = tuple[str, ...]  # the arms that had failed, and then the arm that ran


class TaskRow(NamedTuple):
    line: int
    arm: str
    grade: float
    cost: float | None
    context: str
    rung: int | None = None  # if the table says so


Tasks = Callable[[], Iterable[list[TaskRow]]]  # each call goes through all the tasks, with their rows in time order


def is_ladder_log(tasks: Tasks, passing_grade: float) -> bool:
    """Whether failures have later rows and passes have none. In a benchmark's table, every arm runs every task."""
    passes = overruns = longest = 0
    earliest_pass = math.inf
    for trials in tasks():
        solved = [number for number, trial in enumerate(trials, 1) if trial.grade >= passing_grade]
        passes, overruns = passes + len(solved), overruns + sum(number < len(trials) for number in solved)
        longest, earliest_pass = max(longest, len(trials)), min([earliest_pass, *solved])
    return earliest_pass < longest and overruns <= _MAX_OVERRUN * passes


def retries(tasks: Tasks) -> Iterator[tuple[int, Retry]]:
    """Yield the line of each row after its task's first, with what the failures before it take off its grade."""
    counts, totals = Counter[_History](), defaultdict[_History, float](float)
    priced, logs = Counter[str](), defaultdict[str, float](float)
    for trial, earlier in _with_earlier(tasks):
        counts[history := _history(trial, earlier)] += 1
        totals[history] += trial.grade
        if trial.cost:
            priced[trial.arm] += 1
            logs[trial.arm] += math.log(trial.cost + CENT)
    usual, by_history = {arm: logs[arm] / count for arm, count in priced.items()}, _fit_retries(counts, totals)
    for trial, earlier in _with_earlier(tasks):
        if retry := by_history.get(_history(trial, earlier)):
            signals = [math.log(each.cost + CENT) - usual[each.arm] for each in earlier if each.cost]
            if signals and trial.cost:
                retry = structs.replace(retry, cost_signal=fmean(signals), log_cost=usual[trial.arm])
            yield trial.line, retry


def _with_earlier(tasks: Tasks) -> Iterator[tuple[TaskRow, list[TaskRow]]]:
    for trials in tasks():
        for number, trial in enumerate(trials):
            failures = MAX_RUNGS if trial.rung is None else min(trial.rung - 1, MAX_RUNGS)
            yield trial, trials[max(number - failures, 0) : number]


def _history(trial: TaskRow, earlier: list[TaskRow]) -> _History:
    return *(each.arm for each in earlier), trial.arm


def _fit_retries(counts: Counter[_History], totals: dict[_History, float]) -> dict[_History, Retry]:
    """Estimate the arms' rates and the retries' handicaps by turns, since each depends on the other."""
    found, usual = dict[_History, Retry](), TaskCalibration()
    for _ in range(_SWEEPS):
        weights = defaultdict[str, float](lambda: _PRIOR_WEIGHT)
        sums = defaultdict[str, float](lambda: _PRIOR_WEIGHT / 2)
        for history, count in counts.items():
            retry = found.get(history)
            weights[history[-1]] += count
            sums[history[-1]] += totals[history] + (count * (retry.handicap + retry.repeat_loss) if retry else 0.0)
        for history in (each for each in counts if len(each) > 1):
            rates = np.clip([sums[arm] / weights[arm] for arm in history], *RATE_RANGE)
            found[history] = retry_of(history[-1], rates.item(-1), history[:-1], rates[:-1], usual)
    return found
