"""Define the report that every lab command returns, and save it to files."""

import io
import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from selector.base.errors import Refused
from selector.store.files import storage_errors, write_outputs
from selector.store.installation import install_command
from selector.tables.spreadsheets import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]


class Column(NamedTuple):
    """A column of the table printed in a terminal. `form` is the format spec for numbers, and empty for text."""

    key: str
    header: str
    form: str = ""

    def shown(self, row: Row) -> str:
        value = row.get(self.key)
        if value is None or not self.form:
            return "" if value is None else str(value)
        if isinstance(value, list | tuple):
            return " to ".join(format(each, self.form) for each in value)
        return format(value, self.form)


@dataclass
class Report:
    """The result of a lab function: a table, its interpretation and a plot.

    Attributes:
        title: One line that says what was run.
        results: The table, as one dictionary for each policy, agent, arm or other item compared. The values are JSON
            types, and a number that is undefined is None.
        summary: Sentences that interpret the results.
        warnings: Reasons to treat the results with caution.
        details: The parameters of the run, and findings that do not belong to any one row.
    """

    title: str
    results: list[Row]
    summary: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    _columns: tuple[Column, ...] = field(default=(), repr=False)
    _draw: Callable[["Figure"], None] | None = field(default=None, repr=False, compare=False)
    _rows_key: str = field(default="results", repr=False)
    _summary_first: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        self.results = _plain(self.results)

    def to_dict(self) -> dict[str, Any]:
        """Convert the report to the JSON document that `--json` prints.

        Returns:
            A dictionary with `title`, `results`, `summary`, `warnings` and every key of `details`. In a pairwise
            ranking, the rows are under `ranking` instead of `results`.
        """
        body = {self._rows_key: self.results, "summary": self.summary, "warnings": self.warnings}
        return {"title": self.title, **_plain(self.details), **body}

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the report to `results.csv`, `results.json` and `plot.png`, replacing any existing files.

        The plot is written only if Matplotlib is installed, which the `plot` extra provides.

        Args:
            folder: The folder to write to. It is created if necessary.

        Returns:
            The paths of the files that were written.

        Raises:
            StorageFailed: The folder or a file cannot be written.
        """
        table, document, plot = (Path(folder) / name for name in ("results.csv", "results.json", "plot.png"))
        rows = [_flat(row) for row in self.results]
        write_csv(text := io.StringIO(), list({key: None for row in rows for key in row}), rows)
        files = {table: text.getvalue().encode(), document: f"{json.dumps(self.to_dict(), indent=2)}\n".encode()}
        if self._draw and find_spec("matplotlib"):
            from selector.lab.plots import as_png

            files[plot] = as_png(self.title, self._draw)
        with storage_errors(f"write to {folder}"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            write_outputs(files)
        return list(files)

    def save_plot(self, path: str | os.PathLike[str]) -> None:
        """Write the plot alone, replacing any existing file.

        Args:
            path: The file to write, whose name ends in `.png`. Its folder is created if necessary.

        Raises:
            Refused: The report has no plot, the name has another ending, or Matplotlib is not installed.
            StorageFailed: The file cannot be written.
        """
        from selector.lab.plots import as_png

        check_plot(Path(path))
        if self._draw is None:
            raise Refused("this report has no plot; use save() for its table")
        with storage_errors(f"write to {path}"):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            write_outputs({Path(path): as_png(self.title, self._draw)})


def check_plot(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise Refused(f"the plot is a PNG, but {path} does not end in .png; rename it")
    if not find_spec("matplotlib"):
        raise Refused(matplotlib_hint())


def matplotlib_hint() -> str:
    return f"a plot needs Matplotlib; run: {install_command('matplotlib')}"


def _plain(value: Any) -> Any:
    """Convert a value to JSON types. NaN and infinity become None."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _flat(row: Row) -> Row:
    flat: Row = {}
    for key, value in row.items():
        if key.endswith("interval"):
            flat |= dict(zip((f"{key}_low", f"{key}_high"), value or (None, None), strict=True))
        else:
            flat[key] = value
    return flat
