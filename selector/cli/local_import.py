"""`selector import --local`: learn what sessions cost from the harnesses' own logs."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from selector.base.wording import command, counted, dollars, listed
from selector.cli.common import Body, Target
from selector.cli.progress import progress_bar
from selector.cli.tables import print_prose, print_table
from selector.client.backends import OverTransport
from selector.history.local_import import LocalImport, import_local
from selector.service.creation import init
from selector.service.root import folder_of, holds_bandit

_COUNTS = {"new": "new", "changed": "updated", "known": "already known", "launched": "picked by this bandit"}


def import_local_logs(target: Target, add_arms: bool, dry_run: bool) -> None:
    exists = target.address is not None or holds_bandit(folder_of(target.root, target.name))
    if exists:
        target.read("status")  # so that an edit of the prices is taken in, and a bad address fails before the reading
    prices, create = target.launch_settings().prices, None if exists else partial(init, target.root, target.name)
    with closing(OverTransport(target.transport())) as backend, progress_bar() as progress:
        report = import_local(LocalImport(backend, create, prices, add_arms, dry_run, progress)).to_dict()
    if not dry_run:
        target.did("The import was committed")
    for warning in report["warnings"]:
        target.warn(warning)
    target.show(report, partial(_print_report, target))


def _print_report(target: Target, report: Body) -> None:
    counts = ", ".join(f"{report[key]:,} {label}" for key, label in _COUNTS.items() if report[key])
    found = f"{counted(report['sessions'], 'session')} in the logs of {listed(report['folders'])}"
    print_prose([found + f": {counts}" * bool(counts), *report["changes"]])
    if report["names"]:
        rows = [_row(name, each) for name, each in report["names"].items()]
        print_table(("in the logs", "arm", "sessions", "tokens", "cost"), rows, left=2)
    print_prose(_notes(target, report))


def _row(name: str, each: Body) -> tuple[str, ...]:
    arm = "none" if each["arm"] is None else "the same" if each["arm"] == name else each["arm"]
    cost = "unknown" if each["unpriced"] == each["sessions"] else "~" * each["estimated"] + dollars(each["dollars"])
    return name, arm, f"{each['sessions']:,}", f"{each['tokens']:,.0f}", cost


def _notes(target: Target, report: Body) -> Iterator[str]:
    names = report["names"].values()
    if any(each["estimated"] for each in names):
        yield "~ marks a cost that is estimated from tokens. On a subscription, it is what the API would have charged."
    if any(each["arm"] is None for each in names):
        yield "A model with no arm shows only in the summary. To make arms of them all, repeat this with --add-arms."
    if report["unanswered"]:
        yield f"Left out {counted(report['unanswered'], 'session')} in which no model answered."
    if skipped := [f"{counted(count, 'line')} of {name}" for name, count in report["skipped_lines"].items()]:
        yield f"Skipped what was not understood: {listed(skipped)}."
    if not report["applied"]:
        yield "This was a dry run, and nothing was changed."
    elif names:
        yield f"To see where the money went: {target.addressed(command('summary', '--since', '30d'))}"
        yield f"These sessions teach only cost. To grade the recent ones: {target.addressed(command('rate'))}"
