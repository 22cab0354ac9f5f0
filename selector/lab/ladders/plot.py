"""Plot the frontier of ladders beside the single arms. Names are long, so points get a mark and a line in a key."""

from collections.abc import Sequence
from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np

from selector.lab.ladders.advice import amount
from selector.lab.plots import COLOURS
from selector.lab.reports import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LADDER, _BEST, _ARM = COLOURS[0], COLOURS[1], "#555555"
_LINE_INCHES = 0.19
_MOST_MARKS = 20  # of single arms; no more fit in a row


def draw_frontier(
    figure: "Figure", ladders: Sequence[Row], leading: Sequence[Row], arms: Sequence[Row], priced: bool
) -> None:
    spread = np.unique(np.linspace(0, len(leading) - 1, _MOST_MARKS).round().astype(int))
    numbered = {str(number): row for number, row in enumerate(ladders, 1)}
    lettered = {chr(ord("A") + number): leading[place] for number, place in enumerate(spread)}
    key = [line for mark, row in (numbered | lettered).items() for line in _key_lines(mark, row, priced)]
    heights = (5.0, _LINE_INCHES * len(key))
    figure.set_size_inches(11, sum(heights) + 0.4)
    grid = figure.add_gridspec(2, 1, height_ratios=heights)
    top, bottom = map(figure.add_subfigure, (grid[0], grid[1]))
    axes = top.subplots()
    _draw_points(axes, ladders, list(lettered.values()), arms)
    _scale(axes, [row["cost"] for row in (*ladders, *arms)], priced)
    _mark(axes, numbered, height=0.96)
    _mark(axes, lettered, height=0.04)
    top.legend(loc="outside upper center", ncols=4, fontsize=9)
    for place, (cells, colour) in enumerate(key):
        for left, cell in zip((0.02, 0.05, 0.11, 0.21, 0.38), cells, strict=True):
            bottom.text(left, 1 - (place + 0.5) / len(key), cell, color=colour, fontsize=8.5, va="center")


def _colour(row: Row) -> str:
    return {"arm": _ARM, "best": _BEST, "match": COLOURS[2]}.get(row["kind"], _LADDER)


def _key_lines(mark: str, row: Row, priced: bool) -> list[tuple[list[str], str]]:
    first, *rest = wrap(row["ladder"], 100, break_on_hyphens=False)
    cells = [mark, f"{row['solved']:.1%}", amount(row["cost"], priced), row["chosen_for"], first]
    return [(line, _colour(row)) for line in (cells, *(["", "", "", "", more] for more in rest))]


def _draw_points(axes: "Axes", ladders: Sequence[Row], marked: Sequence[Row], arms: Sequence[Row]) -> None:
    def points(rows: Sequence[Row]) -> tuple[list[float], list[float]]:
        return [row["cost"] for row in rows], [row["solved"] for row in rows]

    axes.plot(*points(arms), "o", color=_ARM, alpha=0.25, markersize=4, label="single arms")
    axes.plot(*points(marked), "s", color=_ARM, markersize=5)
    frontier = [row for row in ladders if row["kind"] != "match"]
    axes.plot(*points(frontier), "o-", color=_LADDER, markersize=5, label="ladders on held-out tasks, 95% intervals")
    for row in ladders:
        axes.vlines(row["cost"], *row["solved_interval"], color=_colour(row), alpha=0.35, linewidth=2)
        if row["kind"] == "best":
            axes.plot(*points([row]), "*", color=_BEST, markersize=13, label=f"best if a task is {row['chosen_for']}")
        elif row["kind"] == "match":
            axes.plot(*points([row]), "D", color=_colour(row), label="matches the strongest arm")


def _scale(axes: "Axes", costs: Sequence[float], priced: bool) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

    if min(costs) > 0 and max(costs) > 10 * min(costs):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(costs) < 1e4 * min(costs) else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter("${x:g}" if priced else "{x:g}")
    axes.margins(y=0.15)  # room for the marks
    axes.set_yticks([tick for tick in axes.get_yticks()[1:-1] if 0 <= tick <= 1.0001])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="dollars a task" if priced else "attempts a task", ylabel="tasks solved")
    axes.grid(alpha=0.25)


def _mark(axes: "Axes", rows: dict[str, Row], height: float) -> None:
    """Set the marks in a row, each as near to its point as the others allow, so that close points stay apart."""
    axes.autoscale_view()
    to_axes = axes.transData + axes.transAxes.inverted()
    wanted = to_axes.transform([(row["cost"], row["solved"]) for row in rows.values()])[:, 0]
    steps = min(0.03, 0.96 / len(rows)) * np.arange(len(rows))
    places = np.minimum(np.maximum.accumulate(wanted - steps), 0.98 - steps[-1]) + steps
    for place, (mark, row) in zip(places, rows.items(), strict=True):
        line = {"arrowstyle": "-", "color": _colour(row), "linewidth": 0.6, "linestyle": ":"}
        style = {"ha": "center", "va": "center", "color": _colour(row), "weight": "bold"}
        axes.annotate(mark, (row["cost"], row["solved"]), (place, height), "data", "axes fraction", line, **style)  # type: ignore[arg-type]
