"""Define the options that the lab's commands share, and print their reports."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from selector.base.errors import Refused
from selector.cli.common import F, Target, number
from selector.cli.imports import table_options
from selector.cli.progress import progress_bar
from selector.cli.tables import print_table

if TYPE_CHECKING:
    from selector.lab import Feedback, Log, Report, Runs

T = TypeVar("T")


def options(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for add in reversed(decorators):
            function = add(function)
        return function

    return decorate


log_options = options(click.argument("file", required=False, type=click.Path(path_type=Path)), table_options)
out_option = click.option(
    "--out",
    "-o",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the results to this folder as CSV, JSON and a plot.",
)
feedback_options = options(
    click.option(
        "--delay",
        "delays",
        multiple=True,
        metavar="[WHO=]DELAY",
        help="Delay grades by a number of steps: none, fixed:N, geometric:MEAN, pareto:ALPHA or empirical:FILE.",
    ),
    click.option(
        "--loss",
        "losses",
        multiple=True,
        metavar="[WHO=]CHANCE",
        help="The probability that a grade is lost. Here and in --delay, WHO is an arm, best, pass or fail.",
    ),
    click.option("--every", default="5m", metavar="DURATION", help="The time from one session to the next [5m]."),
)


def run_options(seeds: int) -> Callable[[F], F]:
    return options(
        click.option("--seeds", type=int, default=seeds, metavar="N", help=f"The number of seeds to run [{seeds}]."),
        click.option("--seed", type=int, default=0, metavar="N", help="The first seed [0]."),
        click.option(
            "--jobs",
            "-j",
            type=int,
            metavar="N",
            help="Worker processes, or -1 for one per core. Results are the same.",
        ),
        out_option,
    )


def check_table_options(given: dict[str, Any]) -> None:
    if given["file"] is None and (given["columns"] or given["context_keys"] or given["scale"] is not None):
        raise Refused("--map, --context-keys and --scale say how to read a table; name the file")


class Lab:
    """Builds the lab's inputs from a command's shared options, removing those options from `given`."""

    def __init__(self, target: Target, given: dict[str, Any], progress: Callable[[str, float], None]) -> None:
        self._target, self._given, self.progress = target, given, progress
        self.report: Report | None = None

    def log(self) -> "Log":
        from selector.client.backends import OverTransport
        from selector.lab.logs import Log, from_ledger

        check_table_options(self._given)
        file, columns, keys, scale = (self._given.pop(name) for name in ("file", "columns", "context_keys", "scale"))
        if file is not None:
            scale = 1.0 if scale is None else scale
            return Log.read(file, columns=columns, context_keys=keys, scale=scale, progress=self.progress)
        with closing(OverTransport(self._target.transport())) as backend:
            backend.hold()
            return from_ledger(backend, self.progress)

    def runs(self) -> "Runs":
        from selector.lab import Runs

        return Runs(self._given.pop("seeds"), self._given.pop("seed"), self._given.pop("jobs"), self.progress)

    def feedback(self) -> "Feedback":
        from selector.lab import Feedback

        delays = _without_conflicts("--delay", map(_delay, self._given.pop("delays")))
        losses = _without_conflicts("--loss", map(_loss, self._given.pop("losses")))
        return Feedback(delays, losses, self._given.pop("every"))


def _without_conflicts(option: str, pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    found: dict[str, T] = {}
    for who, value in pairs:
        if found.setdefault(who, value) != value:
            raise Refused(f"{option} is given twice for {who or 'all arms'}; keep one, or compare them with `lab grid`")
    return found


def _delay(text: str) -> tuple[str, str]:
    """Split [WHO=]DELAY into its parts. Both an arm's name and a file's path may contain an equals sign."""
    head, marker, path = text.partition("empirical:")
    who, _, delay = head.rpartition("=")
    return who, delay + marker + path


def _loss(text: str) -> tuple[str, float]:
    who, _, chance = text.rpartition("=")
    return who, number("loss", chance.removesuffix("%")) / (100 if chance.endswith("%") else 1)


@contextmanager
def in_the_lab(target: Target, given: dict[str, Any]) -> Iterator[Lab]:
    """Show a progress bar while the block runs, then print and save the report that the block has set."""
    out = given.pop("out")
    with progress_bar() as progress:
        lab = Lab(target, given, progress)
        yield lab
    assert lab.report
    try:
        if target.json:
            click.echo(json.dumps(lab.report.to_dict(), indent=2))
        else:
            _print_report(lab.report)
        for warning in lab.report.warnings:
            click.echo(f"warning: {warning}", err=True)
    finally:  # a closed pipe must not cost the results of a long run
        if out:
            _save(target, lab.report, out)


def _save(target: Target, report: "Report", out: Path) -> None:
    written = report.save(out)
    target.did(f"The results were written to {out}")
    click.echo(f"wrote {', '.join(map(str, written))}", err=True)
    if len(written) < 3:
        from selector.lab.reports import matplotlib_hint

        click.echo(f"warning: {matplotlib_hint()}", err=True)


def _print_report(report: "Report") -> None:
    columns = [column for column in report._columns if any(map(column.shown, report.results))]
    click.echo(report.title + "\n")
    if report._summary_first:
        click.echo("\n".join(report.summary) + "\n")
    rows = ([column.shown(row) for column in columns] for row in report.results)
    print_table([column.header for column in columns], rows, left=sum(not column.form for column in columns))
    if report.summary and not report._summary_first:
        click.echo("\n" + "\n".join(report.summary))
