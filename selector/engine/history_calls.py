"""The requests and replies by which whole histories go in and out."""

from typing import Literal

from msgspec import Struct

from selector.core import checks
from selector.core.errors import Refused
from selector.core.names import Context, context_key, parse_context_key
from selector.core.records import Record
from selector.core.snapshot import Moment, Snapshot
from selector.engine.replies import Changed, Reply
from selector.engine.requests import Change, Request

MAX_CHUNK = 10_000
MAX_CHANGED = 100_000
MAX_WORTH = 1e6


class ImportSnapshot(Change):
    """Take over another tool's posteriors. `impossible` says what to do with evidence that cannot be real."""

    snapshot: Snapshot
    origin: str
    impossible: Literal["reset", "rescale", "keep"] | None = None
    rename_contexts: bool = False  # take the latest import over again, if its contexts' keys now have other names

    def verify(self) -> None:
        checks.check_text("the origin", self.origin)
        if not self.snapshot.arms:
            raise Refused("the snapshot has no arms, so there is nothing to import")
        for name, arm in self.snapshot.arms.items():
            checks.check_arm(name)
            for key in arm.contexts:
                if not key or context_key(checks.clean_context(parse_context_key(key))) != key:
                    raise Refused(f"{checks.quoted(key)} is not a context's key; write it as in bandit.json")


class ExportSnapshot(Request):
    """The posteriors, with the counts that other tools' files need."""


class PastSession(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """With no `grades` it teaches nothing, and takes back a grade that an earlier import gave it."""

    id: str
    grades: dict[str, float] = {}
    occurred: Moment | None = None
    context: Context = {}
    cost: float | None = None
    metrics: dict[str, float] = {}


def _check_sessions(sessions: list[PastSession], limit: int) -> None:
    if len(sessions) > limit:
        raise Refused(f"{len(sessions):,} sessions are over the limit of {limit:,}; send fewer at once")
    if len({session.id for session in sessions}) < len(sessions):
        raise Refused("two of the sessions have one id; send each once")
    for arm in {arm for session in sessions for arm in session.grades}:
        checks.check_arm(arm)
    for pairs in {tuple(session.context.items()) for session in sessions}:
        if checks.clean_context(dict(pairs)) != dict(pairs) or not all(value for _, value in pairs):
            raise Refused(f"the context {checks.quoted(dict(pairs))} has empty or padded text; remove it")
    for session in sessions:
        checks.check_text("the session id", session.id)
        checks.check_cost(session.cost)
        checks.check_metrics(session.metrics)
        for grade in session.grades.values():
            checks.check_grade(grade)


class StageHistory(Change):
    """Stage the next past sessions, in time order. They count for nothing until import/activate.

    `batch` is that of the last reply. `snapshot` says what to do with those that an imported snapshot may hold.
    `digest` is that of a file whose sessions have nothing to be known by, so that a copy of it is noticed.
    """

    sessions: list[PastSession]
    origin: str
    batch: int = 0
    snapshot: Literal["replace", "keep"] | None = None
    digest: str = ""
    preview: bool = False

    def verify(self) -> None:
        checks.check_text("the origin", self.origin)
        _check_sessions(self.sessions, MAX_CHUNK)


class ActivateHistory(Change):
    """Make a staged batch count, all at once, along with the sessions that staging found changed."""

    origin: str
    batch: int = 0
    changed: list[PastSession] = []
    replace: list[str] = []  # arms whose snapshots make way
    digest: str = ""

    def verify(self) -> None:
        checks.check_text("the origin", self.origin)
        checks.check_text("the digest", self.digest or "none")
        _check_sessions(self.changed, MAX_CHANGED)


class SetPriors(Change):
    """Give arms a prior that is `worth` so many sessions at these mean grades. It replaces their earlier one."""

    means: dict[str, float]
    worth: float
    origin: str
    preview: bool = False

    def verify(self) -> None:
        checks.check_text("the origin", self.origin)
        if not 0 <= self.worth <= MAX_WORTH:
            raise Refused(f"a prior worth {self.worth:g} sessions is out of range; give 0 to {MAX_WORTH:,.0f}")
        for arm, mean in self.means.items():
            checks.check_arm(arm)
            checks.check_grade(mean)


class ExportSessions(Request):
    """The sessions that began in the `limit` events after the one numbered `after`."""

    after: int = 0
    limit: int = 5000

    def __post_init__(self) -> None:
        if not (1 <= self.limit <= MAX_CHUNK and 0 <= self.after < 2**62):
            raise Refused(f"ask for 1 to {MAX_CHUNK:,} events, after one numbered from 0 up")


class StagedHistory(Reply):
    batch: int  # 0 while nothing is staged
    new: int = 0
    known: int = 0
    in_snapshot: int = 0
    changed: list[str] = []  # ids
    replace: list[str] = []


class ActivatedHistory(Changed):
    new: int = 0
    regraded: int = 0
    retracted: int = 0


class SessionRow(Record):
    """One arm's part in one session. `source` is selected, observed or imported; only the first has a probability."""

    id: str
    time: str
    arm: str
    harness: str | None
    model: str | None
    standing: str
    grade: float | None
    cost: float | None
    source: str
    probability: float | None
    picked: str | None
    policy: str | None
    forced: bool | None
    ended: str | None
    context: Context
    metrics: dict[str, float]
    probabilities: dict[str, float] | None
    cost_estimated: bool | None = None


class SessionRows(Reply):
    sessions: list[SessionRow]
    after: int  # for the next page
    last: int  # the ledger's latest event
