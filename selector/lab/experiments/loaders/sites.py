"""Build an environment from a multi-site trial. An arm is a site, and a unit is a visit that resamples its rows."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from selector.base.errors import Refused
from selector.base.validation import quoted
from selector.base.wording import counted
from selector.lab.experiments.design import Counts, Results
from selector.lab.experiments.environment import MAX_ARMS, Environment, Source
from selector.lab.experiments.loaders.rows import (
    File,
    Pools,
    complete_rows,
    lookalikes,
    names,
    outcomes_of,
    summed,
    unit_cells,
)
from selector.policies.base import Floats
from selector.tables.reader import Row

MAX_DRAWN = 20_000_000
SCORES = ("effect", "mean")
_TREATED = {"true": 1, "yes": 1, "treatment": 1, "treated": 1, "false": 0, "no": 0, "control": 0}
_COST_SHAPE = 4  # the shape of a Gamma distribution whose standard deviation is half its mean


def from_sites(
    path: File,
    *,
    site: str | Sequence[str] = "site",
    treatment: str = "treatment",
    outcomes: str | Sequence[str] = "outcome",
    score: str = "effect",
    sample: int = 100,
    mean_cost: float | None = None,
    lower_is_better: bool = False,
) -> Source:
    """Build an environment from a multi-site trial, in which each site is an arm.

    Each seed takes a bootstrap sample of every site's rows as the ground truth. A unit is one visit to a site, which
    resamples those rows.

    Args:
        path: A table with one row for each participant. Rows with a blank in a column that is used are left out.
        site: The column that identifies the site, or several columns from the broadest group to the narrowest. The
            linear model expects sites in the same group to be similar.
        treatment: The column that is 1 for treated and 0 for control.
        outcomes: The column of the outcome to maximise, optionally followed by others for a `Bound` to limit.
        score: The value of a site: its treatment `effect` or its `mean` outcome.
        sample: The number of rows that one visit draws.
        mean_cost: If given, each seed draws a random cost for each site with this mean. Otherwise a visit costs 1.
        lower_is_better: Whether the first outcome should be minimised. If so, it is negated.

    Returns:
        The environment, to pass to `compare`.

    Raises:
        Refused: An argument or a row is invalid, a column is missing, or there are not 2 to 1,000 usable sites.
    """
    if score not in SCORES or not 2 <= sample <= MAX_DRAWN or not (mean_cost is None or mean_cost > 0):
        raise Refused(f"give a score of effect or mean, a sample of 2 to {MAX_DRAWN:,}, and a mean cost above 0")
    site, outcomes, notes = names(site), names(outcomes), list[str]()
    with complete_rows(path, [*site, treatment, *outcomes], notes) as rows:
        places = [tuple(row.text(column) or "" for column in site) for row in rows]
        treated = [_treated(row, treatment) for row in rows]
        values = outcomes_of(rows, outcomes, lower_is_better)
    notes += lookalikes("site", map(" / ".join, places))
    sides, every = (2 if score == "effect" else 1), sorted(set(places))
    seen = set(zip(places, treated, strict=True))
    sites = [place for place in every if sides == 1 or {(place, 0), (place, 1)} <= seen]
    if len(sites) < len(every):
        notes.append(f"{counted(len(every) - len(sites), 'site')} without both treated and control rows left out.")
    if not 2 <= len(sites) <= MAX_ARMS:
        raise Refused(f"{path} has {counted(len(sites), 'site')} to score by {score}; give it 2 to {MAX_ARMS:,}")
    number = {place: n for n, place in enumerate(sites)}
    pools = np.array([number.get(place, -1) for place in places]) * sides + np.array(treated) * (sides - 1)
    groups = sorted({each[:depth] for each in sites for depth in range(1, len(site))})
    memberships = np.array([[each[: len(group)] == group for group in groups] for each in sites], dtype=float)
    made = partial(
        _Sites,
        Pools(pools[pools >= 0], values[pools >= 0]),
        [" / ".join(each) for each in sites],
        outcomes,
        memberships,
        sample,
        mean_cost,
    )
    return Source(f"The sites of {Path(path).name}, by {score}", [made], notes)


def _treated(row: Row, column: str) -> int:
    word = (row.text(column) or "").lower()
    if word in _TREATED:
        return _TREATED[word]
    if word[:1].isdigit() and (value := row.number(column)) in (0, 1):
        return int(value or 0)
    raise row.refuse(f"{column} {quoted(row.text(column))} is neither 1 for treated nor 0 for control; correct it")


class _Sites(Environment):
    def __init__(
        self,
        rows: Pools,
        sites: list[str],
        outcomes: list[str],
        memberships: Floats,
        sample: int,
        mean_cost: float | None,
        rng: Generator,
    ) -> None:
        """Each site has one pool of rows, or two (control and treated) that split a visit's sample evenly."""
        self._rows, sides = rows.bootstrapped(rng), len(rows.means) // len(sites)
        self._signs, self._rows_per_side = np.array([-1.0, 1.0][-sides:]), sample // sides
        shape = (1, 1, len(sites), sides, len(outcomes))
        super().__init__(
            self._signs @ self._rows.means.reshape(shape),
            self._rows.variances.reshape(shape).sum(axis=3) / self._rows_per_side,
            arms=sites,
            outcomes=outcomes,
            arm_features=memberships,
            costs=1.0 if mean_cost is None else rng.gamma(_COST_SHAPE, mean_cost / _COST_SHAPE, len(sites)),
        )

    def observe(self, epoch: int, counts: Counts, rng: Generator) -> Results:
        sides = len(self._signs)
        if counts.sum() * sides * self._rows_per_side > MAX_DRAWN:
            raise Refused(f"a batch of visits may draw up to {MAX_DRAWN:,} rows; ask for a smaller batch or sample")
        pools = unit_cells(counts)[1][:, None] * sides + np.arange(sides)
        drawn = self._rows.draw(np.repeat(pools[..., None], self._rows_per_side, axis=2), rng)
        return summed(epoch, counts, self._signs @ drawn.mean(axis=2))
