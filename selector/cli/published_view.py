"""Prints the report of `import --published`."""

from collections.abc import Iterator

import click

from selector.base.wording import counted, dollars, listed
from selector.cli.common import Body

_SOURCES = {"arm": "as", "model": "from its model,", "sibling": "from another harness or effort,"}


def print_published(report: Body) -> None:
    click.echo("\n".join(_lines(report)))


def _lines(report: Body) -> Iterator[str]:
    left_out = f", and {report['left_out']:,} left out" if report["left_out"] else ""
    yield f"{counted(report['rows'], 'row')}: {counted(report['entries'], 'score')}{left_out}"
    yield "columns: " + ", ".join(f"{field}={column!r}" for field, column in report["columns"].items())
    yield from report["assumptions"]
    matches, unscored = report["matches"], report["unscored"]
    yield f"scores for {len(matches):,} of {counted(len(matches) + len(unscored), 'arm')}"
    width = max(map(len, [*matches, *unscored]))
    for arm, match in matches.items():
        yield f"  {arm:{width}}  {_describe(arm, match)}"
    for arm in unscored:
        near = report["near_misses"].get(arm)
        yield f"  {arm:{width}}  no score" + (f"; did you mean {near!r}? If so, map it with --names" if near else "")
    prefix = "" if report["applied"] else "a dry run; would have "
    yield from [prefix + change for change in report["changes"]] or ["nothing changed"]


def _describe(arm: str, match: Body) -> str:
    cost = "" if match["cost"] is None else f" at {dollars(match['cost'])}"
    names = listed(map(repr, match["names"]), most=3)
    source = "" if match["names"] == [arm] else f", {_SOURCES[match['closeness']]} {names}"
    return f"{match['score']:.3f}{cost}{source}"
