"""`overview`: everything that the dashboard shows, in one reply whose cost does not grow with history."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from selector.base.names import parse_context_key
from selector.base.records import Record
from selector.base.times import iso, parse_moment
from selector.config.settings import decay_warning
from selector.engine.transaction import Transaction
from selector.health.audits import run_checks
from selector.health.audits.erased_context import erased_arms, restoring_command
from selector.health.subject import Subject
from selector.model.events import (
    Blocked,
    Configured,
    Decayed,
    DriftDetected,
    Event,
    Imported,
    PriorsSet,
    Rebuilt,
    Reset,
    Restored,
    Unblocked,
)
from selector.model.posteriors import ArmBelief
from selector.model.state import State
from selector.model.timeline import MOST_BUCKETS, RECENT_BUCKETS, RECENT_WIDTH, Cells, wider
from selector.operations.audit import (
    AuditReport,
    report,
    subject_of,
)
from selector.operations.contexts import arms_in_context, why_no_session
from selector.operations.descriptions import summarise
from selector.operations.explain import Explanation, explain_session
from selector.operations.messages import Reply, Request
from selector.operations.plateau import Plateau, plateau_of
from selector.operations.status import Status, status_view
from selector.operations.summary.handlers import USUAL_PERIOD, summary_since
from selector.operations.summary.records import Summary
from selector.operations.task_overview import Attempts, TaskOverview, recent_tasks, task_overview

_MAX_CONTEXTS = 40
_MAX_MARKS = 40
_MAX_SUMMARY_EVENTS = 20_000  # two weeks of about 700 sessions a day
_MAX_RESTS = 20  # counted apart, so that a day of rate limits does not push out every other change


def audit_and_plateau(tx: Transaction, subject: Subject) -> tuple[AuditReport, Plateau]:
    """Return the audit report and the plateau state. The ledger replay check is reused from the last stored audit."""
    state = tx.state
    stored = [finding for finding in state.findings if finding.check == "ledger-mismatch"]
    return report(state, [*stored, *run_checks(subject)], tx.now), plateau_of(tx, subject)


class GetOverview(Request):
    """Get the data for a dashboard: the audit, the plateau state, the arms, their history and the latest decisions."""


class Slice(Record):
    """An arm's own posterior for one key=value pair, with the policy's `belief` there and its mean reported `cost`.

    `p_best` is the policy's too, among the arms that are not `barred` there. `chance` is that of the next pick.
    `erased` is true if decay has left almost nothing of its grades there.
    """

    alpha: float
    beta: float
    mean: float
    interval: tuple[float, float]
    p_best: float
    evidence: float
    rewards: int
    belief: ArmBelief | None = None
    cost: float | None = None
    chance: float = 0.0
    barred: str | None = None
    erased: bool = False


class ContextSlices(Record):
    """`arms` have grades for the pair, and `untried` are the other active arms.

    `stopped` says why no session can start there, and `fix` is the command that brings back what decay has erased.
    """

    key: str
    value: str
    rewards: int
    arms: dict[str, Slice]
    untried: dict[str, Slice] = {}
    stopped: str | None = None
    fix: str | None = None
    tasks: TaskOverview | None = None


class Course(Record):
    """A time series in buckets of `width` seconds from `start`.

    Each row holds the bucket's index, the sessions, the number of grades, their sum and the dollars spent.
    """

    start: int
    width: int
    buckets: int
    arms: dict[str, list[tuple[int, float, float, float, float]]]


class Mark(Record):
    at: str
    kind: str  # arm, change, rest or settings
    text: str


class Overview(Reply):
    seq: int
    report: AuditReport
    audited: str | None
    plateau: Plateau
    status: Status
    contexts: list[ContextSlices]
    whole: Course
    week: Course
    marks: list[Mark]
    decisions: list[Explanation]
    tasks: TaskOverview | None = None
    summary: Summary | None = None


def overview(tx: Transaction, request: GetOverview) -> Overview:
    state, subject = tx.state, subject_of(tx)
    report, plateau = audit_and_plateau(tx, subject)
    status, tasks = status_view(tx, {}, with_contexts=False), recent_tasks(tx, subject.samples)
    if any(finding.check == "decay-scope" for finding in report.findings):  # that finding repeats the warning
        status.warnings = [warning for warning in status.warnings if warning != decay_warning(state.settings)]
    return Overview(
        seq=state.seq,
        report=report,
        audited=iso(state.audited) if state.audited else None,
        plateau=plateau,
        status=status,
        contexts=list(_context_slices(tx, subject, tasks)),
        whole=_all_time_series(state),
        week=_weekly_series(state, tx.now),
        marks=_marks(tx),
        decisions=[explain_session(tx, tx.session(each)) for each in dict.fromkeys(reversed(state.latest))],
        tasks=task_overview(tx, {}, tasks),
        summary=summary_since(tx, parse_moment(USUAL_PERIOD, tx.now), None, _MAX_SUMMARY_EVENTS),
    )


def _context_slices(tx: Transaction, subject: Subject, tasks: list[Attempts]) -> Iterator[ContextSlices]:
    state, busy = tx.state, Counter[str]()
    for arm in state.arms.values():
        busy.update({facet: cell.grades for facet, cell in arm.facets.items()})
    for facet, rewards in sorted(busy.most_common(_MAX_CONTEXTS)):
        context, erased = parse_context_key(facet), erased_arms(subject, facet)
        [(key, value)] = context.items()
        slices = {
            name: Slice(**figures._asdict(), erased=name in erased)
            for name, figures in arms_in_context(tx, context).items()
        }
        yield ContextSlices(
            key=key,
            value=value,
            rewards=rewards,
            arms={name: each for name, each in slices.items() if each.rewards},
            untried={name: slices[name] for name in state.settings.arms if not slices[name].rewards},
            stopped=why_no_session(tx, context),
            fix=restoring_command(state.settings.decay, min(erased.values())) if erased else None,
            tasks=task_overview(tx, context, tasks),
        )


def _all_time_series(state: State) -> Course:
    lines = {name: arm.timeline for name, arm in state.arms.items() if arm.timeline.whole}
    moments = [pick(line.whole) * line.width for line in lines.values() for pick in (min, max)] or [int(state.at)]
    width = max((line.width for line in lines.values()), default=1)
    while max(moments) // width - min(moments) // width >= MOST_BUCKETS:
        width = wider(width)
    cells = {name: line.at_width(width) for name, line in lines.items()}
    return _time_series(cells, width, min(moments) // width, max(moments) // width)


def _weekly_series(state: State, now: float) -> Course:
    last = int(now // RECENT_WIDTH)
    cells = {name: arm.timeline.recent for name, arm in state.arms.items()}
    return _time_series(cells, RECENT_WIDTH, last - RECENT_BUCKETS + 1, last)


def _time_series(cells: dict[str, Cells], width: int, first: int, last: int) -> Course:
    arms = {
        name: [
            (number - first, sessions, grades, round(total, 4), round(spend, 4))
            for number, (sessions, grades, total, spend) in sorted(own.items())
            if first <= number <= last
        ]
        for name, own in cells.items()
    }
    return Course(first * width, width, last - first + 1, {name: rows for name, rows in arms.items() if rows})


def _marks(tx: Transaction) -> list[Mark]:
    """Return the events to annotate on the charts, newest first."""
    kinds = (Configured, DriftDetected, Reset, Decayed, Rebuilt, Restored, Imported, PriorsSet)
    events = [
        *islice(tx.history.latest(tx.state.seq + 1, kinds), _MAX_MARKS),
        *islice(tx.history.latest(tx.state.seq + 1, (Blocked, Unblocked)), _MAX_RESTS),
    ]
    return [
        _mark(event)
        for event in sorted(events, key=lambda event: -event.seq)
        if not (isinstance(event, Configured) and (event.ledger or not event.changes))
    ]


def _mark(event: Event) -> Mark:
    text = summarise(event)
    if isinstance(event, Blocked | Unblocked):
        return Mark(iso(event.at), "rest", text)
    kind = "change" if isinstance(event, DriftDetected) else "arm" if text.startswith("added ") else "settings"
    return Mark(iso(event.at), kind, text)
