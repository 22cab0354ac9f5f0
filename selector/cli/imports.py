"""`selector import`: load a table of past sessions, published scores, or another tool's posteriors."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from selector.base.errors import Refused
from selector.cli.common import Body, F, Target, command, number_option
from selector.cli.exports import context_keys_option
from selector.cli.progress import progress_bar
from selector.cli.published_view import print_published
from selector.cli.tables import print_changes, print_prose, print_shifts

if TYPE_CHECKING:
    from selector.history.job import ImportOptions

_COUNTS = {
    "new": "new",
    "changed": "changed",
    "known": "already known",
    "repeated": "replaced by a later row of the same id",
    "in_snapshot": "left to the snapshot",
    "outages": "left out as outages",
    "ungraded": "left out as ungraded",
    "unknown_arm": "left out with no matching arm",
    "placeholders": "left out with a placeholder for an arm",
    "totals": "left out as totals",
}


def _columns(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for text in texts:
        for pair in text.split(",") if all("=" in part for part in text.split(",")) else (text,):
            field, equals, column = (part.strip() for part in pair.partition("="))
            if not equals or column == "=" or columns.setdefault(field, column) != column:
                raise Refused(f"--map {pair[:80]!r}: give each field once, as FIELD=COLUMN, such as grade=Score")
    return columns


def map_option(help: str) -> Callable[[F], F]:
    return click.option("--map", "columns", multiple=True, metavar="FIELD=COLUMN", callback=_columns, help=help)


def table_options(function: F) -> F:
    """Add the options that say how to read a table of sessions."""
    function = context_keys_option(
        "The columns that describe the task [category]. For a state file, the names of its context keys."
    )(function)
    function = number_option("--scale", "N", "The best possible grade, such as 10 or 100.")(function)
    return map_option(
        "Read a field from a column (grade=Score), from none (cost=), or as a constant (harness==codex)."
    )(function)


@command("import")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--local", is_flag=True, help="Read the harnesses' own logs on this machine, in place of a FILE.")
@click.option("--dry-run", is_flag=True, help="Change nothing, and print the mapping from the file's names to arms.")
@click.option(
    "--names",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A mapping from names to arms: the output of --dry-run, saved and edited.",
)
@click.option("--add-arms", is_flag=True, help="Add a new arm for each unknown name.")
@table_options
@click.option("--run", metavar="NAME", help="The rows are other sessions than those with the same ids or tasks.")
@click.option("--amend", is_flag=True, help="The rows correct the sessions with the same ids or tasks.")
@number_option("--as-prior", "N", "Import only each arm's mean grade, as a prior with the weight of N sessions.")
@click.option(
    "--published",
    metavar="NAME",
    help="Take FILE as a leaderboard or a benchmark's results, and write its scores to [published.NAME].",
)
@click.option(
    "--snapshot",
    type=click.Choice(("replace", "keep")),
    help="If the table overlaps an imported state file: replace that evidence, or keep it and add only later rows.",
)
@click.option(
    "--impossible",
    type=click.Choice(("reset", "rescale", "keep")),
    help="If a state file's arm has more evidence than its grades allow: reset it, keep only its mean, or keep it all.",
)
def import_command(target: Target, file: Path | None, local: bool, **given: Any) -> None:
    """Learn from past sessions: your local logs, or a file.

    --local reads the logs of Claude Code, Codex, Gemini CLI, opencode and gptme. Those sessions have no grade, and
    teach only cost. No prompt or code is stored.

    FILE may be gptme's records or state file, a Harbor job's folder, a SWE-bench report, or any table (CSV, JSON Lines,
    JSON, YAML or a workbook) whose rows have a grade and an arm or a model. FILE#NAME picks one of several sheets or
    lists. A file's import is all or nothing. Repeating any import adds only what is new or changed.

    With --published, a row may name only a model, and the scores are a hint that stays out of alpha and beta.
    """
    from selector.client.backends import OverTransport
    from selector.history.job import ImportJob
    from selector.history.sources import source_for
    from selector.service.creation import init
    from selector.service.root import folder_of, holds_bandit
    from selector.store.drafts import sweep
    from selector.tables.text_files import open_text_file

    flags = [each.opts[0] for each in import_command.params if _is_given(given.get(str(each.name)))]
    if local == (file is not None):
        raise Refused(f"say what to import: a FILE, or this machine's logs with --local{'; keep one' * local}")
    if file is None:
        from selector.cli.local_import import import_local_logs

        for flag in set(flags) - {"--add-arms", "--dry-run"}:
            raise Refused(f"{flag} is for a FILE, and does not go with --local; leave it out")
        import_local_logs(target, given["add_arms"], given["dry_run"])
        return
    sweep(Path(tempfile.gettempdir()))  # an import that was killed may have left its copy of a pipe
    with open_text_file(file) as text:
        source, options = source_for(text, flags), _options(**given)
        with closing(OverTransport(target.transport())) as backend, progress_bar() as progress:
            backend.hold()
            exists = target.address is not None or holds_bandit(folder_of(target.root, target.name))
            create = None if exists else partial(init, target.root, target.name)
            report = source.run(ImportJob(text, options, backend, create, progress)).to_dict()
    if report.get("applied", not given["dry_run"]):
        target.did("The import was committed")
    for warning in report["warnings"]:
        target.warn(warning)
    for finding in report.get("findings", ()):
        finding["fix"] = target.addressed(finding["fix"])
    target.show(report, print_published if options.published else _printer_of(report))


def _is_given(value: object) -> bool:
    return isinstance(value, float) or value not in (None, False, {}, [])  # 0.0 equals False


def _printer_of(report: Body) -> Callable[[Body], None]:
    return print_changes if "rows" not in report else _print_report if report["applied"] else _print_mapping


def _options(
    context_keys: list[str],
    columns: dict[str, str],
    scale: float | None,
    names: Path | None,
    as_prior: float | None,
    published: str | None,
    **others: Any,
) -> "ImportOptions":
    from selector.history.arm_names import read_names
    from selector.history.job import ImportOptions
    from selector.history.rows import RowOptions
    from selector.history.score_rows import ScoreOptions
    from selector.operations.imports import SetPriors
    from selector.store import settings_file

    SetPriors({}, as_prior or 0.0, "--as-prior")  # validates the value before the file is read
    mapping = {}
    if names:
        try:
            with names.open("rb") as source:
                mapping = read_names(str(names), settings_file.parse(names, source.read(settings_file.MAX_BYTES + 1)))
        except OSError as error:
            raise Refused(f"cannot read {names}: {error.strerror}; check the path") from None
    scores = None if published is None else ScoreOptions(published, columns, scale)
    rows = RowOptions({} if scores else columns, context_keys, 1.0 if scale is None else scale)
    return ImportOptions(rows, mapping, prior=as_prior, published=scores, **others)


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
    for finding in report["findings"]:  # last, since the table above may fill the screen
        print_prose(["", f"{finding['severity']}: {finding['message']}", f"  fix: {finding['fix']}"])


def _print_mapping(report: Body) -> None:
    from selector.history.arm_names import render_names

    would = [f"# would have {change}" for change in report["changes"]]
    click.echo("\n".join([f"# A dry run of {_summary(report)}.", *would]))
    click.echo(
        '# The file\'s name = its arm, or "" to leave its rows out. Save and edit this, and pass it with --names.'
    )
    click.echo(render_names(report["names"], report["graded"]))
