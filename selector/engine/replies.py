"""What a bandit answers. These are the bodies of HTTP replies and of `--json`, and what Python calls return."""

from typing import Any

from selector.core.decay import Decay
from selector.core.findings import Finding
from selector.core.names import Context
from selector.core.records import Record
from selector.core.settings import Kind, Limit
from selector.core.snapshot import Snapshot
from selector.health.exploration import Need
from selector.health.plateau import Phase


class Reply(Record, kw_only=True):
    warnings: list[str] = []


class Decision(Reply):
    """A pick. With several arms, `arm` is the likeliest of them, and probabilities are chances of inclusion."""

    id: str
    arm: str
    harness: str | None
    model: str | None
    arms: list[str]
    probability: float
    probabilities: dict[str, float]
    reason: str
    policy: str
    context: Context
    forced: bool
    effort: str | None = None


class Posterior(Record):
    alpha: float
    beta: float
    mean: float
    evidence: float


class Shift(Record):
    before: Posterior
    after: Posterior


class Receipt(Reply):
    """How a session ended. `result` is graded, amended, voided, retracted, pending, or unchanged for a repeat.

    `until` is when the rests that `resting` lists are all over.
    """

    id: str
    result: str
    arms: dict[str, Shift]
    resting: list[str] = []
    until: str | None = None


class Changed(Reply):
    """What a change of arms or decay did: nothing, if `changes` is empty."""

    changes: list[str]
    arms: dict[str, Shift] = {}


class Amended(Reply):
    applied: bool
    regraded: int
    retracted: int
    unchanged: int
    sample: list[str]  # the first few of the sessions that change
    arms: dict[str, Shift]


class ContextView(Posterior):
    rewards: int


class Belief(Record):
    """The policy's own view of an arm's grade on a usual task. `worth` has cost and metrics weighed in."""

    mean: float
    interval: tuple[float, float]  # 90% credible
    worth: float
    why: str | None  # it differs from the arm's own posterior


class ChangeView(Record):
    arm: str
    at: str
    before: float
    after: float
    recovered: str | None


class FrontierPoint(Record):
    arm: str
    cost: float
    grade: float


class BudgetView(Record):
    """`expected` is for sessions that are pending or reported no cost. `allowance` is for each one to come."""

    period: str
    limit: float
    spent: float
    expected: float
    allowance: float
    resets: str


class RestView(Record):
    """`kind` is arm, harness or pool. With no `until`, its breaker is open and its next session is a probe."""

    kind: str
    name: str
    arms: list[str]
    reason: str
    until: str | None


class QuotaView(Record):
    """`used` is the share that the harness last reported. `sessions_left` is an estimate."""

    window: str
    used: float
    resets: str
    sessions_left: float


class PoolView(Record):
    """`allowed` and `used` count the sessions or the tokens of the period that ends at `resets`."""

    name: str
    arms: list[str]
    allowed: dict[str, float]
    used: dict[str, float]
    resets: str | None
    prepaid: bool = False
    quotas: list[QuotaView] = []


class MetricView(Record):
    mean: float
    deviation: float
    evidence: float


class ArmView(Record):
    alpha: float
    beta: float
    mean: float
    selections: int
    rewards: int
    state: str  # active or retired
    interval: tuple[float, float]  # 90% credible
    p_best: float
    chance: float
    evidence: float
    pending: int
    ordered: int  # forced sessions still to come
    ungraded: dict[str, int]
    lifetime_mean: float | None
    last_graded: str | None
    spend: float
    uncosted: int
    cost: float | None  # the mean of those reported, after decay
    metrics: dict[str, MetricView]
    barred: str | None  # by a guardrail
    resting: str | None
    belief: Belief | None
    prior: tuple[float, float]
    contexts: dict[str, ContextView]
    spend_estimated: float = 0.0  # the part of `spend` that was worked out from tokens


class Status(Reply):
    kind: Kind
    policy: str
    decay: Decay
    memory_days: float | None
    grades_per_day: float
    sessions: int
    pending: int
    arms: dict[str, ArmView]
    aliases: dict[str, str]
    limits: dict[str, Limit]
    frontier: list[FrontierPoint]
    budgets: list[BudgetView]
    resting: list[RestView]
    pools: list[PoolView]
    changes: list[ChangeView]


class LogEntry(Record):
    seq: int
    at: str
    type: str
    id: str | None
    arms: list[str]
    summary: str
    details: dict[str, Any]


class Log(Reply):
    events: list[LogEntry]


class SessionStory(Record):
    id: str
    standing: str
    decision: Decision | None
    left_out: dict[str, str]
    weights: dict[str, float]  # what its grade weighs today, in each arm that holds it
    events: list[LogEntry]


class ArmStory(Record):
    arm: str
    view: ArmView
    decay: Decay
    received: int
    kept: float
    lost: dict[str, float]
    memory_days: float | None


class Explanation(Reply):
    """`summary` says it in sentences. One of `session` and `arm` has the figures."""

    summary: list[str]
    session: SessionStory | None = None
    arm: ArmStory | None = None


class Plateau(Reply):
    """`needs` says why each of the `targets` is one. With `exploring`, force-explore takes them up by itself."""

    state: Phase
    evidence: str
    targets: list[str]
    leader: str
    needs: list[Need]
    exploring: bool
    changes: list[ChangeView]


class SilencedFinding(Record):
    finding: Finding
    reason: str
    until: str


class Report(Reply):
    at: str
    findings: list[Finding]
    silenced: list[SilencedFinding]


class KeptReport(Reply):
    seq: int
    at: str
    findings: list[Finding]
    raised: list[Finding]
    cleared: list[Finding]


class Reports(Reply):
    reports: list[KeptReport]


class Replayed(Reply):
    applied: bool
    before: Decay
    after: Decay
    arms: dict[str, Shift]
    not_replayed: dict[str, str]


class Exported(Reply):
    snapshot: Snapshot
