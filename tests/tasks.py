"""Made-up worlds of tasks that differ in difficulty, and the loop that climbs their ladders."""

import math
from contextlib import suppress
from itertools import count
from random import Random
from typing import NamedTuple

from selector import Selector, TaskSettled
from tests.support import Clock

_IDS = count()


class Skill(NamedTuple):
    rate: float  # of first attempts
    cost: float


SKILLS = {"cheap": Skill(0.6, 0.1), "middling": Skill(0.5, 1.0), "strong": Skill(0.85, 3.0)}


def ladder_bandit(arms=SKILLS, seed=0, clock=None, **settings):
    return Selector.in_memory({"arms": list(arms), "cost_weight": 0.1} | settings, seed=seed, clock=clock or Clock())


def taught(skills=SKILLS, grades=40, **settings):
    """A bandit that has seen each arm's rate and cost."""
    selector = ladder_bandit(skills, **settings)
    for n in range(grades):
        for arm, skill in skills.items():
            selector.observe(arm, float(int((n + 1) * skill.rate) > int(n * skill.rate)), cost=skill.cost)
    return selector


class World:
    """With probability `shared`, an attempt meets the task's own difficulty, and otherwise fresh luck.

    An arm's first attempts pass at its rate in either case. `size` is the deviation of a task's log cost.
    """

    def __init__(self, skills=SKILLS, shared=0.7, size=0.0, seed=0):
        self.skills, self.shared, self.size, self.rng = dict(skills), shared, size, Random(seed)

    def climb(self, selector, **request):
        """Run one task, and return its decisions, whether it was solved and what it cost."""
        task, difficulty, size = f"task-{next(_IDS)}", self.rng.random(), self.rng.gauss(-(self.size**2) / 2, self.size)
        decisions, passed, spent = [], False, 0.0
        with suppress(TaskSettled):
            while True:
                decisions.append(decision := selector.select(task=task, **request))
                skill = self.skills[decision.arm]
                passed = (difficulty if self.rng.random() < self.shared else self.rng.random()) < skill.rate
                selector.reward(decision.id, float(passed), cost=skill.cost * math.exp(size))
                spent += skill.cost * math.exp(size)
        return decisions, passed, spent

    def run(self, selector, tasks, **request):
        return [self.climb(selector, **request) for _ in range(tasks)]


def fail(selector, task="t", cost=None, **request):
    """Select the task's next attempt, and fail it."""
    decision = selector.select(task=task, **request)
    selector.reward(decision.id, 0, cost=cost)
    return decision


def fitted(selector):
    """What the policy has learned about retries."""
    return selector.log(type="calibrated", limit=1).events[-1].details["calibration"]["tasks"]
