"""`selector amend`: correct many grades at once."""

from pathlib import Path

import click

from selector.base.errors import Refused
from selector.cli.common import Body, Target, arm_option, command, number_option
from selector.cli.tables import print_shifts


@command("amend")
@arm_option("--arm", "arms", help="Match the sessions of this arm. Can be repeated.")
@click.option("--harness", metavar="NAME", help="Match the sessions of this harness.")
@click.option(
    "--since",
    metavar="TIME",
    help="Match sessions that began at or after TIME: 2026-04-20T08:00, or 3d for three days ago.",
)
@click.option("--until", metavar="TIME", help="Match sessions that began before TIME.")
@number_option("--grade", "GRADE", "Give the matching sessions this grade.")
@click.option("--retract", is_flag=True, help="Remove the grades of the matching sessions.")
@click.option(
    "--file",
    type=click.Path(path_type=Path),
    help="A table with the columns id and grade. The grade `void` removes a grade.",
)
@click.option("--apply", is_flag=True, help="Make the changes. Without this, they are only previewed.")
def amend_command(target: Target, file: Path | None, **fields: object) -> None:
    """Regrade or retract many sessions, with a preview."""
    target.show(target.change("amend", grades=_read_grades(file) if file else None, **fields), _print_amended)


def _read_grades(path: Path) -> dict[str, float | None]:
    from selector.base.validation import check_grade
    from selector.tables.reader import open_table

    columns = {"id": ("id", "session_id", "session"), "grade": ("grade", "reward", "score", "trajectory_grade")}
    grades: dict[str, float | None] = {}
    with open_table(path, columns=columns, required=("id", "grade")) as table:
        for row in table:
            session, word = row.text("id"), row.text("grade")
            # An empty cell usually means that a grader failed, so it is not taken as a retraction.
            if session is None or word is None:
                raise row.refuse("the row needs an id and a grade; to take a grade back, write void")
            grade = None if word.lower() == "void" else row.number("grade")
            try:
                if grades.setdefault(session, grade if grade is None else check_grade(grade)) != grade:
                    raise Refused(f"session {session!r} has another grade on an earlier row; keep one")
            except Refused as error:
                raise row.refuse(str(error)) from None
    if not grades:
        raise Refused(f"{path} has no rows under its header; is it the right file?")
    return grades


def _print_amended(reply: Body) -> None:
    counts = f"{reply['regraded']:,} regraded, {reply['retracted']:,} retracted, {reply['unchanged']:,} already right"
    click.echo(f"{'Sessions' if reply['applied'] else 'Preview'}: {counts}")
    if reply["sample"]:
        more = reply["regraded"] + reply["retracted"] - len(reply["sample"])
        click.echo(" ".join(reply["sample"]) + (f" and {more:,} more" if more else ""))
        print_shifts(reply["arms"])
        if not reply["applied"]:
            click.echo("Nothing has changed. To make these changes, repeat the command with --apply.")
