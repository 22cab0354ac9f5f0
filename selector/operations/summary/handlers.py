"""`summary`: what a period solved and spent, what that saved, what changed, and what to do."""

import msgspec

from selector.base import validation
from selector.base.errors import Refused
from selector.base.times import iso, parse_moment
from selector.engine.transaction import Transaction
from selector.model.events import Summarised
from selector.operations.descriptions import summarise
from selector.operations.messages import Change, Changed, Request
from selector.operations.summary import wording
from selector.operations.summary.advice import advice_for
from selector.operations.summary.grade_changes import grade_changes
from selector.operations.summary.periods import read_periods, totals_of
from selector.operations.summary.records import Summary
from selector.operations.summary.savings import saving_against, strongest_arm
from selector.operations.summary.spending import shares_of, spending_lines
from selector.operations.summary.traffic import can_compare, traffic_changes

USUAL_PERIOD = "7d"


class GetSummary(Request):
    """Sum up the time `since` a moment or a duration, beside the period before and `against` always using one arm."""

    since: str = USUAL_PERIOD
    against: str | None = None

    def __post_init__(self) -> None:
        validation.check_text("--since", self.since)


class RecordSummary(Change):
    """Store a summary, and send it to the audit's hooks."""

    summary: Summary


def summary(tx: Transaction, request: GetSummary) -> Summary:
    since = parse_moment(request.since, tx.now)
    if not 0 <= since < tx.now:
        raise Refused(
            f"a summary cannot begin {'in the future' if since > 0 else 'before 1970'}; give a period such as 7d"
        )
    return summary_since(tx, since, None if request.against is None else tx.state.known_arm(request.against))


def summary_since(tx: Transaction, since: float, against: str | None, most_events: int | None = None) -> Summary:
    """With `most_events`, the period is shortened if it and the one before would take more events to read."""
    current, previous, earlier = read_periods(tx, since, most_events)
    saving = saving_against(tx, current, against or strongest_arm(tx))
    grades = grade_changes(tx.state, previous.attempts + current.attempts, current.since)
    # Traffic follows a change in grades with a delay, so its cause may lie a period back.
    causes = grades + grade_changes(tx.state, earlier.attempts + previous.attempts + current.attempts, previous.since)
    changes, advice = grades + traffic_changes(tx, current, previous, causes), advice_for(tx, current)
    now, before = totals_of(tx.state, current), totals_of(tx.state, previous)
    shares = shares_of(current.attempts)
    lines = [
        *wording.work_lines(now, before, current.until - current.since),
        *spending_lines(shares, now.dollars.total),
        *wording.saving_lines(tx.state, saving, now.dollars, is_default=against is None),
        *wording.change_lines(changes, can_compare(current, previous)),
        *wording.advice_lines(advice),
    ]
    is_short = current.since > since
    warnings = [f"this covers only the time since {iso(current.since)}; `selector summary` reads it all"] * is_short
    return Summary(now, before, saving, changes, advice, lines, shares, warnings=warnings)


def record_summary(tx: Transaction, request: RecordSummary) -> Changed:
    tx.emit(event := Summarised(summary=msgspec.json.decode(msgspec.json.encode(request.summary))))
    hooks = tx.state.settings.audit
    unheard = not (hooks.command or hooks.webhook)
    warning = "no hook is set, so the summary is only stored; set audit.command or audit.webhook in selector.toml"
    return Changed([summarise(event)], warnings=[warning] * unheard)
