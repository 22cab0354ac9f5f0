"""All that the dashboard shows, in one reply whose cost does not grow with history."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from selector.base.names import parse_context_key
from selector.base.records import Record
from selector.base.times import iso
from selector.config.settings import decay_warning
from selector.engine.transaction import Transaction
from selector.health.audits import run_checks
from selector.model.eligibility import unbarred
from selector.model.events import (
    Configured,
    DriftDetected,
    Imported,
    Rebuilt,
    Reset,
    Restored,
)
from selector.model.state import State
from selector.model.timeline import MOST_BUCKETS, RECENT_BUCKETS, RECENT_WIDTH, Cells, wider
from selector.operations.audit import (
    AuditReport,
    report,
    subject_of,
)
from selector.operations.descriptions import summarise
from selector.operations.explain import Explanation, explain_session
from selector.operations.messages import Reply, Request
from selector.operations.plateau import Plateau, plateau_of
from selector.operations.status import Status, status_view
from selector.policies.grid import beta_intervals, beta_masses, chance_of_top

_MOST_CONTEXTS = 40
_MOST_MARKS = 40


def glance(tx: Transaction) -> tuple[AuditReport, Plateau]:
    """Both at once. The one check that replays the whole ledger is taken from the last kept audit."""
    state, subject = tx.state, subject_of(tx)
    stored = [finding for finding in state.findings if finding.check == "ledger-mismatch"]
    return report(state, [*stored, *run_checks(subject)], tx.now), plateau_of(tx, subject)


class GetOverview(Request):
    """The audit, the plateau state, the arms, their course over time and the latest decisions, for a dashboard."""


class Slice(Record):
    """An arm's own posterior under one key=value. `p_best` is among the unbarred active arms with grades there."""

    alpha: float
    beta: float
    mean: float
    interval: tuple[float, float]
    p_best: float
    evidence: float
    rewards: int


class ContextSlices(Record):
    key: str
    value: str
    rewards: int
    arms: dict[str, Slice]


class Course(Record):
    """Buckets of `width` seconds from `start`. An arm's rows hold a place, sessions, grades, their sum and dollars."""

    start: int
    width: int
    buckets: int
    arms: dict[str, list[tuple[int, float, float, float, float]]]


class Mark(Record):
    at: str
    kind: str  # arm, change or settings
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


def overview(tx: Transaction, request: GetOverview) -> Overview:
    state = tx.state
    report, plateau = glance(tx)
    status = status_view(tx, with_contexts=False)
    if any(finding.check == "decay-scope" for finding in report.findings):  # which says all that the warning does
        status.warnings = [warning for warning in status.warnings if warning != decay_warning(state.settings)]
    return Overview(
        seq=state.seq,
        report=report,
        audited=iso(state.audited) if state.audited else None,
        plateau=plateau,
        status=status,
        contexts=list(_contexts(state, tx.now)),
        whole=_whole(state),
        week=_week(state, tx.now),
        marks=_marks(tx),
        decisions=[explain_session(tx, tx.session(each)) for each in dict.fromkeys(reversed(state.latest))],
    )


def _contexts(state: State, now: float) -> Iterator[ContextSlices]:
    busy: Counter[str] = Counter()
    for arm in state.arms.values():
        busy.update({facet: cell.grades for facet, cell in arm.facets.items()})
    fade, active = state.idle_fade(now), set(unbarred(state))
    for facet, rewards in sorted(busy.most_common(_MOST_CONTEXTS)):
        arms = {name: arm for name, arm in state.arms.items() if facet in arm.facets}
        sums = fade * np.array([arm.facet_sums(facet) for arm in arms.values()])
        shapes = np.array([arm.prior for arm in arms.values()]) + np.column_stack([sums[:, 1], sums[:, 0] - sums[:, 1]])
        chances, rivals = np.zeros(len(arms)), np.array([name in active for name in arms])
        if rivals.any():
            chances[rivals] = chance_of_top(beta_masses(shapes[rivals], 2))
        figures = zip(arms, shapes.tolist(), beta_intervals(shapes), chances.tolist(), sums[:, 0].tolist(), strict=True)
        slices = {
            name: Slice(alpha, beta, alpha / (alpha + beta), interval, chance, kept, arms[name].facets[facet].grades)
            for name, (alpha, beta), interval, chance, kept in figures
        }
        [(key, value)] = parse_context_key(facet).items()
        yield ContextSlices(key, value, rewards, slices)


def _whole(state: State) -> Course:
    lines = {name: arm.timeline for name, arm in state.arms.items() if arm.timeline.whole}
    moments = [pick(line.whole) * line.width for line in lines.values() for pick in (min, max)] or [int(state.at)]
    width = max((line.width for line in lines.values()), default=1)
    while max(moments) // width - min(moments) // width >= MOST_BUCKETS:
        width = wider(width)
    cells = {name: line.at_width(width) for name, line in lines.items()}
    return _course(cells, width, min(moments) // width, max(moments) // width)


def _week(state: State, now: float) -> Course:
    last = int(now // RECENT_WIDTH)
    cells = {name: arm.timeline.recent for name, arm in state.arms.items()}
    return _course(cells, RECENT_WIDTH, last - RECENT_BUCKETS + 1, last)


def _course(cells: dict[str, Cells], width: int, first: int, last: int) -> Course:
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
    """Newest first."""
    marks = []
    kinds = (Configured, DriftDetected, Reset, Rebuilt, Restored, Imported)
    for event in islice(tx.history.latest(tx.state.seq + 1, kinds), _MOST_MARKS):
        if isinstance(event, Configured) and (event.ledger or not event.changes):
            continue
        text = summarise(event)
        kind = "change" if isinstance(event, DriftDetected) else "arm" if text.startswith("added ") else "settings"
        marks.append(Mark(iso(event.at), kind, text))
    return marks
