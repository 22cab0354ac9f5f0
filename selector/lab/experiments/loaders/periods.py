"""Build many-armed environments from the per-period means and variances of two-armed A/B tests."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from selector.base.errors import Refused
from selector.base.validation import quoted, suggest
from selector.base.wording import counted
from selector.lab.experiments.environment import MAX_ARMS, Environment, Source
from selector.lab.experiments.loaders.rows import File, lookalikes, number, rows_of
from selector.policies.base import Floats
from selector.tables.reader import Row, open_table

READINGS = ("plain", "cumulative", "differences")
_STATISTICS = {
    f"{figure}_{side[0]}": (f"{figure}_{side[0]}", f"{figure}_{side}", f"{side}_{figure}")
    for figure in ("mean", "variance", "count")
    for side in ("control", "treatment")
}
_COLUMNS = {
    "experiment": ("experiment_id", "experiment"),
    "metric": ("metric_id", "metric"),
    "variant": ("variant_id", "variant"),
    "period": ("period", "time_since_start", "epoch", "day", "date", "time"),
    **_STATISTICS,
}
_REPAIRS = {
    "empty": "with no new unit on one side joined to the next",
    "negative": "with a variance below 0 given the running variance in its place",
}
_MEAN, _VARIANCE, _COUNT = range(3)
_KEYS = ("experiment", "metric", "variant")
_Key = tuple[str, ...]


def from_periods(
    path: File,
    *,
    epochs: int = 10,
    arms: int = 10,
    reading: str = "plain",
    columns: Mapping[str, str] | None = None,
    lower_is_better: bool = False,
) -> Source:
    """Build drifting environments from the per-period means and variances of A/B tests.

    There is one environment for each experiment and metric. It uses the first `epochs` periods of the first variant
    that has that many without a blank.

    Args:
        path: A table with the columns `mean_c`, `mean_t`, `variance_c` and `variance_t`, for control and treatment. The
            columns `count_c`, `count_t`, `period`, `experiment`, `metric` and `variant` are optional.
        epochs: The number of periods to use.
        arms: The number of arms. Beyond control and treatment, each seed draws synthetic arms whose effect is the real
            effect times a standard normal number.
        reading: How to interpret the rows. With `plain`, each row is one period. The other two are for running totals:
            `cumulative` recovers each period's own mean and variance, which needs the counts, and `differences`
            subtracts consecutive rows, as AExGym's code does.
        columns: The column that holds each field, as in `{"mean_c": "Before"}`.
        lower_is_better: Whether the outcome should be minimised. If so, it is negated.

    Returns:
        The environments, to pass to `compare`.

    Raises:
        Refused: An argument or a row is invalid, the counts contradict `reading`, or no series has enough periods.
    """
    if reading not in READINGS or epochs < 1 or not 2 <= arms <= MAX_ARMS:
        raise Refused(f"give a reading of {', '.join(READINGS)}; 1 or more epochs; and 2 to {MAX_ARMS:,} arms")
    series = _series(path, columns or {}, need_counts=reading == "cumulative")
    notes = _check_counts(series, reading)
    for name, texts in zip(_KEYS, zip(*series, strict=True), strict=False):
        notes += lookalikes(name, texts)
    settings: dict[_Key, Floats] = {}
    repaired: Counter[str] = Counter()
    for key, rows in sorted(series.items()):
        if key[:2] not in settings and (periods := _periods(rows, reading, epochs, repaired)) is not None:
            settings[key[:2]] = periods * np.array([[-1 if lower_is_better else 1], [1]])
    if not settings:
        longest = max(map(len, series.values()), default=0)
        fix = "fill in the blanks, or " if any(np.isnan(rows[:, :_COUNT]).any() for rows in series.values()) else ""
        raise Refused(
            f"no series of {path} has {counted(epochs, 'period')} without a blank (the longest has"
            f" {counted(longest, 'row')}); {fix}ask for fewer with --epochs"
        )
    notes += [f"{counted(count, 'period')} {_REPAIRS[problem]}." for problem, count in repaired.items() if count]
    if left := len({key[:2] for key in series}) - len(settings):
        notes.append(f"{counted(left, 'setting')} with a blank or too few periods left out.")
    made = [partial(_with_synthetic_arms, periods, arms) for periods in settings.values()]
    return Source(f"{counted(len(made), 'setting')} of {Path(path).name}", made, notes)


def _check_counts(series: dict[_Key, Floats], reading: str) -> list[str]:
    """Check that the counts are consistent with `reading`, allowing for the occasional dip in real running totals."""
    steps = np.concatenate([np.zeros((0, 2)), *(np.diff(rows[:, _COUNT], axis=0) for rows in series.values())])
    rises, falls = np.sum(steps > 0), np.sum(steps < 0)
    if reading != "plain" and falls > rises / 4:
        raise Refused("the counts often fall, so the rows are not running totals; give --reading plain")
    if reading == "plain" and rises > 4 and falls < rises / 100:
        return ["The counts keep rising. If the rows are running totals, give --reading cumulative."]
    return []


def _series(path: File, columns: Mapping[str, str], need_counts: bool) -> dict[_Key, Floats]:
    """Read each series as an array by period, statistic and side (control or treatment), with NaN for a blank."""
    for name in columns.keys() - _COLUMNS.keys():
        raise Refused(f"--map takes FIELD=COLUMN, and {quoted(name)} is not a field{suggest(name, _COLUMNS)}")
    required = [name for name in _STATISTICS if need_counts or not name.startswith("count")]
    wanted = _COLUMNS | {name: (column,) for name, column in columns.items()}
    series: defaultdict[_Key, dict[float, tuple[list[float | None], int]]] = defaultdict(dict)
    with open_table(Path(path), wanted, list(dict.fromkeys([*required, *columns]))) as table:
        for row in rows_of(table):
            rows = series[tuple(row.text(name) or "" for name in _KEYS)]
            when, figures = _when(row) if "period" in table.columns else row.line, [number(row, n) for n in _STATISTICS]
            if when in rows:
                raise row.refuse(
                    f"it repeats the period of line {rows[when][1]}; delete one, or tell them apart by experiment,"
                    " metric or variant"
                )
            if any(figure and figure < 0 for figure in figures[2:]):
                raise row.refuse("a variance or a count is below 0; correct it")
            rows[when] = figures, row.line
    return {
        key: np.array([rows[when][0] for when in sorted(rows)], dtype=float).reshape(-1, 3, 2)
        for key, rows in series.items()
    }


def _when(row: Row) -> float:
    text = row.text("period")
    if text is None:
        raise row.refuse("it names no period; complete the row or delete it")
    try:
        return row.number("period") or 0.0
    except Refused:
        if len(text) < 6 or not any(map(str.isdigit, text[-2:] + text[:2])):  # too little for a date
            raise
        return row.time("period") or 0.0


def _periods(rows: Floats, reading: str, epochs: int, repaired: Counter[str]) -> Floats | None:
    """Return means and variances by period, statistic and side, or None if the series is too short or has a blank."""
    empty = 0
    if reading == "cumulative":
        rows, empty = _growing_rows(rows, epochs)
    needed = epochs + (reading == "differences")
    rows = rows[:needed, : 3 if reading == "cumulative" else 2]
    if len(rows) < needed or np.isnan(rows).any():
        return None
    if reading == "plain":
        return rows
    if reading == "differences":
        steps = np.diff(rows, axis=0)
        return np.stack([steps[:, _MEAN], np.abs(steps[:, _VARIANCE])], axis=1)
    mean, variance, count = rows.transpose(1, 0, 2)
    units, sums, squares = np.diff([count, count * mean, count * (variance + mean**2)], axis=1, prepend=0)
    own = squares / units - (sums / units) ** 2
    repaired.update(empty=empty, negative=int((own < 0).any(axis=1).sum()))
    return np.stack([sums / units, np.where(own < 0, variance, own)], axis=1)


def _growing_rows(rows: Floats, epochs: int) -> tuple[Floats, int]:
    """Return the first snapshots in which both sides have new units, and the number of snapshots skipped."""
    kept, last, skipped = list[int](), np.zeros(2), 0
    for place, counts in enumerate(rows[:, _COUNT]):
        if len(kept) == epochs:
            break
        if (counts <= last).any():
            skipped += 1
        else:
            kept.append(place)
            last = counts
    return rows[kept], skipped


def _with_synthetic_arms(periods: Floats, arms: int, rng: Generator) -> Environment:
    """Extend two arms to many. Arm k has the mean control + z × (treatment − control).

    z is 0 and 1 for the two real arms. For the others it is standard normal, and they have the treatment's variance.
    """
    z = np.concatenate([[0, 1], rng.standard_normal(arms - 2)])
    control, treatment = periods[:, _MEAN, :1], periods[:, _MEAN, 1:]
    variances = periods[:, _VARIANCE, np.minimum(np.arange(arms), 1)]
    return Environment((control + z * (treatment - control))[:, None], variances[:, None])
