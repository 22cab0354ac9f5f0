"""Define `selector lab ladder`, which finds the order in which to try arms at a task."""

from pathlib import Path
from typing import Any

import click

from selector.cli.common import Target, command, number_option
from selector.cli.imports import map_option
from selector.cli.lab_options import in_the_lab, out_option


@command("ladder")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--rungs", type=int, metavar="N", help="The most attempts at one task [3].")
@number_option("--worth", "DOLLARS", "What a solved task is worth [20].")
@number_option("--solved", "GRADE", "The lowest grade that solves a task, as a share of the best [0.5].")
@map_option("Read a field from this column, as in task=Problem.")
@number_option("--scale", "N", "The best possible grade, such as 10 or 100.")
@click.option("--seed", type=int, metavar="N", help="The seed that deals the tasks into folds [0].")
@click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Write the plot as a PNG."
)
@out_option
def ladder_command(target: Target, plot: Path | None, **given: Any) -> None:
    """Find which arm to try first, and which next if it fails.

    FILE has a row for each attempt, with a task, an arm (or a harness and a model), a grade and a cost. Ladders are
    chosen on some of its tasks, scored on the others, and compared with single arms.
    """
    from selector.lab import ladder
    from selector.lab.reports import check_plot

    if plot:
        check_plot(plot)
    chosen = {name: given[name] for name in ("rungs", "worth", "solved", "seed") if given[name] is not None}
    with in_the_lab(target, given | {"context_keys": ()}) as lab:
        lab.report = report = ladder(lab.log(), progress=lab.progress, **chosen)
    if plot:
        report.save_plot(plot)
        click.echo(f"wrote {plot}", err=True)
