"""`log`: the latest events."""

from itertools import islice
from typing import get_args

from selector.base.errors import Refused
from selector.base.validation import quoted, suggest
from selector.engine.transaction import Transaction
from selector.model.events import (
    Attempted,
    Calibrated,
    Event,
    Staged,
    type_of,
)
from selector.operations.descriptions import LogEntry, arms_in, entry
from selector.operations.endings import known_session
from selector.operations.messages import Reply, Request, check_limit

_TYPES = [type_of(kind) for kind in get_args(Event) if kind is not Staged]


class GetLog(Request):
    """List the latest matching events, oldest first. To page back, pass an event's number as `before`."""

    limit: int = 20
    id: str | None = None
    arm: str | None = None
    type: str | None = None
    before: int | None = None

    def __post_init__(self) -> None:
        check_limit(self.limit)


class EventLog(Reply):
    events: list[LogEntry]


def log(tx: Transaction, request: GetLog) -> EventLog:
    if request.type is not None and request.type not in _TYPES:
        raise Refused(f"no event has the type {quoted(request.type)}{suggest(request.type, _TYPES)}")
    state = tx.state
    arm = state.known_arm(request.arm) if request.arm is not None else None
    if request.id is not None:
        known_session(tx, request.id)
    before = state.seq + 1 if request.before is None else max(min(request.before, state.seq + 1), 0)
    events = reversed(tx.history.session(request.id)) if request.id else tx.history.latest(before)
    matches = (
        event
        for event in tx.counted(events)
        if event.seq < before
        and (request.type == type_of(event) if request.type else not isinstance(event, Calibrated | Attempted))
        and (arm is None or any(state.follow(name, event.seq)[0] == arm for name in arms_in(event)))
    )
    return EventLog([entry(event) for event in islice(matches, request.limit)][::-1])
