"""`selector import`: a table of past sessions, or another tool's posteriors."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from selector.base.errors import Refused
from selector.cli.common import Body, F, Target, command, number_option
from selector.cli.exports import context_keys_option
from selector.cli.progress import progress_bar
from selector.cli.tables import print_changes, print_shifts

if TYPE_CHECKING:
    from selector.client.backends import Backend
    from selector.history.table_import import ImportOptions
    from selector.tables.text_files import TextFile

_COUNTS = {
    "new": "new",
    "changed": "changed",
    "known": "already known",
    "repeated": "replaced by a later row of the same id",
    "in_snapshot": "left to the snapshot",
    "outages": "left out as outages",
    "ungraded": "left out as ungraded",
    "unknown_arm": "left out for want of an arm",
}


def _columns(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for text in texts:
        for pair in text.split(",") if all("=" in part for part in text.split(",")) else (text,):
            field, _, column = (part.strip() for part in pair.partition("="))
            if not column or columns.setdefault(field, column) != column:
                raise Refused(f"--map {pair[:80]!r}: give each field once, as FIELD=COLUMN, such as grade=Score")
    return columns


def table_options(function: F) -> F:
    """How to read a table of sessions."""
    function = context_keys_option("The columns that are context [category]; for a state file, its keys.")(function)
    function = number_option("--scale", "N", "The best possible grade, such as 10 or 100.")(function)
    return click.option(
        "--map", "columns", multiple=True, metavar="FIELD=COLUMN", callback=_columns, help="As in grade=Score."
    )(function)


@command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Change nothing, and print the mapping from the file's names to arms.")
@click.option("--names", type=click.Path(path_type=Path), metavar="FILE", help="That mapping, saved and edited.")
@click.option("--add-arms", is_flag=True, help="Make an arm of each name that is not known.")
@table_options
@number_option("--as-prior", "N", "Take only each arm's mean, as a prior worth N sessions.")
@click.option(
    "--snapshot",
    type=click.Choice(("replace", "keep")),
    help="Where a table overlaps an imported state file: replace that, or keep it and take only later rows.",
)
@click.option(
    "--impossible",
    type=click.Choice(("reset", "rescale", "keep")),
    help="For a state file's arm with more evidence than it can have: start it afresh, keep its mean, or keep it all.",
)
def import_command(target: Target, file: Path, context_keys: list[str], impossible: str | None, **table: Any) -> None:
    """Learn from past sessions, or take over a gptme state file.

    FILE may be gptme-sessions records, or any CSV, TSV or JSON Lines (gzipped too) with an arm, or a harness and a
    model, and a grade. It counts whole or not at all, and importing it again adds only what is new or changed.
    """
    from selector.history import gptme_state
    from selector.tables.text_files import open_text_file

    with open_text_file(file) as text:
        if not gptme_state.is_state_file(text):
            if impossible:
                raise Refused(f"--impossible is for a gptme state file, and {file} is a table; leave it out")
            _import_table(target, text, _plan(context_keys, **table))
        elif given := [name for name, value in table.items() if value not in (None, False, {}) and name != "add_arms"]:
            option = "--map" if given[0] == "columns" else f"--{given[0].replace('_', '-')}"
            raise Refused(
                f"{option} is for a table, and {file} is a gptme state file; look at it with `selector audit`"
            )
        else:
            _import_snapshot(target, text, context_keys, impossible)


def _plan(
    context_keys: list[str],
    columns: dict[str, str],
    scale: float | None,
    names: Path | None,
    as_prior: float | None,
    **flags: Any,
) -> "ImportOptions":
    from selector.history.arm_names import read_names
    from selector.history.rows import RowOptions
    from selector.history.table_import import ImportOptions
    from selector.operations.imports import SetPriors
    from selector.store import settings_file

    SetPriors({}, as_prior or 0.0, "--as-prior")  # refused before the file is read
    mapping = {}
    if names:
        try:
            with names.open("rb") as source:
                mapping = read_names(str(names), settings_file.parse(names, source.read(settings_file.MAX_BYTES + 1)))
        except OSError as error:
            raise Refused(f"cannot read {names}: {error.strerror}; check the path") from None
    return ImportOptions(
        RowOptions(columns, context_keys, 1.0 if scale is None else scale), mapping, prior=as_prior, **flags
    )


def _lacks_bandit(target: Target) -> bool:
    from selector.service.root import folder_of, holds_bandit

    return target.address is None and not holds_bandit(folder_of(target.root, target.name))


def _import_table(target: Target, file: "TextFile", plan: "ImportOptions") -> None:
    from selector.client.backends import InMemory, OverTransport, status_of
    from selector.history.table_import import HistoryImport
    from selector.service.local import init

    def connect(arms: list[str]) -> "Backend":
        if status is None and plan.dry_run:
            return InMemory({"arms": arms}, None, time.time)
        if status is None:
            init(target.root, target.name, {"arms": arms})
        return backend

    with closing(OverTransport(target.transport())) as backend, progress_bar() as progress:
        backend.hold()
        status = None if _lacks_bandit(target) else status_of(backend)
        report = HistoryImport(file, plan, status, progress).run(connect).to_dict()
    for warning in report["warnings"]:
        click.echo(f"warning: {warning}", err=True)
    target.show(report, _print_report if report["applied"] else _print_mapping)


def _import_snapshot(target: Target, file: "TextFile", context_keys: list[str], impossible: str | None) -> None:
    import msgspec

    from selector.history import gptme_state
    from selector.operations.snapshots import check_possible
    from selector.service.local import init

    found = gptme_state.read(file.path, context_keys)
    if _lacks_bandit(target):
        check_possible(found.snapshot, impossible)
        init(target.root, target.name, {"arms": list(found.snapshot.arms), "kind": found.kind})
    reply = target.change(
        "import",
        snapshot=msgspec.to_builtins(found.snapshot),
        origin=Path(file.name).name,
        impossible=impossible,
        rename_contexts=bool(context_keys),
    )
    for warning in found.warnings if reply["changes"] else ():
        reply["warnings"].append(warning)
        click.echo(f"warning: {warning}", err=True)
    target.show(reply, print_changes)


def _summary(report: Body) -> str:
    from selector.base.wording import counted

    counts = ", ".join(f"{report[key]:,} {label}" for key, label in _COUNTS.items() if report[key])
    return counted(report["rows"], "row") + (f": {counts}" if counts else "")


def _print_report(report: Body) -> None:
    click.echo(_summary(report))
    for name, arm in report["names"].items():
        if arm not in (None, name):
            click.echo(f"took {name} for {arm}")
    click.echo("\n".join(report["changes"]) or "nothing changed")
    print_shifts(report["arms"])


def _print_mapping(report: Body) -> None:
    from selector.history.arm_names import render_names

    would = [f"# would have {change}" for change in report["changes"]]
    click.echo("\n".join([f"# A dry run of {_summary(report)}.", *would]))
    click.echo(
        '# The file\'s name = its arm, or "" to leave its rows out. Save and edit this, and pass it with --names.'
    )
    click.echo(render_names(report["names"], report["graded"]))
