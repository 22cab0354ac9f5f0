"""Arrange a log by arm and task, and note everything that is left out or filled in on the way."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from selector.base.errors import Refused
from selector.base.validation import quoted
from selector.base.wording import counted, listed
from selector.history.ladder_logs import TaskRow, is_ladder_log
from selector.lab.logs import Log
from selector.policies.base import Floats

Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]

MIN_TASKS = 10
MAX_CELLS = 5_000_000
_MAX_GAPS = 0.05  # the share of an arm's tasks, or of a task's arms, that may be filled in
_MIN_PRICED = 0.5  # the share of its sessions on which an arm needs a cost


@dataclass(frozen=True)
class Outcomes:
    """Each matrix has a row for each arm and a column for each task. A filled-in cell has one trial."""

    arms: list[str]
    trials: Floats
    failures: Floats
    spent: Floats  # on all the trials of a cell
    wasted: Floats  # on those that failed
    priced: bool  # if not, each trial costs 1
    notes: list[str]


def tabulate(log: Log, solved: float) -> Outcomes:
    """Keep the arms and tasks that can be compared. A trial fails if its grade is under `solved`."""
    notes: list[str] = []
    log = _with_tasks(log, notes)
    _check_no_ladder_log(log, solved)
    priced = any(log.costs)
    if priced:
        log = _with_priced_arms(log, notes)
    else:
        notes.append("The table has no cost above 0, so attempts are counted instead. For dollars, --map cost=COLUMN.")
    log = _with_shared_tasks(log, solved, notes)
    arms, cells, shape = _cells(log)

    def total(values: Floats | Flags) -> Floats:
        return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape).astype(float)

    costs = np.array(log.costs, dtype=float) if priced else np.ones(len(log))
    known, failed = ~np.isnan(costs), np.array(log.rewards) < solved
    names, trials = [log.arms[arm] for arm in arms], total(np.ones(len(log)))
    usual = _usual_costs(total(np.nan_to_num(costs)), total(known))
    notes += _cost_notes(log, costs) + _grade_notes(log, solved)
    costs = np.where(known, costs, usual.ravel()[cells])
    gaps, failures = trials == 0, total(failed)
    if gaps.any():
        notes.append(
            f"{int(gaps.sum()):,} of {gaps.size:,} pairs of arm and task have no result. Each is estimated from the"
            " arm's other tasks and the task's other arms."
        )
    likely = gaps * _usual_failures(failures, trials)
    spent, wasted = total(costs) + gaps * usual, total(costs * failed) + likely * usual
    return Outcomes(names, trials + gaps, failures + likely, spent, wasted, priced, notes)


def _cells(log: Log) -> tuple[Integers, Integers, tuple[int, int]]:
    """Return the arms that ran, each session's place in a flat matrix of arms by tasks, and that matrix's shape."""
    arms, rows = np.unique(log.picks, return_inverse=True)
    # Sorted, so that the order of the file's rows does not change the folds.
    columns = {task: column for column, task in enumerate(sorted(set(log.tasks), key=str))}
    if len(arms) * len(columns) > MAX_CELLS:
        raise Refused(
            f"{len(arms):,} arms by {len(columns):,} tasks is over the limit of {MAX_CELLS:,} pairs; keep fewer"
        )
    return arms, rows * len(columns) + np.array([columns[task] for task in log.tasks]), (len(arms), len(columns))


def _keeping(log: Log, kept: Flags) -> Log:
    return log if kept.all() else log.taking(np.flatnonzero(kept).tolist())


def _with_tasks(log: Log, notes: list[str]) -> Log:
    named = np.array([task is not None for task in log.tasks])
    if not named.any():
        raise Refused("no session names its task; add a column named 'task', or point to it with --map task=COLUMN")
    if not named.all():
        notes.append(f"{counted(int((~named).sum()), 'session')} with no task left out.")
    return _keeping(log, named)


def _check_no_ladder_log(log: Log, solved: float) -> None:
    tasks: dict[str | None, list[TaskRow]] = {}
    for place, (task, arm, grade) in enumerate(zip(log.tasks, log.picks, log.rewards, strict=True)):
        tasks.setdefault(task, []).append(TaskRow(place, log.arms[arm], grade, None, ""))
    if is_ladder_log(tasks.values, solved):
        raise Refused(
            "a task's rows end when it is solved, so later arms met only hard tasks. This needs every arm on every"
            " task; `selector import` learns from such a log"
        )


def _with_priced_arms(log: Log, notes: list[str]) -> Log:
    picks = np.array(log.picks)
    sessions = np.bincount(picks)
    unpriced = np.bincount(picks, [cost is not None for cost in log.costs]) < _MIN_PRICED * sessions
    if unpriced[picks].all():
        raise Refused("no arm has a cost on half of its sessions; fill them in, or drop the column to count attempts")
    if names := [log.arms[arm] for arm in np.flatnonzero(unpriced)]:
        notes.append(
            f"{counted(len(names), 'arm')} left out, with a cost on under half of the sessions: {listed(names)}."
        )
    return _keeping(log, ~unpriced[picks])


def _with_shared_tasks(log: Log, solved: float, notes: list[str]) -> Log:
    arms, cells, shape = _cells(log)
    kept_arms, kept_tasks = _nearly_full(np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape) > 0)
    if (count := int(kept_tasks.sum())) < MIN_TASKS:
        found = f"the arms share {count:,} of {shape[1]:,} tasks" if count < shape[1] else f"there are {count} tasks"
        raise Refused(
            f"{found}, too few to choose on some and score on others; run the arms on the same {MIN_TASKS} or more"
        )
    of_arm, of_task = kept_arms[cells // shape[1]], kept_tasks[cells % shape[1]]
    if names := [log.arms[arm] for arm in arms[~kept_arms]]:
        notes.append(f"{counted(len(names), 'arm')} left out for missing too many tasks: {listed(names)}.")
    if count < shape[1]:
        passed = np.array(log.rewards) >= solved
        gone = sorted({quoted(log.tasks[place]) for place in np.flatnonzero(~of_task)})
        notes.append(
            f"{shape[1] - count:,} of {shape[1]:,} tasks left out, as some arms lack them: {listed(gone, most=2)}."
            f" {passed[~of_task].mean():.0%} of their sessions passed,"
            f" against {passed[of_task].mean():.0%} of the rest."
        )
    return _keeping(log, of_arm & of_task)


def _nearly_full(tried: Flags) -> tuple[Flags, Flags]:
    """Drop the arm or the tasks with the largest share of gaps, until few gaps remain. Two arms always stay."""
    arms, tasks = np.ones(tried.shape[0], dtype=bool), np.ones(tried.shape[1], dtype=bool)
    of_arm, of_task = (~tried).sum(axis=1), (~tried).sum(axis=0)
    while tasks.any():
        arm_gaps, task_gaps = of_arm * arms / tasks.sum(), of_task * tasks / arms.sum()
        if max(arm_gaps.max(), task_gaps.max()) <= _MAX_GAPS:
            break
        if arm_gaps.max() > task_gaps.max() and arms.sum() > 2:
            arms[arm_gaps.argmax()] = False
            of_task -= ~tried[arm_gaps.argmax()]
        else:
            worst = task_gaps == task_gaps.max()
            tasks &= ~worst
            of_arm -= (~tried[:, worst]).sum(axis=1)
    return arms, tasks


def _ratio(top: Floats, bottom: Floats, otherwise: float) -> Floats:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)


def _usual_costs(spent: Floats, trials: Floats) -> Floats:
    """Fit each cell's cost as its arm's price times its task's size, since an arm may lack the costs of large tasks."""
    sizes = np.ones(spent.shape[1])
    for _ in range(20):
        prices = _ratio(spent.sum(axis=1), trials @ sizes, 0.0)
        sizes = _ratio(spent.sum(axis=0), prices @ trials, 1.0)
    return np.outer(prices, sizes)


def _usual_failures(failures: Floats, trials: Floats) -> Floats:
    """Estimate each cell's chance of failure: its task's odds, times its arm's odds over those of all arms."""
    task = _ratio(failures.sum(axis=0), trials.sum(axis=0), 0.5)
    arm, overall = _ratio(failures.sum(axis=1), trials.sum(axis=1), 0.5), failures.sum() / trials.sum()
    fails, passes = np.outer(arm, task) * (1 - overall), np.outer(1 - arm, 1 - task) * overall
    return _ratio(fails, fails + passes, overall)


def _cost_notes(log: Log, costs: Floats) -> list[str]:
    def sessions(chosen: Flags) -> str:
        counts = np.bincount(np.array(log.picks)[chosen])
        most_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return f"{counted(int(chosen.sum()), 'session')}, of {listed((log.arms[arm] for arm in most_first), most=3)}"

    notes = []
    if (unknown := np.isnan(costs)).any():
        notes.append(
            f"The cost is missing for {sessions(unknown)}. It is estimated from the arm's and the task's others."
        )
    if (free := costs == 0).any():
        notes.append(f"The cost is 0 for {sessions(free)}. That is taken as free; leave an unknown cost empty.")
    return notes


def _grade_notes(log: Log, solved: float) -> list[str]:
    if max(log.rewards) < solved:
        raise Refused(f"no grade reaches {solved:g}, so no task is solved; lower --solved, or check --scale")
    if set(log.rewards) <= {0, 1}:
        return []
    return [f"Some grades lie between 0 and 1. One of {solved:g} or more counts as solved; --solved changes that."]
