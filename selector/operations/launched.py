"""Tells which sessions in the harnesses' own logs the bandit has picked itself, so that none counts twice."""

from bisect import bisect_left
from itertools import takewhile

from msgspec import Struct

from selector.engine.transaction import Transaction
from selector.model.events import Finished, Graded, Selected, Voided
from selector.operations.messages import Reply, Request
from selector.operations.substitutes import could_have_run

_CLOCK_SLACK = 2.0
_LONGEST_START = 600.0  # seconds from a pick to the first entry in its harness's log


class LogStart(Struct, array_like=True):
    """A harness's own id for a session, the session's arm as its log has it, and when it began."""

    log: str
    arm: str
    began: float


class FindLaunched(Request):
    """Find which of these logged sessions were picked by this bandit."""

    logs: list[LogStart]


class Launched(Reply):
    """The logs that a launcher named, and those that only began just after a pick of their model."""

    by_id: list[str]
    by_time: list[str]


def find_launched(tx: Transaction, request: FindLaunched) -> Launched:
    oldest = min((each.began for each in request.logs), default=tx.now) - _LONGEST_START
    events = tx.history.latest(tx.state.seq + 1, (Selected, Finished, Graded, Voided))
    named, with_log, ended, picks = set[str](), set[str](), dict[str, float](), list[tuple[Selected, float]]()
    for event in takewhile(lambda each: each.at >= oldest, events):
        if isinstance(event, Selected):
            end = ended.pop(event.id, tx.now)
            if event.id not in with_log:
                picks.append((event, end))
            with_log.discard(event.id)
        elif isinstance(event, Finished):
            ended[event.id] = event.at
            named.update(event.logs)
            with_log.update([event.id] if event.logs else [])
        elif isinstance(event, Graded | Voided) and event.picked:
            ended[event.id] = event.at
    others = sorted((each for each in request.logs if each.log not in named), key=lambda each: each.began)
    return Launched([each.log for each in request.logs if each.log in named], _by_time(tx, picks[::-1], others))


def _by_time(tx: Transaction, picks: list[tuple[Selected, float]], logs: list[LogStart]) -> list[str]:
    """Give each pick the first log of its model that began while it ran.

    This is for a session that is still running, was killed, or was started by a launcher of the user's own.
    """
    starts, taken = [each.began for each in logs], dict[str, None]()
    for pick, end in picks:
        first = bisect_left(starts, pick.at - _CLOCK_SLACK)
        last = bisect_left(starts, min(end + _CLOCK_SLACK, pick.at + _LONGEST_START))
        for each in logs[first:last]:
            if each.log not in taken and could_have_run(tx.state, pick.arms[0], each.arm):
                taken[each.log] = None
                break
    return list(taken)
