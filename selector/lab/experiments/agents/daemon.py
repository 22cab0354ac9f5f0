"""Run the daemon's own policies as agents. A whole batch is assigned with the probabilities at its start."""

from random import Random

import numpy as np
from numpy.random import Generator

from selector.base.errors import Refused
from selector.config.settings import Written
from selector.lab.experiments.agents.base import Agent
from selector.lab.experiments.design import Batch, Design, Results
from selector.lab.experiments.models.base import require_grades
from selector.lab.policies.live import Live
from selector.policies.base import Floats

MAX_SESSIONS = 100_000
_EPOCH_SECONDS = 86_400  # an epoch counts as one day for time-based decay


class Daemon(Agent):
    form = "contextual"
    settings: Written = {}

    def __init__(self, design: Design, rng: Generator) -> None:
        require_grades(design, "a policy of the daemon")
        sessions = design.epochs * design.batch
        if sessions > MAX_SESSIONS:
            raise Refused(
                f"the daemon's policies learn session by session, and take up to {MAX_SESSIONS:,} in a run, not"
                f" {sessions:,}; ask for smaller batches"
            )
        self.design, self.rng = design, rng
        self._live = Live(design.arms, sessions, Random(rng.random()), self.settings, _EPOCH_SECONDS / design.batch)

    def assign(self, batch: Batch) -> Floats:
        return np.array([self._live.chances(context) for context in self.design.contexts])

    def learn(self, results: Results) -> None:
        counts = results.counts.ravel()
        cells = np.repeat(np.arange(counts.size), counts)
        if results.each is None:  # Bernoulli outcomes, which can be rebuilt from their sums
            place = np.arange(len(cells)) - (counts.cumsum() - counts)[cells]
            grades = (results.sums[..., 0].ravel()[cells] - place).clip(0, 1)
        else:
            grades = results.each[:, 0]
        for unit in self.rng.permutation(len(cells)):  # shuffled, or decay would favour the last arms
            kind, arm = divmod(int(cells[unit]), len(self.design.arms))
            self._live.start(arm, self.design.contexts[kind])
            self._live.learn(arm, float(grades[unit]), self.design.contexts[kind])

    def estimates(self) -> Floats:
        return np.array([self._live.means(context) for context in self.design.contexts])
