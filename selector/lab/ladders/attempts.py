"""Work out what a ladder solves and spends on each task, averaged over every order of the trials."""

from dataclasses import dataclass

import numpy as np

from selector.lab.ladders.outcomes import Flags, Integers, Outcomes
from selector.policies.base import Floats

Order = tuple[int, ...]  # a ladder, as the numbers of its arms

_MIN_COVERED = 0.9  # an arm may have an nth try if this share of its tasks have n trials


@dataclass(frozen=True)
class Tries:
    """What a try brings, given that the arm's earlier tries at the task failed. Indexed by try, arm and task."""

    fails: Floats
    costs: Floats
    most: Integers  # the tries that each arm may have

    def on(self, tasks: Flags) -> "Tries":
        return Tries(self.fails[:, :, tasks], self.costs[:, :, tasks], self.most)

    def climb(self, ladder: Order) -> tuple[Floats, Floats]:
        """Return, for each task, the chance that the ladder solves it and the expected cost."""
        unsolved, spent = np.ones(self.fails.shape[2]), np.zeros(self.fails.shape[2])
        for rung, arm in enumerate(ladder):
            earlier = ladder[:rung].count(arm)
            spent += unsolved * self.costs[earlier, arm]
            unsolved *= self.fails[earlier, arm]
        return 1 - unsolved, spent


def tries_of(outcomes: Outcomes, rungs: int) -> Tries:
    """Draw each cell's trials without replacement: a failed try takes one failure, and its cost, out of the cell."""
    trials, failures = outcomes.trials, outcomes.failures
    most = np.sum([(trials > earlier).mean(axis=1) >= _MIN_COVERED for earlier in range(rungs)], axis=0)
    failure_cost = outcomes.wasted / np.maximum(failures, 1e-12)
    fails, costs = [], []
    for earlier in range(most.max()):
        left, any_left = np.maximum(trials - earlier, 1), trials > earlier
        fails.append(np.where(any_left, np.maximum(failures - earlier, 0) / left, 1))
        costs.append(np.where(any_left, (outcomes.spent - earlier * failure_cost) / left, outcomes.spent / trials))
    return Tries(np.array(fails), np.array(costs), most)


def repeat_notes(outcomes: Outcomes, tries: Tries, rungs: int) -> list[str]:
    repeating, arms = int((tries.most > 1).sum()), len(outcomes.arms)
    if rungs == 1:
        return []
    if not repeating:
        alone = " With one arm, that leaves no ladder: add arms or trials." if arms == 1 else ""
        return [f"No arm is tried twice, which needs several trials of {_MIN_COVERED:.0%} of its tasks.{alone}"]
    notes = [
        f"{repeating:,} of {arms:,} arms have several trials of a task, and may be tried again with another trial."
    ]
    if short := int(((outcomes.trials < tries.most[:, None]) & (outcomes.failures == outcomes.trials)).sum()):
        notes.append(
            f"Where an arm's trials of a task run out ({short:,} of {outcomes.trials.size:,}), the next try fails."
        )
    return notes
