"""The events that the ledger stores, one for each thing that can happen to a bandit.

An event's `tag` and the names of its fields are the disk format, which tests/released/stored.txt pins. A class may be
renamed freely. A field may be renamed only with `field(name="old")`, and its meaning never changes.
"""

from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

from selector.base.names import Context
from selector.config.decay import Decay, Place
from selector.config.settings import Settings, Written
from selector.model.arms import Arm
from selector.model.calibration import Calibration
from selector.model.findings import Finding, Silence
from selector.model.plans import LadderPlan
from selector.model.quotas import QuotaReport
from selector.model.retries import Retry, TaskLessons
from selector.model.standing import Standing

VoidReason = Literal["rate-limit", "auth", "crash", "not-run", "cancelled", "bad-grade", "denied"]


ForcedBy = Literal["auto", "by-hand", "ordered"]


class SessionStatus(StrEnum):
    UNKNOWN = ""  # no session has the id
    PENDING = "pending"
    EXPIRED = "expired"
    GRADED = "graded"
    VOIDED = "voided"
    UNGRADED = "ungraded"  # it was found in a harness's own log, so no grade is expected

    @property
    def awaits_grade(self) -> bool:
        """Whether the session was picked and has been neither graded nor voided."""
        return self is SessionStatus.PENDING or self is SessionStatus.EXPIRED

    @property
    def lacks_grade(self) -> bool:
        """Whether the session is on the record, and has been neither graded nor voided."""
        return self.awaits_grade or self is SessionStatus.UNGRADED


_STATUSES = {status.value: status for status in SessionStatus}


class Merge(Struct, frozen=True, array_like=True):
    """At event `seq`, `arm` was merged into `into`, whose decay clock was ahead by `offset`."""

    seq: int
    arm: str
    into: str
    offset: float


class Credit(Struct, frozen=True, array_like=True, gc=False):
    """One arm's grade for a session, with its position in that arm's history."""

    arm: str
    grade: float
    place: Place


class FileMark(Struct, frozen=True, omit_defaults=True):
    """Tells an imported file from others of its name."""

    place: str = ""  # HOST:PATH, or "" for a pipe
    checksum: str = ""


class Outcome(Struct, frozen=True, omit_defaults=True, gc=False):
    """The result of a graded session."""

    credits: list[Credit]
    occurred: float
    context: Context = {}
    cost: float | None = None
    metrics: dict[str, float] = {}
    imported: bool = False  # it came from a file, so this bandit neither picked it nor paid for it
    estimated: bool = False  # the cost was estimated from token counts
    denied: bool = False  # the harness denied the session a tool
    served: str = ""  # the model that answered, if that is not the credited arm's
    task: str = ""  # if it was an attempt at one
    retry: Retry | None = None
    signals: dict[str, float] = {}  # those that the grade was weighed from
    taken_back: bool = False  # it had a grade that solves a task, until that was amended

    @property
    def rung(self) -> int:
        """Its place on its task's ladder from 1, or 0 if it has no task."""
        return len(self.retry.after) + 1 if self.retry else int(bool(self.task))


class EventBase(Struct, kw_only=True, omit_defaults=True, gc=False, tag_field="type"):
    """`seq` numbers a ledger's events from 1. `at` is when the event was recorded, and never decreases."""

    seq: int = 0
    at: float = 0.0


class Configured(EventBase, tag="configured"):
    """New settings. The first event of a ledger is one of these, and gives the ledger its identity."""

    settings: Settings
    written: Written
    changes: list[str]
    source: Literal["file", "command"]
    ledger: str = ""
    retired: list[str] = []
    former_decay: Decay | None = None  # if it changed


class Selected(EventBase, tag="selected"):
    """A pick, with the exact probabilities that it was drawn from."""

    id: str
    arms: list[str]
    probabilities: dict[str, float]
    policy: str
    reason: str
    context: Context = {}
    left_out: dict[str, str] = {}
    forced: ForcedBy | None = None  # what forced the first arm, if anything did
    launcher: str = ""  # who requested the pick in order to run it
    task: str = ""
    rung: int = 0  # from 1, for an attempt at a task
    plan: LadderPlan | None = None
    retry: Retry | None = None
    other_reasons: list[str] = []  # for the arms after the first
    cap: float | None = None  # the dollars that were reserved for it


class Attempted(EventBase, tag="attempted"):
    """The session that was just picked is an attempt at a task. The ledger indexes this event by the task."""

    task: str
    session: str
    rungs: int | None = None  # if the caller overrode the setting


class Finished(EventBase, tag="finished"):
    """The harness has exited, and there is no grade yet. `sound` is true unless the session is voided next.

    `ran` is the arm that answered instead of the picked one. `estimated`, `denied` and `served` are as in `Outcome`.
    `logs` are the harness's own ids for the session.

    A session that is reported in parts has one of these for each part, with the totals so far. `earlier` is what was
    reported before it, as in `EndEvent.reported`, and `answers` how much of the session each arm or model has served.
    """

    id: str
    picked: list[str]
    began: float
    sound: bool
    cost: float | None = None
    metrics: dict[str, float] = {}
    estimated: bool = False
    denied: bool = False
    served: str = ""
    ran: str = ""
    quotas: list[QuotaReport] = []
    logs: list[str] = []
    earlier: dict[str, float] = {}
    answers: dict[str, float] = {}
    was: str = ""  # for a part, the session's status, as `Session.stored_status` spells it

    @property
    def is_after_grade(self) -> bool:
        """Whether the part came after the grade. The amendment that follows it then does all the counting."""
        return self.was == SessionStatus.GRADED


class Logged(EventBase, tag="logged"):
    """A session that a person ran by hand, from its harness's own log. `arm` need not be one of the bandit's.

    When the log has grown, a later event has the new totals, and `replaces` the arm and the cost of the one before.
    """

    id: str
    arm: str
    occurred: float
    context: Context = {}
    cost: float | None = None
    metrics: dict[str, float] = {}
    estimated: bool = False
    replaces: tuple[str, float | None] | None = None


class Signalled(EventBase, tag="signalled"):
    """All of a session's signals so far, and the plain grade that stands in for the others."""

    id: str
    signals: dict[str, float]
    plain: float | None = None


class EndEvent(EventBase, kw_only=True):
    """The end of a session, or a correction of it. It carries all that is needed to undo the previous ending."""

    id: str
    picked: list[str] = []
    was: str = ""  # the session's status before this event, as `Session.stored_status` spells it
    replaces: Outcome | None = None
    began: float = 0.0  # when it was picked, if it had expired
    reported: dict[str, float] = {}  # the cost and metrics that its `Finished` event already recorded
    origin: str = ""  # the source file, if an import wrote this event

    @property
    def earlier_status(self) -> SessionStatus:
        return _STATUSES.get(self.was, SessionStatus.VOIDED)


class Graded(EndEvent, tag="graded"):
    outcome: Outcome
    late_part: bool = False  # the grade stands, and only its cost and metrics have grown


class Voided(EndEvent, tag="voided"):
    reason: VoidReason
    blames: list[str] = []  # the scopes whose circuit breakers count this as a failure


class Expired(EndEvent, tag="expired"):
    pass


class Decayed(EventBase, tag="decayed"):
    arms: list[str]
    rate: float


class Reset(EventBase, tag="reset"):
    arms: list[str]


class Restored(EventBase, tag="restored"):
    """Evidence was imported from a snapshot, without its history."""

    arms: dict[str, Arm]
    sessions: int
    origin: str
    digest: str = ""
    context_keys: list[str] = []


class ImportBegan(EventBase, tag="began"):
    """An import of history begins, and cancels any earlier one that has not taken effect."""

    origin: str


class Staged(EventBase, tag="staged"):
    """A past session, which counts only once its batch is imported.

    `round` numbers the session within the batch, and each grade's turn numbers it among its arm's grades there.
    """

    id: str
    batch: int
    round: int
    grades: list[tuple[str, float, int]]  # arm, grade and turn
    occurred: float
    context: Context = {}
    cost: float | None = None
    metrics: dict[str, float] = {}
    task: str = ""
    retry: Retry | None = None


class Imported(EventBase, tag="imported"):
    """The staged batch takes effect."""

    origin: str
    arms: list[str]
    sessions: int
    replaced: list[str] = []  # arms whose snapshots made way for it
    digest: str = ""
    lessons: TaskLessons | None = None
    mark: FileMark | None = None


class PriorsSet(EventBase, tag="primed"):
    arms: dict[str, tuple[float, float]]
    worth: float
    origin: str


class Rebuilt(EventBase, tag="rebuilt"):
    """The arms as a replay computed them: under `rule` throughout, or under the recorded rules if it is None."""

    rule: Decay | None
    arms: dict[str, Arm]
    merges: list[Merge]
    rounds: int


class Calibrated(EventBase, tag="calibrated"):
    calibration: Calibration


class DriftDetected(EventBase, tag="shifted"):
    """The policy detected a change in an arm. A drop is withdrawn if the grades behind it are amended or retracted."""

    arms: list[str]
    change: Literal["dropped", "recovered", "withdrawn"]
    before: float
    after: float


class ExplorationOrdered(EventBase, tag="ordered"):
    """The arm gets the next `sessions` sessions for which it is eligible."""

    arms: list[str]
    sessions: int


class Audited(EventBase, tag="audited"):
    findings: list[Finding]
    raised: list[Finding]
    cleared: list[Finding]
    silenced: list[Finding]  # raised before, and silenced since


class Summarised(EventBase, tag="summarised"):
    """A summary was sent to the hooks."""

    summary: dict[str, Any]  # as `summary --json` prints it


class Silenced(EventBase, tag="silenced"):
    """Replaces any silence of the same check and arm. A silence that ends immediately lifts the earlier one."""

    silence: Silence


class Retimed(EventBase, tag="retimed"):
    """The `events` before this one were written under a clock that was ahead, and have been dated back to `moment`."""

    events: int
    latest: float  # the time that the last of them had
    moment: float


class Resumed(EventBase, tag="resumed"):
    """The standing of a ledger that was lost goes on in this one."""

    standing: Standing


class Blocked(EventBase, tag="blocked"):
    scope: str
    until: float
    reason: str
    tripped: bool = False
    arms: list[str] = []


class Unblocked(EventBase, tag="unblocked"):
    scopes: list[str]
    arms: list[str]


Event = (
    Configured
    | Selected
    | Graded
    | Voided
    | Expired
    | Decayed
    | Reset
    | Restored
    | Rebuilt
    | ExplorationOrdered
    | Audited
    | Silenced
    | Calibrated
    | DriftDetected
    | Finished
    | Blocked
    | Unblocked
    | ImportBegan
    | Staged
    | Imported
    | PriorsSet
    | Attempted
    | Signalled
    | Summarised
    | Logged
    | Retimed
    | Resumed
)
OF_A_SESSION = (Selected, Finished, Signalled, EndEvent, Staged, Logged)
INDEXED = (*OF_A_SESSION, Attempted)


def type_of(event: Event | type[Event]) -> str:
    return str(event.__struct_config__.tag)


def session_of(event: Event) -> str | None:
    return event.id if isinstance(event, OF_A_SESSION) else None


def begins_session(event: Event) -> bool:
    """Whether this is a session's first event. An id that is picked again after a void begins another."""
    if isinstance(event, Graded):
        return not event.was
    return isinstance(event, Selected) or (isinstance(event, Logged) and not event.replaces)


def task_key(task: str) -> str:
    """Return the key under which a ledger indexes a task. It shares the sessions' index, whose ids have no tabs."""
    return f"task\t{task}"


def index_key(event: Event) -> str | None:
    return task_key(event.task) if type(event) is Attempted else session_of(event)
