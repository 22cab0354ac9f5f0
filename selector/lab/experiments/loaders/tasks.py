"""Build an environment from per-task outcomes. A unit is a task, and an arm gets one of its trials of that task."""

from collections import defaultdict

import numpy as np
from numpy.random import Generator

from selector.base.errors import Refused
from selector.base.names import context_key
from selector.base.wording import counted
from selector.lab.experiments.design import Counts, Results
from selector.lab.experiments.environment import Environment, Source
from selector.lab.experiments.loaders.rows import File, Pools, summed, unit_cells
from selector.lab.logs import Log
from selector.policies.base import Floats

MAX_KINDS = 2000
_MIN_COST = 1e-6  # reward divided by cost would be undefined for a free arm


def from_tasks(log: Log | File) -> Source:
    """Build an environment from per-task outcomes, in which a unit is a randomly drawn task.

    Only the tasks that every arm has tried are used. The first outcome is `grade`. If all trials of those tasks have a
    cost, `cost` is a second outcome.

    Args:
        log: A log, or the path of a table to read with the defaults of `Log.read`. Sessions that have no task id count
            as trials of one task if they have the same context.

    Returns:
        The environment, to pass to `compare`.

    Raises:
        Refused: The table cannot be read, no task was tried by every arm, there are not 2 to 1,000 arms, or there are
            more than 2,000 distinct contexts.
    """
    log = log if isinstance(log, Log) else Log.read(log)
    # Where no task is named, the sessions of one context stand for trials of one task.
    tasks = [
        (task or "", "" if task else context_key(each)) for task, each in zip(log.tasks, log.contexts, strict=True)
    ]
    tried: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for task, arm in zip(tasks, log.picks, strict=True):
        tried[task].add(arm)
    shared = {task: place for place, task in enumerate(sorted(t for t in tried if len(tried[t]) == len(log.arms)))}
    if not shared:
        raise Refused("no task of the table was tried by every arm; keep only the arms that share their tasks")
    notes = list(log.notes)
    if len(shared) < len(tried):
        notes.append(f"{counted(len(tried) - len(shared), 'task')} that not every arm has tried left out.")
    log = log.taking([place for place, task in enumerate(tasks) if task in shared])
    if 0 < (unpriced := log.costs.count(None)) < len(log):
        notes.append(f"No cost is known for {counted(unpriced, 'trial')}, so every unit is taken to cost 1.")
    environment = _Tasks(log, np.array([shared[task] for task in tasks if task in shared]))
    return Source(counted(len(shared), "task"), [environment], notes)


class _Tasks(Environment):
    def __init__(self, log: Log, tasks: Counts) -> None:
        priced = None not in log.costs
        values = np.array([log.rewards, log.costs] if priced else [log.rewards], dtype=float).T
        self._trials = Pools(tasks * len(log.arms) + log.picks, values)
        of_task = [context for _, context in sorted(dict(zip(tasks.tolist(), log.contexts, strict=True)).items())]
        _, firsts, kinds, sizes = np.unique(
            list(map(context_key, of_task)), return_index=True, return_inverse=True, return_counts=True
        )
        if len(firsts) > MAX_KINDS:
            raise Refused(f"the tasks have {len(firsts):,} contexts, and the limit is {MAX_KINDS:,}; use fewer keys")
        self._tasks = Pools(kinds, np.arange(len(kinds), dtype=float)[:, None])
        contexts = [of_task[first] for first in firsts]
        pairs = sorted({pair for context in contexts for pair in context.items()})

        def by_kind(by_task: Floats) -> Floats:  # tasks have equal weight, whatever their number of trials
            return Pools(kinds, by_task.reshape(len(kinds), -1)).means.reshape(1, len(firsts), len(log.arms), -1)

        means = by_kind(self._trials.means)
        super().__init__(
            means,
            (by_kind(self._trials.variances + self._trials.means**2) - means**2).clip(0),
            arms=log.arms,
            outcomes=["grade", "cost"][: values.shape[1]],
            contexts=contexts,
            features=[[context.get(key) == value for key, value in pairs] for context in contexts],
            weights=sizes,
            costs=np.maximum(sizes @ means[0, :, :, 1] / sizes.sum(), _MIN_COST) if priced else 1.0,
        )
        self.graded = True

    def observe(self, epoch: int, counts: Counts, rng: Generator) -> Results:
        kinds, arms = unit_cells(counts)
        tasks = self._tasks.draw(kinds, rng)[:, 0].astype(np.int64)
        return summed(epoch, counts, self._trials.draw(tasks * len(self.arms) + arms, rng))
