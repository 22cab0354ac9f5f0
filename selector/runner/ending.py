"""How a session ended, going by its exit code and its output: there is work to grade, or it is void."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from selector.base.times import DAY, iso
from selector.base.wording import listed
from selector.harnesses.failures import Cause, Failure
from selector.harnesses.preset import Preset
from selector.harnesses.reading import Reading
from selector.model.quotas import QuotaReport
from selector.model.rests import USUAL_REST
from selector.runner.output import printable

_LONGEST_REST = 40 * DAY  # no quota's period is longer, so a later reset is a misreading
_CANCELLED = 130
_CAUSES = {
    "rate-limit": "it hit a rate limit",
    "auth": "its login was refused",
    "crash": "the model's API failed",
    "denied": "it refused to work with the permissions that it has",
}
_SENT = ("grade", "reason", "until", "cost", "metrics", "served")
_SENT_IF_SET = ("estimated", "denied", "quotas", "whole_account", "backoff")


@dataclass
class Ending:
    """With a `reason` the session is void. With neither that nor a `grade`, it stays pending."""

    why: str
    reason: str | None = None
    until: str | None = None
    grade: float | None = None
    cost: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    estimated: bool = False
    denied: bool = False
    served: str | None = None  # the model that answered, if it is not the one launched
    quotas: list[QuotaReport] = field(default_factory=list)
    whole_account: bool = False
    backoff: bool = False
    worked: bool = False
    notes: list[str] = field(default_factory=list)
    cost_note: str | None = None  # why the cost is unknown or incomplete

    def request(self, session_id: str) -> dict[str, Any]:
        told = {name: value for name in _SENT if (value := getattr(self, name)) is not None}
        told |= {name: value for name in _SENT_IF_SET if (value := getattr(self, name))}
        return {"id": session_id, **msgspec.to_builtins(told)}

    def set_cost(self, cost: float | None) -> None:
        """The user's own figure, if there is one, replaces whatever was read."""
        if cost is not None:
            self.cost, self.estimated, self.cost_note = cost, False, None

    def void(self, reason: str, why: str, resets: float | None = None) -> None:
        """A rate limit gets a time and not a duration, so that an ending delivered late starts no fresh rest."""
        now = time.time()
        self.why, self.reason, self.until, self.backoff = why, reason, None, False
        if reason == "rate-limit":
            back = resets if resets is not None and now < resets <= now + _LONGEST_REST else now + USUAL_REST
            # A quota that is gone for the day may still say to come back in a minute.
            self.until, self.backoff = iso(back), back <= now + USUAL_REST


class Facts(NamedTuple):
    """What is known of a session apart from its output."""

    exit_code: int
    timed_out: bool = False
    silent_for: float | None = None  # seconds, if it was ended for that
    changed: bool | None = None  # the working folder; None if nobody knows
    shows_work: bool = False  # for a failure whose output is in no known format, and so cannot say
    must_write: bool = False  # its grade depends on a change
    cannot_write: bool = False
    is_preset: bool = False  # so its output must be in the reader's format


def classify(reader: Preset, reading: Reading, facts: Facts) -> Ending:
    cut_short = facts.timed_out or facts.silent_for is not None  # so the code only tells of our own signal
    failed, how = cut_short or facts.exit_code != 0, _how_it_ended(facts)
    is_known = reading.recognised or facts.is_preset
    worked = reading.worked or (not is_known and (not failed or facts.shows_work))
    denied = bool(reading.denied) or (facts.must_write and (reading.read_only or facts.cannot_write))
    changed = reading.edited if facts.changed is None else facts.changed
    ending = Ending(f"it {how}{' after doing work' if failed else ''}", worked=worked, denied=bool(reading.denied))
    is_telling = not cut_short and (is_known or facts.exit_code != 1)  # any wrapper exits with 1
    if failure := _outage(reading.failure, reader.exits.get(facts.exit_code) if is_telling else None):
        assert failure.cause
        said = f" ({printable(failure.text)})" if failure.text else ""
        ending.void(failure.cause, f"{_CAUSES[failure.cause]}{said}, and it {how}", failure.resets)
        ending.whole_account = failure.whole_account
    elif facts.silent_for is not None:
        ending.void("crash", f"it {how}; `idle_timeout` in selector.toml sets that limit")
    elif facts.exit_code == _CANCELLED and not cut_short:
        ending.void("cancelled", "it was interrupted")
    elif denied and not changed:
        tools = listed(sorted(map(printable, filter(None, reading.denied)))) or "the tools that write"
        ending.void("denied", f"it was denied {tools}, and changed nothing")
    elif not worked:
        ending.void("crash", f"it {how} with no sign of work")
    ending.notes += _doubts(reader, reading, ending, cut_short)
    if (reading.read_only or facts.cannot_write) and not (ending.reason or changed):
        ending.notes.append(
            "the harness had no way to write; if the task needs that, set `permissions` in selector.toml"
        )
    return ending


def _how_it_ended(facts: Facts) -> str:
    if facts.silent_for is not None:
        return f"was ended after {facts.silent_for:g} s of silence"
    return "timed out" if facts.timed_out else f"exited with {facts.exit_code}"


def _outage(failure: Failure | None, by_exit_code: Cause | None) -> Failure | None:
    """An error's own words know more than an exit code does, unless they were not understood."""
    if by_exit_code and (failure is None or failure.vague):
        return Failure(by_exit_code, failure.text if failure else "")
    return failure if failure and failure.cause else None


def _doubts(reader: Preset, reading: Reading, ending: Ending, cut_short: bool) -> Iterable[str]:
    yield from sorted(reading.notes)
    if reading.unread and ending.reason in (None, "crash"):
        yield (
            f"the output is not in {reader.name}'s format, so no outage, denial or cost could be read from it;"
            " if it never is, use --reader plain"
        )
    elif reading.unfinished and not (cut_short or ending.reason):
        yield f"the output lacks the event with which {reader.name} ends a session, so an outage may have gone unseen"
    elif reading.failure and not ending.reason:
        said = f" ({printable(reading.failure.text)})" if reading.failure.text else ""
        yield f"a request was refused{said}, which is taken to be the arm's own doing"
