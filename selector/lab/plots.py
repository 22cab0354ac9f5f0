"""Draw the lab's plots. Matplotlib is imported only when a plot is saved."""

import io
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, product
from typing import TYPE_CHECKING

import numpy as np

from selector.lab.comparison import Estimate, estimate_of
from selector.policies.base import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The Okabe-Ito palette, which is safe for colour-blind readers. Further lines differ by their dashes.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
Curves = Mapping[str, tuple[Floats, Floats]]  # by label: the x values, and the y values of each seed


def as_png(title: str, draw: Callable[["Figure"], None]) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    style = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
    with matplotlib.rc_context(style):  # type: ignore[arg-type]
        figure = Figure(figsize=(9, 5), dpi=110, layout="constrained")
        figure.suptitle(title, wrap=True, fontsize=11)
        draw(figure)
        figure.savefig(image := io.BytesIO(), format="png", metadata={"Software": None})
    return image.getvalue()


def curves(figure: "Figure", lines: Curves, x_label: str, y_label: str) -> None:
    """Plot each curve's mean over seeds, with its 95% confidence band."""
    axes = figure.subplots()
    for (name, (x, seeds)), (dashes, colour) in zip(lines.items(), cycle(product(("-", "--", ":"), COLOURS))):
        axes.plot(x, seeds.mean(axis=0), dashes, color=colour, label=f" {name}")  # the space keeps _name visible
        if len(seeds) > 1 and len(x):
            low, high = np.array([estimate_of(column).interval for column in seeds.T]).T
            axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.25)
    if lines:
        figure.legend(loc="outside right center")


def intervals(figure: "Figure", rows: Mapping[str, Estimate], label: str, mark: float | None = None) -> None:
    """Plot each estimate as a point with its interval, and `mark` as a vertical reference line."""
    figure.set_figheight(max(3.0, 1.2 + 0.24 * len(rows)))
    axes = figure.subplots()
    for place, (mean, interval) in enumerate(rows.values()):
        axes.plot(interval or (mean, mean), (place, place), color=COLOURS[0])
        axes.plot(mean, place, "o", color=COLOURS[0])
    if mark is not None:
        axes.axvline(mark, color=COLOURS[1], linestyle="--")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlabel=label, ylim=(max(len(rows), 1) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.25)


def heat_maps(figure: "Figure", panels: Mapping[str, Floats], rows: Sequence[str], columns: Sequence[str]) -> None:
    """Plot one heat map of shares from 0 to 1 for each panel. A NaN is labelled as stalled."""
    figure.set_size_inches(2 + 0.62 * len(columns) * len(panels), 2.6 + 0.42 * len(rows))
    for axes, (name, shares) in zip(
        figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels.items(), strict=True
    ):
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), share in np.ndenumerate(shares):
            text = "stalled" if np.isnan(share) else f"{share:.0%}"
            axes.text(
                column, row, text, ha="center", va="center", fontsize=8, color="white" if share > 0.6 else "black"
            )
        axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right", fontsize=9)
        axes.set_yticks(range(len(rows)), rows)
        axes.set_title(name)
