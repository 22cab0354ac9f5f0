"""The records that show callers an arm's Beta posterior, a change in it, and the policy's own estimate."""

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
    """The policy's estimate of an arm's grade on a typical task. `worth` adds the weighted cost and metrics."""

    mean: float
    interval: tuple[float, float]  # 90% credible
    worth: float
    why: str | None  # why the estimate differs from the arm's own posterior, if it does


class PublishedHint(Record):
    """What the published scores do for one arm."""

    scores: dict[str, float]  # by benchmark
    shift: float  # how much they add to its expected grade today
    trust: float  # the probability that they predict this bandit's grades
    prior_trust: float  # what that was before any grade
