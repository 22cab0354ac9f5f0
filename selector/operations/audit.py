"""`audit` and `silence`: run the checks, record and list their reports, and silence findings."""

from functools import partial
from itertools import islice, takewhile

from selector.base import validation
from selector.base.errors import Refused
from selector.base.records import Record
from selector.base.times import DAY, iso, parse_deadline
from selector.engine.transaction import Transaction
from selector.health.audits import CHECK_NAMES, run_checks
from selector.health.drops import find_drops
from selector.health.subject import Subject
from selector.health.window import Sample, recent_grades
from selector.model.events import Audited, Configured, Graded, Silenced, Staged, Voided
from selector.model.findings import Finding, Silence
from selector.model.sessions import grades_of
from selector.model.state import State
from selector.operations.descriptions import summarise
from selector.operations.messages import Change, Changed, Reply, Request, check_limit

EDITS_NOTED_FOR = 7 * DAY


class Audit(Request):
    """Run every health check and return the findings. This changes nothing."""


class RecordAudit(Change):
    """Store an audit's findings as a report, and call the hooks for those that are new or have cleared."""

    findings: list[Finding]
    silenced: list[Finding] = []

    def verify(self) -> None:
        for finding in (*self.findings, *self.silenced):
            _check_name(finding.check)


class GetReports(Request):
    """List the latest stored audit reports, oldest first."""

    limit: int = 20

    def __post_init__(self) -> None:
        check_limit(self.limit)


class SilenceCheck(Change):
    """Silence a check, or its finding on one arm, until a time or for a duration. `clear` lifts the silence."""

    check: str
    arm: str | None = None
    reason: str | None = None
    until: str | None = None
    clear: bool = False

    def verify(self) -> None:
        _check_name(self.check)
        if self.clear == bool(self.reason or self.until) or (not self.clear and not (self.reason and self.until)):
            raise Refused("give a reason and an end (--reason TEXT --until 30d), or lift the silence with --clear")
        if self.reason:
            validation.check_text("the reason", self.reason, validation.MAX_NOTE)


class SilencedFinding(Record):
    finding: Finding
    reason: str
    until: str


class AuditReport(Reply):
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


def audit(tx: Transaction, request: Audit) -> AuditReport:
    state, stored = tx.state, tx.inspect_storage()
    replayable = not any(each.check == "ledger-mismatch" and each.arm is None for each in stored)
    return report(state, [*stored, *run_checks(subject_of(tx) if replayable else Subject(state, tx.now))], tx.now)


def subject_of(tx: Transaction) -> Subject:
    """Gather what the checks need: the recent grades, the drops in them, and recent settings changes."""
    state, samples = tx.state, _recent_samples(tx)
    latest = takewhile(
        lambda event: event.at > tx.now - EDITS_NOTED_FOR, tx.history.latest(state.seq + 1, (Configured,))
    )
    edits = [event for event in latest if isinstance(event, Configured)]
    drops = find_drops(samples, state.rounds)
    return Subject(state, tx.now, samples, drops, edits, grades_of=partial(_current_grades, tx))


def _current_grades(tx: Transaction, session_id: str) -> dict[str, float]:
    outcome = tx.session(session_id).outcome
    return grades_of(tx.state, outcome) if outcome else {}


def report(state: State, findings: list[Finding], now: float) -> AuditReport:
    """Build a report that separates the active findings from the silenced ones."""
    active, silenced = [], []
    for finding in findings:
        if silence := next((each for each in state.silences if each.covers(finding, now)), None):
            silenced.append(SilencedFinding(finding, silence.reason, iso(silence.until)))
        else:
            active.append(finding)
    return AuditReport(at=iso(now), findings=active, silenced=silenced)


def record_audit(tx: Transaction, request: RecordAudit) -> KeptReport:
    """Record a report. A finding is raised when first seen and cleared when gone; silencing it does neither."""
    state = tx.state
    known, found = ({each.identity: each for each in findings} for findings in (state.findings, request.findings))
    gone = [finding for identity, finding in known.items() if identity not in found]
    silenced = {each.identity for each in request.silenced}
    event = Audited(
        findings=request.findings,
        raised=[finding for identity, finding in found.items() if identity not in known],
        cleared=[finding for finding in gone if finding.identity not in silenced],
        silenced=[finding for finding in gone if finding.identity in silenced],
    )
    tx.emit(event)
    return _stored_report(event)


def reports(tx: Transaction, request: GetReports) -> Reports:
    events = islice(tx.history.latest(types=(Audited,)), request.limit)
    return Reports([_stored_report(event) for event in events if isinstance(event, Audited)][::-1])


def silence(tx: Transaction, request: SilenceCheck) -> Changed:
    arm = None if request.arm is None else tx.state.known_arm(request.arm)
    until = parse_deadline(request.until, tx.now) if request.until else tx.now
    if not request.clear and until <= tx.now:
        raise Refused(f"{iso(until)} has passed; give a later end, or a duration such as 30d")
    if request.clear and not any((each.check, each.arm) == (request.check, arm) for each in tx.state.silences):
        return Changed([])
    tx.emit(event := Silenced(silence=Silence(request.check, arm, request.reason or "", until)))
    return Changed([summarise(event)])


def _check_name(check: str) -> None:
    if check not in CHECK_NAMES:
        raise Refused(f"the check {validation.quoted(check)} is unknown{validation.suggest(check, CHECK_NAMES)}")


def _recent_samples(tx: Transaction) -> list[Sample]:
    return recent_grades(tx.state, tx.counted(tx.history.latest(tx.state.seq + 1, (Graded, Voided, Staged))))


def _stored_report(event: Audited) -> KeptReport:
    return KeptReport(event.seq, iso(event.at), event.findings, event.raised, event.cleared)
