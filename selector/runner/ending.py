"""Decides from a session's exit code and output whether it has work to grade or must be voided."""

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

_MAX_PAUSE = 40 * DAY  # no quota has a longer period, so a later reset time was parsed wrongly
_CANCELLED = 130
_CAUSES = {
    "rate-limit": "it hit a rate limit",
    "auth": "its login was refused",
    "crash": "the model's API failed",
    "denied": "it refused to work with the permissions that it has",
}
_SENT = ("grade", "reason", "until", "cost", "metrics", "served")
_SENT_IF_SET = ("estimated", "denied", "quotas", "whole_account", "backoff", "signals", "logs")


@dataclass
class Ending:
    """How a session ended. With a `reason` it is voided, and with no `grade` or `signals` either it stays pending."""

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
    signals: dict[str, float] = field(default_factory=dict)
    logs: list[str] = field(default_factory=list)  # the harness's own ids for the session
    worked: bool = False
    notes: list[str] = field(default_factory=list)
    cost_note: str | None = None  # why the cost is unknown or incomplete

    def request(self, session_id: str) -> dict[str, Any]:
        """Return the body of the request that reports this ending to the bandit."""
        fields = {name: value for name in _SENT if (value := getattr(self, name)) is not None}
        fields |= {name: value for name in _SENT_IF_SET if (value := getattr(self, name))}
        return {"id": session_id, **msgspec.to_builtins(fields)}

    def set_cost(self, cost: float | None) -> None:
        """Replace the cost from the transcript with the user's own figure, if there is one."""
        if cost is not None:
            self.cost, self.estimated, self.cost_note = cost, False, None

    def void(self, reason: str, why: str, resets: float | None = None) -> None:
        """Mark the session as voided, and for a rate limit, set when the arm's pause ends.

        The end is a time and not a duration, so that an ending that is delivered late does not start a new pause.
        """
        now = time.time()
        self.why, self.reason, self.until, self.backoff = why, reason, None, False
        self.signals = {}
        if reason == "rate-limit":
            resume_at = resets if resets is not None and now < resets <= now + _MAX_PAUSE else now + USUAL_REST
            # A provider may say to retry in a minute even when the quota is used up for the day.
            self.until, self.backoff = iso(resume_at), resume_at <= now + USUAL_REST


class SessionFacts(NamedTuple):
    """What is known about a session from sources other than its output.

    Attributes:
        exit_code: The harness's exit code.
        timed_out: Whether it was stopped at the time limit.
        silent_for: The seconds that it went without output, if it was stopped for that reason.
        changed: Whether the working folder changed, or None if that is unknown.
        shows_work: Whether there is other evidence of work. It is used for a failed session whose output is in no known
            format, and so cannot show any.
        must_write: Whether the grade depends on a change to the working folder.
        cannot_write: Whether the command gave the harness no way to write files.
        is_preset: Whether a preset's command was run, in which case the output must be in the reader's format.
        last_error: The last line of stderr, which is shown if nothing else explains a failure.
    """

    exit_code: int
    timed_out: bool = False
    silent_for: float | None = None
    changed: bool | None = None
    shows_work: bool = False
    must_write: bool = False
    cannot_write: bool = False
    is_preset: bool = False
    last_error: str = ""


def classify(reader: Preset, reading: Reading, facts: SessionFacts) -> Ending:
    """Return the session's ending, voided after an outage, an interruption, a denial or no sign of work."""
    cut_short = facts.timed_out or facts.silent_for is not None  # the exit code then only reflects our own signal
    failed, how = cut_short or facts.exit_code != 0, _how_it_ended(facts)
    is_known = reading.recognised or facts.is_preset
    worked = reading.worked or (not is_known and (not failed or facts.shows_work))
    denied = bool(reading.denied) or (facts.must_write and (reading.read_only or facts.cannot_write))
    changed = reading.edited if facts.changed is None else facts.changed
    ending = Ending(f"it {how}{' after doing work' if failed else ''}", worked=worked, denied=bool(reading.denied))
    code_is_meaningful = not cut_short and (is_known or facts.exit_code != 1)  # any wrapper script may exit with 1
    if failure := _outage(reading.failure, reader.exits.get(facts.exit_code) if code_is_meaningful else None):
        assert failure.cause
        ending.void(failure.cause, f"{_CAUSES[failure.cause]}{_aside(failure.text)}, and it {how}", failure.resets)
        ending.whole_account = failure.whole_account
    elif facts.silent_for is not None:
        ending.void("crash", f"it {how}; `idle_timeout` in selector.toml sets that limit")
    elif facts.exit_code == _CANCELLED and not cut_short:
        ending.void("cancelled", "it was interrupted")
    elif denied and not changed:
        tools = listed(sorted(map(printable, filter(None, reading.denied)))) or "the tools that write"
        ending.void("denied", f"it was denied {tools}, and changed nothing")
    elif not worked:
        ending.void("crash", f"it {how} with no sign of work{_aside(facts.last_error)}")
    ending.notes += _warnings(reader, reading, ending, cut_short)
    if (reading.read_only or facts.cannot_write) and not (ending.reason or changed):
        ending.notes.append(
            "the harness had no way to write; if the task needs that, set `permissions` in selector.toml"
        )
    return ending


def _how_it_ended(facts: SessionFacts) -> str:
    if facts.silent_for is not None:
        return f"was ended after {facts.silent_for:g} s of silence"
    return "timed out" if facts.timed_out else f"exited with {facts.exit_code}"


def _aside(text: str) -> str:
    return f" ({printable(text)})" if text else ""


def _outage(failure: Failure | None, by_exit_code: Cause | None) -> Failure | None:
    """Return the outage, if there was one. The error message outranks the exit code, unless it was not recognised."""
    if by_exit_code and (failure is None or failure.unclassified):
        return Failure(by_exit_code, failure.text if failure else "")
    return failure if failure and failure.cause else None


def _warnings(reader: Preset, reading: Reading, ending: Ending, cut_short: bool) -> Iterable[str]:
    """Yield the reader's notes, and a warning if the session may have been misclassified."""
    yield from sorted(reading.notes)
    if reading.wrong_format and ending.reason in (None, "crash"):
        yield (
            f"the output is not in {reader.name}'s format, so no outage, denial or cost could be read from it;"
            " if it never is, use --reader plain"
        )
    elif reading.unfinished and not (cut_short or ending.reason):
        yield f"the output lacks the event with which {reader.name} ends a session, so an outage may have gone unseen"
    elif reading.failure and not ending.reason:
        yield f"a request was refused{_aside(reading.failure.text)}, which is taken to be the arm's own doing"
