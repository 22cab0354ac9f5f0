"""`selector summary`: what a period solved, spent and saved, what changed, and what to do."""

import shutil
import textwrap

import click

from selector.cli.common import Body, Target, arm_option, command

_LABEL_WIDTH = 9


@command("summary")
@click.option("--since", metavar="TIME", help="When the period began: a duration such as 30d, or a date [7d].")
@arm_option("--against", help="Compare with always using this arm [the strongest].", multiple=False)
@click.option("--record", is_flag=True, help="Also send it to the audit's hooks, as a scheduled summary is.")
def summary_command(target: Target, since: str | None, against: str | None, record: bool) -> None:
    """Show what was solved, spent and saved, and what to do."""
    summary = target.read("summary", since=since, against=against)
    if record:
        summary["warnings"] += target.change("summary/record", summary=summary)["warnings"]
    for each in (*summary["lines"], *summary["advice"]):
        each["command"] = each["command"] and target.addressed(each["command"])
    target.show(summary, _print_summary)


def _print_summary(summary: Body) -> None:
    width, topic, indent = min(shutil.get_terminal_size((400, 0)).columns, 400), None, " " * _LABEL_WIDTH
    for line in summary["lines"]:
        label, topic = line["topic"].capitalize() * (line["topic"] != topic), line["topic"]
        parts = textwrap.wrap(
            line["text"], max(width - _LABEL_WIDTH - 2, 20), break_long_words=False, break_on_hyphens=False
        )
        click.echo(click.style(label.ljust(_LABEL_WIDTH), bold=True) + f"\n{indent}  ".join(parts))
        if line["command"]:
            click.echo(f"{indent}  {click.style(line['command'], fg='cyan')}")
