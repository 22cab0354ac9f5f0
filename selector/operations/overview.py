"""`overview`: everything that the dashboard shows, in one reply whose cost does not grow with history."""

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
from selector.model.eligibility import arms_within_guardrails
from selector.model.events import (
    Configured,
    DriftDetected,
    Imported,
    Rebuilt,
    Reset,
    Restored,
)
from selector.model.posteriors import ArmBelief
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
from selector.policies.grid import beta_intervals

_MAX_CONTEXTS = 40
_MAX_MARKS = 40


def audit_and_plateau(tx: Transaction) -> tuple[AuditReport, Plateau]:
    """Return the audit report and the plateau state. The ledger replay check is reused from the last stored audit."""
    state, subject = tx.state, subject_of(tx)
    stored = [finding for finding in state.findings if finding.check == "ledger-mismatch"]
    return report(state, [*stored, *run_checks(subject)], tx.now), plateau_of(tx, subject)


class GetOverview(Request):
    """Get the data for a dashboard: the audit, the plateau state, the arms, their history and the latest decisions."""


class Slice(Record):
    """An arm's own posterior for one key=value pair, with the policy's `belief` there and its mean reported `cost`.

    `p_best` is the policy's too. It compares the active arms that have grades there and break no guardrail.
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


class ContextSlices(Record):
    key: str
    value: str
    rewards: int
    arms: dict[str, Slice]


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
    report, plateau = audit_and_plateau(tx)
    status = status_view(tx, with_contexts=False)
    if any(finding.check == "decay-scope" for finding in report.findings):  # that finding repeats the warning
        status.warnings = [warning for warning in status.warnings if warning != decay_warning(state.settings)]
    return Overview(
        seq=state.seq,
        report=report,
        audited=iso(state.audited) if state.audited else None,
        plateau=plateau,
        status=status,
        contexts=list(_context_slices(tx)),
        whole=_all_time_series(state),
        week=_weekly_series(state, tx.now),
        marks=_marks(tx),
        decisions=[explain_session(tx, tx.session(each)) for each in dict.fromkeys(reversed(state.latest))],
    )


def _context_slices(tx: Transaction) -> Iterator[ContextSlices]:
    state, busy = tx.state, Counter[str]()
    for arm in state.arms.values():
        busy.update({facet: cell.grades for facet, cell in arm.facets.items()})
    for facet, rewards in sorted(busy.most_common(_MAX_CONTEXTS)):
        [(key, value)] = parse_context_key(facet).items()
        yield ContextSlices(key, value, rewards, _slices(tx, facet))


def _slices(tx: Transaction, facet: str) -> dict[str, Slice]:
    state, context = tx.state, parse_context_key(facet)
    arms = {name: arm for name, arm in state.arms.items() if facet in arm.facets}
    sums = state.idle_fade(tx.now) * np.array([arm.facet_sums(facet) for arm in arms.values()])
    shapes = np.array([arm.prior for arm in arms.values()]) + np.column_stack([sums[:, 1], sums[:, 0] - sums[:, 1]])
    rivals = [name for name in arms_within_guardrails(state) if name in arms]
    probabilities = tx.policy.probability_of_best(state, rivals, context, tx.now).tolist() if rivals else []
    p_best, beliefs = dict(zip(rivals, probabilities, strict=True)), tx.policy.beliefs(state, context, tx.now)
    slices, figures = {}, zip(arms.items(), shapes.tolist(), beta_intervals(shapes), sums[:, 0].tolist(), strict=True)
    for (name, arm), (alpha, beta), interval, kept in figures:
        cost = arm.costs.of_facet(facet, arm.clock)
        own = alpha, beta, alpha / (alpha + beta), interval
        shown_cost = round(cost.mean, 6) if cost else None
        slices[name] = Slice(*own, p_best.get(name, 0.0), kept, arm.facets[facet].grades, beliefs.get(name), shown_cost)
    return slices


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
    marks = []
    kinds = (Configured, DriftDetected, Reset, Rebuilt, Restored, Imported)
    for event in islice(tx.history.latest(tx.state.seq + 1, kinds), _MAX_MARKS):
        if isinstance(event, Configured) and (event.ledger or not event.changes):
            continue
        text = summarise(event)
        kind = "change" if isinstance(event, DriftDetected) else "arm" if text.startswith("added ") else "settings"
        marks.append(Mark(iso(event.at), kind, text))
    return marks
