"""An arm's Beta posterior as callers see it, and its change."""

from selector.base.records import Record


class Posterior(Record):
    alpha: float
    beta: float
    mean: float
    evidence: float


class Shift(Record):
    before: Posterior
    after: Posterior
