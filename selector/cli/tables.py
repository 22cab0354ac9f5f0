"""Prints tables and wrapped text. Cells are plain text, so that a name is never parsed as markup."""

from collections.abc import Iterable, Mapping, Sequence
from textwrap import TextWrapper

import click

from selector.cli.common import Body

_PIPE_WIDTH = 400  # a pipe gets whole rows, for grep


def _width() -> int:
    from rich.console import Console

    console = Console()
    return console.width if console.is_terminal else _PIPE_WIDTH


def print_prose(lines: Iterable[str]) -> None:
    """Print lines wrapped to the terminal's width. A line that contains a command to paste is not wrapped."""
    wrapper = TextWrapper(_width(), break_long_words=False, break_on_hyphens=False)
    for line in lines:
        wrapper.subsequent_indent = " " * (len(line) - len(line.lstrip()) + 2)
        click.echo(line if ": selector " in line else wrapper.fill(line))


def headers_that_fit(rows: Sequence[Mapping[str, str]], headers: Sequence[str], optional: Sequence[str]) -> list[str]:
    """Return the headers, dropping as many of the `optional` ones as needed for each row to fit on one line."""
    widths = {header: max(len(header), *(len(row[header]) for row in rows)) + 2 for header in headers}
    room = _width() + 2
    for header in optional:
        if sum(widths.values()) > room:
            widths.pop(header, None)
    return list(widths)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1, styles: Sequence[str] = ()
) -> None:
    """Print a table whose first `left` columns are left-aligned text, and whose other columns are numbers."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False, width=_width())
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for n, header in enumerate(headers):
        table.add_column(Text(header), justify="left" if n < left else "right", overflow="fold", no_wrap=n >= left)
    for n, row in enumerate(rows):
        table.add_row(*map(Text, row), style=styles[n] if styles else None)
    with console.capture() as capture:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()))


def beta(posterior: Body) -> str:
    return f"Beta({posterior['alpha']:.2f}, {posterior['beta']:.2f})"


def print_shifts(shifts: dict[str, Body]) -> None:
    def row(arm: str, before: Body, after: Body) -> list[str]:
        mean, evidence = f"{before['mean']:.3f} -> {after['mean']:.3f}", f"{before['evidence']:.1f} -> "
        return [arm, beta(before), beta(after), mean, f"{evidence}{after['evidence']:.1f}"]

    if shifts:
        print_table(["arm", "before", "after", "mean", "evidence"], (row(arm, **shifts[arm]) for arm in shifts))


def print_changes(reply: Body) -> None:
    click.echo("\n".join(reply["changes"]) or "nothing changed: it was so already")
    print_shifts(reply["arms"])
