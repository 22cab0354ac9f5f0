"""The base classes of all requests and replies, and the checks that several requests share."""

from msgspec import Struct

from selector.base import validation
from selector.base.errors import Refused
from selector.base.records import Record
from selector.model.events import VoidReason
from selector.model.posteriors import Shift
from selector.model.rests import FAILURES

RawContext = dict[str, str | int | float | bool | None]
Grade = float | dict[str, float]

MAX_LOG = 10_000


class Request(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Change(Request, kw_only=True):
    """A request that changes the bandit. A repeat with the same `key` returns the first result."""

    key: str | None = None

    def __post_init__(self) -> None:
        if self.key is not None:
            validation.check_text("the request key", self.key)
        self.verify()

    def verify(self) -> None:
        pass


def check_id(session_id: str | None) -> None:
    if session_id is not None:
        validation.check_text("the session id", session_id)


def check_grades(grade: Grade | None) -> None:
    if grade == {}:
        raise Refused("no grade was given; send a number from 0 to 1, or one for each arm")
    for value in grade.values() if isinstance(grade, dict) else () if grade is None else (grade,):
        validation.check_grade(value)


def check_rest(reason: VoidReason | None, until: str | None) -> None:
    if until is not None and reason not in FAILURES:
        raise Refused(f"a rest goes only with the reasons {', '.join(FAILURES)}; else use `selector arms block`")


def check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_LOG:
        raise Refused(f"the limit {limit} is out of range; ask for 1 to {MAX_LOG:,} at a time")


class Reply(Record, kw_only=True):
    warnings: list[str] = []


class Changed(Reply):
    """The reply to a change of arms or settings. `changes` is empty if nothing changed."""

    changes: list[str]
    arms: dict[str, Shift] = {}
