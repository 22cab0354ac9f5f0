"""What can be asked of a bandit. The CLI, HTTP and Python all send these, and they check themselves when made."""

from typing import Literal

from msgspec import Struct

from selector.core import checks
from selector.core.errors import Refused
from selector.core.events import VoidReason
from selector.core.findings import Check, Finding
from selector.core.quotas import QuotaReport
from selector.core.rests import FAILURES

RawContext = dict[str, str | int | float | bool | None]
Grade = float | dict[str, float]

MAX_LOG = 10_000
MAX_ORDER = 100_000
MAX_QUOTAS = 8


class Request(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Change(Request, kw_only=True):
    """A request that changes the bandit. A repeat with the same `key` returns the first result."""

    key: str | None = None

    def __post_init__(self) -> None:
        if self.key is not None:
            checks.check_text("the request key", self.key)
        self.verify()

    def verify(self) -> None:
        pass


def _check_id(session_id: str | None) -> None:
    if session_id is not None:
        checks.check_text("the session id", session_id)


def _check_grade(grade: Grade | None) -> None:
    if grade == {}:
        raise Refused("no grade was given; send a number from 0 to 1, or one for each arm")
    for value in grade.values() if isinstance(grade, dict) else () if grade is None else (grade,):
        checks.check_grade(value)


def _check_rest(reason: VoidReason | None, until: str | None) -> None:
    if until is not None and reason not in FAILURES:
        raise Refused(f"a rest goes only with the reasons {', '.join(FAILURES)}; else use `selector arms block`")


def _check_quotas(quotas: list[QuotaReport]) -> None:
    if len(quotas) > MAX_QUOTAS:
        raise Refused(f"{len(quotas):,} quotas were given, and the limit is {MAX_QUOTAS}; send fewer")
    for quota in quotas:
        checks.check_text("a quota's window", quota.window)
        if not (0 <= quota.used <= 1 and 0 <= quota.resets <= 2e11):
            raise Refused("a quota is out of range; give `used` from 0 to 1, and `resets` in epoch seconds")


def _check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_LOG:
        raise Refused(f"the limit {limit} is out of range; ask for 1 to {MAX_LOG:,} at a time")


class Select(Change):
    """Pick the arm for a session. Asking again with the same id returns the same decision.

    `launcher` names who is going to run it. While the session is pending, another launcher gets a conflict.
    """

    id: str | None = None
    context: RawContext = {}
    only: list[str] | None = None
    exclude: list[str] = []
    count: int = 1
    force_explore: bool = False
    preview: bool = False  # record nothing
    launcher: str | None = None

    def verify(self) -> None:
        _check_id(self.id)
        if self.launcher is not None:
            checks.check_text("the launcher", self.launcher)
        if not 1 <= self.count <= checks.MAX_ARMS:
            raise Refused(f"the count {self.count} is out of range; ask for 1 to {checks.MAX_ARMS:,} arms")


class Reward(Change):
    """Grade a session that was selected: one grade, or one for each arm."""

    id: str
    grade: Grade
    cost: float | None = None
    ran: str | list[str] | None = None
    context: RawContext = {}
    amend: bool = False
    metrics: dict[str, float] = {}

    def verify(self) -> None:
        _check_id(self.id)
        _check_grade(self.grade)
        checks.check_cost(self.cost)
        checks.check_metrics(self.metrics)


class Observe(Change):
    """Grade a session that the selector did not pick."""

    grade: Grade
    arms: list[str] = []
    id: str | None = None
    cost: float | None = None
    context: RawContext = {}
    metrics: dict[str, float] = {}

    def verify(self) -> None:
        _check_id(self.id)
        _check_grade(self.grade)
        checks.check_cost(self.cost)
        checks.check_metrics(self.metrics)
        if not self.arms and not isinstance(self.grade, dict):
            raise Refused("no arm was named; say which arms ran")


class Void(Change):
    """End a session without a grade. With `amend`, take its grade back. With `until`, rest what failed."""

    id: str
    reason: VoidReason
    amend: bool = False
    until: str | None = None

    def verify(self) -> None:
        _check_id(self.id)
        _check_rest(self.reason, self.until)


class Finish(Change):
    """End a session with a grade, or a reason to void it. With neither, keep its cost for the grade to come.

    `picked` is the arm that the decision named. With it, the call is refused if the id has gone to another arm since.
    `served` is the model that answered. `estimated` marks the cost, and `denied` says that a tool was refused.
    `quotas` are the shares of a subscription that the harness says are used.
    With `whole_account`, a rate limit rests the whole harness. With `backoff`, each repeat lengthens the rest.
    """

    id: str
    picked: str | None = None
    grade: float | None = None
    reason: VoidReason | None = None
    until: str | None = None
    cost: float | None = None
    metrics: dict[str, float] = {}
    estimated: bool = False
    denied: bool = False
    served: str | None = None
    quotas: list[QuotaReport] = []
    whole_account: bool = False
    backoff: bool = False

    def verify(self) -> None:
        _check_id(self.id)
        _check_grade(self.grade)
        _check_rest(self.reason, self.until)
        _check_quotas(self.quotas)
        if self.served is not None:
            checks.check_text("the model that answered", self.served)
        checks.check_cost(self.cost)
        checks.check_metrics(self.metrics)
        if self.grade is not None and self.reason is not None:
            raise Refused("a session is graded or voided, and not both; give a grade or a reason")


class Amend(Change):
    """Regrade or retract many sessions. Nothing changes unless `apply` is set."""

    arms: list[str] = []
    harness: str | None = None
    since: str | None = None
    until: str | None = None
    grade: float | None = None
    retract: bool = False
    grades: dict[str, float | None] | None = None  # by session id; null retracts
    apply: bool = False

    def verify(self) -> None:
        if [self.grade is not None, self.retract, self.grades is not None].count(True) != 1:
            raise Refused("say what to do, in one way: give a new grade, or retract, or give a file of grades")
        for name in ("since", "until", "harness"):
            if (text := getattr(self, name)) is not None:
                checks.check_text(f"--{name}", text)
        filtered = bool(self.arms or self.harness or self.since or self.until)
        if filtered == (self.grades is not None):
            raise Refused("say which sessions, in one way: by arm, harness and time span, or by a file of grades")
        for grade in (self.grade, *(self.grades or {}).values()):
            _check_grade(grade)


class Recover(Request):
    """Choose which file to believe, when bandit.json and the ledger disagree."""

    source: Literal["json", "ledger"]


class GetStatus(Request):
    """Every arm's posterior and counts."""


class GetLog(Request):
    """The latest events that match, oldest first. `before` is an event's number, for paging back."""

    limit: int = 20
    id: str | None = None
    arm: str | None = None
    type: str | None = None
    before: int | None = None

    def __post_init__(self) -> None:
        _check_limit(self.limit)


class Explain(Request):
    """Why a session got its arm, or why an arm stands where it does."""

    subject: str


class Explore(Change):
    """Give an arm the next sessions for which it is eligible. 0 calls that off."""

    arm: str
    sessions: int = 10

    def verify(self) -> None:
        if not 0 <= self.sessions <= MAX_ORDER:
            raise Refused(f"{self.sessions} sessions is out of range; ask for 0 to {MAX_ORDER:,}")


class GetPlateau(Request):
    """Whether the bandit is learning, has converged, is on a plateau or is declining."""


class Audit(Request):
    """Run every check. It changes nothing."""


class RecordAudit(Change):
    """Keep an audit's findings as a report, and call the hooks for those that are new or have cleared."""

    findings: list[Finding]
    silenced: list[Finding] = []


class GetReports(Request):
    """The latest reports that were kept, oldest first."""

    limit: int = 20

    def __post_init__(self) -> None:
        _check_limit(self.limit)


class SilenceCheck(Change):
    """Silence a check, or its finding on one arm, until a time or for a duration. `clear` lifts that."""

    check: Check
    arm: str | None = None
    reason: str | None = None
    until: str | None = None
    clear: bool = False

    def verify(self) -> None:
        if self.clear == bool(self.reason or self.until) or (not self.clear and not (self.reason and self.until)):
            raise Refused("give a reason and an end (--reason TEXT --until 30d), or lift the silence with --clear")
        if self.reason:
            checks.check_text("the reason", self.reason, checks.MAX_NOTE)
