"""`selector audit`, `silence`, `plateau` and `explore`: check the bandit's health, and act on the findings."""

import shutil
import textwrap
import time
from pathlib import Path

import click

from selector.base.errors import Refused
from selector.base.wording import command as command_line
from selector.base.wording import counted, finding_title
from selector.cli.common import Body, Target, arm_option, command, complete_arm
from selector.cli.status_view import change_lines
from selector.cli.tables import print_changes

_COLOURS = {"fault": "red", "note": "yellow", "declining": "red", "plateau": "yellow", "converged": "green"}


@command("audit")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option(
    "--kind",
    type=click.Choice(("one-of", "many-of")),
    help="Whether FILE's sessions use one arm or several [guessed from its arms].",
)
@click.option("--record", is_flag=True, help="Store the report and call the hooks, as a scheduled audit does.")
@click.option("--list", "listing", is_flag=True, help="List the stored reports.")
@click.option("-n", "--limit", type=int, metavar="N", help="How many reports to list [20].")
def audit_command(
    target: Target, file: Path | None, kind: str | None, record: bool, listing: bool, limit: int | None
) -> int:
    """Check the bandit for problems, and suggest fixes.

    With FILE, check a gptme-sessions state file instead. The exit status is 1 if any finding is a fault, and 0 if there
    are only notes.
    """
    if [file is not None, record, listing].count(True) > 1 or (kind and not file) or (limit and not listing):
        raise Refused("give one of: FILE (with --kind), --record, or --list (with --limit)")
    if listing:
        target.show(target.read("audit/reports", limit=limit), _print_reports)
        return 0
    report = _audit_file(file, kind) if file else target.read("audit")
    if record:
        silenced = [each["finding"] for each in report["silenced"]]
        kept = target.change("audit/record", findings=report["findings"], silenced=silenced)
        report["warnings"] = list(dict.fromkeys(report["warnings"] + kept["warnings"]))
    if file:
        for warning in report["warnings"]:
            target.warn(warning)
    else:
        for finding in report["findings"]:
            finding["fix"] = target.addressed(finding["fix"])
    target.show(report, _print_report)
    return int(any(finding["severity"] == "fault" for finding in report["findings"]))


@command("silence")
@click.argument("check")
@arm_option("--arm", help="Silence the check for this arm only.", multiple=False)
@click.option("--reason", metavar="TEXT", help="The reason, which later audits show.")
@click.option(
    "--until", metavar="TIME", help="When the silence ends: a date such as 2027-03-01, or a duration such as 30d."
)
@click.option("--clear", is_flag=True, help="Lift the silence.")
def silence_command(target: Target, **fields: object) -> None:
    """Temporarily hide the findings of one audit check.

    CHECK is the check's name, as `selector audit` prints it.
    """
    target.show(target.change("silence", **fields), print_changes)


@command("plateau")
def plateau_command(target: Target) -> None:
    """Show whether the bandit is learning, converged, on a plateau or declining."""
    target.show(target.read("plateau"), lambda plateau: _print_plateau(target, plateau))


@command("explore")
@click.argument("arm", shell_complete=complete_arm)
@click.option("--sessions", type=int, metavar="N", help="How many sessions [10]. 0 cancels an earlier request.")
def explore_command(target: Target, arm: str, sessions: int | None) -> None:
    """Send the next sessions to an arm, to learn more about it."""
    target.show(target.change("explore", arm=arm, sessions=sessions), print_changes)


def _audit_file(path: Path, kind: str | None) -> Body:
    from selector.history import gptme_kind
    from selector.history.sources.gptme_state import read_state_file
    from selector.operations.snapshots import audit_snapshot

    file = read_state_file(path)
    many = (kind or file.kind) == "many-of"
    report = audit_snapshot(file.snapshot, str(path), "many-of" if many else "one-of", time.time())
    if not kind and (assumed := gptme_kind.assumption(file, str(path))):
        report.warnings.append(f"{assumed} To audit it so, pass --kind {gptme_kind.other_kind(file.kind)}.")
    return report.to_dict()


def _print_report(report: Body) -> None:
    width = min(shutil.get_terminal_size().columns, 110)
    for finding in report["findings"]:
        severity = click.style(finding["severity"], fg=_COLOURS[finding["severity"]], bold=True)
        lines = textwrap.wrap(finding["message"], width - 2, break_long_words=False, break_on_hyphens=False)
        click.echo("\n  ".join([f"{severity}  {finding_title(finding)}", *lines, f"fix: {finding['fix']}\n"]))
    for silenced in report["silenced"]:
        click.echo(f"silenced until {silenced['until']}: {finding_title(silenced['finding'])} ({silenced['reason']})")
    click.echo(_tally(report["findings"]).capitalize() + ".")


def _tally(findings: list[Body]) -> str:
    faults = sum(finding["severity"] == "fault" for finding in findings)
    return f"{counted(faults, 'fault')}, {counted(len(findings) - faults, 'note')}" if findings else "nothing found"


def _print_reports(reply: Body) -> None:
    for report in reply["reports"]:
        click.echo(f"{report['at']}  {_tally(report['findings'])}")
        raised = {finding_title(finding) for finding in report["raised"]}
        for title in map(finding_title, report["findings"]):
            click.echo(f"  {'new' if title in raised else 'still':8} {title}")
        for finding in report["cleared"]:
            click.echo(f"  {'cleared':8} {finding_title(finding)}")
    if not reply["reports"]:
        click.echo("No report was kept yet. The daemon keeps those of its scheduled audits, as `audit --record` does.")


def _print_plateau(target: Target, plateau: Body) -> None:
    click.echo(f"{click.style(plateau['state'], fg=_COLOURS.get(plateau['state']), bold=True)}: {plateau['evidence']}")
    for line in change_lines(plateau["changes"]):
        click.echo(f"  {line}")
    for need in plateau["needs"]:
        click.echo(f"  {need['arm']} is {need['why']}: {need['detail']}")
    if plateau["targets"] and not plateau["exploring"]:
        suggestion = target.addressed(command_line("explore", plateau["targets"][0]))
        click.echo(
            f"Automatic exploration is off. Set explore = {{ auto = true }} in selector.toml, or run: {suggestion}"
        )
