"""An arm's Beta posterior as callers see it, its change, and the policy's belief beside it."""

from selector.base.records import Record


class Posterior(Record):
    alpha: float
    beta: float
    mean: float
    evidence: float


class Shift(Record):
    before: Posterior
    after: Posterior


class ArmBelief(Record):
    """The policy's own view of an arm's grade on a usual task. `worth` has cost and metrics weighed in."""

    mean: float
    interval: tuple[float, float]  # 90% credible
    worth: float
    why: str | None  # it differs from the arm's own posterior
