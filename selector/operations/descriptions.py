"""Formats events as log entries, with a summary for people and details for scripts."""

from typing import Any, assert_never

import msgspec

from selector.base.names import context_key
from selector.base.records import Record
from selector.base.times import iso
from selector.base.wording import counted, listed
from selector.model.events import (
    Attempted,
    Audited,
    Blocked,
    Calibrated,
    Configured,
    Decayed,
    DriftDetected,
    Event,
    Expired,
    ExplorationOrdered,
    Finished,
    Graded,
    ImportBegan,
    Imported,
    Logged,
    Outcome,
    PriorsSet,
    Rebuilt,
    Reset,
    Restored,
    Resumed,
    Retimed,
    Selected,
    SessionStatus,
    Signalled,
    Silenced,
    Staged,
    Summarised,
    Unblocked,
    Voided,
    session_of,
    type_of,
)
from selector.model.rests import describe_scope

_OMITTED_FROM_DETAILS = (
    "reported",
    "blames",
    "type",
    "seq",
    "at",
    "id",
    "arms",
    "written",
    "ledger",
    "outcome",
    "replaces",
    "merges",
    "digest",
    "began",
)


class LogEntry(Record):
    seq: int
    at: str
    type: str
    id: str | None
    arms: list[str]
    summary: str
    details: dict[str, Any]


def entry(event: Event) -> LogEntry:
    details = {key: value for key, value in msgspec.to_builtins(event).items() if key not in _OMITTED_FROM_DETAILS}
    if isinstance(event, Configured):
        details["settings"]["audit"] = msgspec.to_builtins(event.settings.audit.public())
        harnesses = {name: harness.public() for name, harness in event.settings.harnesses.items()}
        details["settings"]["harnesses"] = msgspec.to_builtins(harnesses)
    if isinstance(event, Blocked):
        details["until"] = iso(event.until)
    if isinstance(event, Logged):
        details["occurred"] = iso(event.occurred)
    if isinstance(event, Graded):
        details |= _outcome_details(event.outcome)
    if isinstance(event, Graded | Voided) and event.replaces:
        details["replaces"] = _outcome_details(event.replaces)
    return LogEntry(
        event.seq, iso(event.at), type_of(event), session_of(event), arms_in(event), summarise(event), details
    )


def arms_in(event: Event) -> list[str]:
    """Return the arms that an event is about."""
    if isinstance(event, Graded | Voided | Expired):
        outcomes = (event.outcome if isinstance(event, Graded) else None, event.replaces)
        credited = [credit.arm for outcome in outcomes if outcome for credit in outcome.credits]
        return list(dict.fromkeys(credited + event.picked))
    if isinstance(event, Logged):
        return [event.arm]
    return list(event.picked if isinstance(event, Finished) else getattr(event, "arms", ()))


def summarise(event: Event) -> str:
    match event:
        case Selected():
            picks = listed(f"{arm} (probability {event.probabilities[arm]:.1%})" for arm in event.arms)
            verb = "forced" if event.forced else "picked"
            task = f", on rung {event.rung} of task {event.task!r}" if event.task else ""
            return f"{verb} {picks}{f' for {context_key(event.context)}' if event.context else ''}{task}"
        case Attempted():
            return f"session {event.session} is an attempt at task {event.task!r}"
        case Signalled():
            return f"its signals are {listed(f'{name}={value:g}' for name, value in event.signals.items())}"
        case Summarised():
            return f"sent the summary since {event.summary['period']['since']}"
        case Graded():
            return _summarise_grade(event)
        case Voided():
            return f"{event.reason}{f'; took back {_describe_grades(event.replaces)}' if event.replaces else ''}"
        case Expired():
            return f"no grade came in time for {listed(event.picked)}"
        case Finished():
            what = "a part was added, which leaves it" if event.was else "its harness ended,"
            return "; ".join([f"{what} at {_describe_cost(event)}", *_remarks(event)])
        case Logged():
            source = "its log now says" if event.replaces else "found in the harness's log"
            return f"{source}: {event.arm} ran at {iso(event.occurred)}, at {_describe_cost(event)}"
        case Blocked():
            return f"{describe_scope(event.scope)} rests until {iso(event.until)} ({event.reason})"
        case Unblocked():
            return f"ended the rest of {listed(map(describe_scope, event.scopes))}"
        case Configured():
            return listed(event.changes, "; ") or "the settings were reworded, and mean the same"
        case Decayed():
            return f"decayed {listed(event.arms)} once, by {event.rate}"
        case Reset():
            return f"reset {listed(event.arms)}"
        case Restored():
            return f"took over the evidence of {listed(event.arms)} from {event.origin}"
        case Resumed():
            return "took over the spend, blocks, pool use, silences and orders of bandit.json"
        case Retimed():
            return f"dated {counted(event.events, 'event')} back from {iso(event.latest)} to {iso(event.moment)}"
        case ImportBegan():
            return f"began to import {event.origin}"
        case Staged():
            return "staged, to count once its import takes effect"
        case Imported():
            instead = f", in place of the snapshot of {listed(event.replaced)}" if event.replaced else ""
            tasks = f"; its {event.lessons.tasks:,} tasks also teach what a failure says" if event.lessons else ""
            return f"imported {counted(event.sessions, 'session')} from {event.origin}{instead}{tasks}"
        case PriorsSet():
            return f"set the prior of {listed(event.arms)} from {event.origin}, worth {event.worth:g} sessions"
        case Rebuilt():
            return "rebuilt the posteriors from the ledger" + (f", under decay {event.rule}" if event.rule else "")
        case ExplorationOrdered(sessions=0):
            return f"{event.arms[0]} has no more sessions ordered"
        case Calibrated(calibration=fitted):
            return f"refitted the pooled model: grades vary by {fitted.noise**0.5:.2f} about {fitted.mean:.2f}"
        case DriftDetected(change="withdrawn"):
            return f"the drop of {event.arms[0]} is withdrawn, with the grades that showed it"
        case DriftDetected():
            return f"{event.arms[0]} {event.change} from {event.before:.2f} to {event.after:.2f}"
        case ExplorationOrdered():
            return f"{event.arms[0]} gets the next {counted(event.sessions, 'session')} for which it is eligible"
        case Audited():
            return (
                f"{counted(len(event.findings), 'finding')}: {len(event.raised)} new, and {len(event.cleared)} cleared"
            )
        case Silenced(silence=silence):
            what = f"{silence.check}{f' on {silence.arm}' if silence.arm else ''}"
            if silence.until <= event.at:
                return f"{what} is no longer silenced"
            return f"silenced {what} until {iso(silence.until)}: {silence.reason}"
        case _:
            assert_never(event)


def _summarise_grade(event: Graded) -> str:
    notes = [_describe_grades(event.outcome)]
    if event.outcome.cost is not None:
        notes.append(f"cost {_describe_cost(event.outcome)}")
    notes += _remarks(event.outcome)
    if event.late_part:
        notes.append("takes in a part that came after the grade")
    elif event.replaces:
        notes.append(f"amends {_describe_grades(event.replaces)}")
    elif event.outcome.imported:
        notes.append(f"imported from {event.origin}, with no probability" if event.origin else "imported")
    elif not event.picked:
        notes.append("observed, not picked")
    elif set(event.picked) != {credit.arm for credit in event.outcome.credits}:
        notes.append(f"ran in place of {listed(event.picked)}")
    if event.earlier_status is SessionStatus.EXPIRED:
        notes.append("came after it expired")
    return "; ".join(notes)


def _describe_cost(result: Outcome | Finished | Logged) -> str:
    return "an unknown cost" if result.cost is None else f"${result.cost:,.2f}" + " (estimated)" * result.estimated


def _remarks(result: Outcome | Finished) -> list[str]:
    return ["was denied a tool"] * result.denied + [f"answered by {result.served}"] * bool(result.served)


def _outcome_details(outcome: Outcome) -> dict[str, Any]:
    grades = {credit.arm: credit.grade for credit in outcome.credits}
    return {
        "grades": grades,
        "context": dict(outcome.context),
        "cost": outcome.cost,
        "estimated": outcome.estimated,
        "metrics": dict(outcome.metrics),
        "occurred": iso(outcome.occurred),
        "imported": outcome.imported,
    } | ({"signals": dict(outcome.signals)} if outcome.signals else {})


def _describe_grades(outcome: Outcome) -> str:
    return listed(f"{credit.grade:g} for {credit.arm}" for credit in outcome.credits)
