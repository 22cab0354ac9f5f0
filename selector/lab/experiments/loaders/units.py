"""Build an environment from the unit-level data of a randomised trial, with a linear model for each arm."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from selector.base.errors import Refused
from selector.base.validation import quoted
from selector.base.wording import counted
from selector.lab.experiments.environment import MAX_ARMS, Environment, Source
from selector.lab.experiments.loaders.rows import File, complete_rows, lookalikes, names, number, outcomes_of
from selector.lab.experiments.loaders.tasks import MAX_KINDS
from selector.policies.base import Floats
from selector.tables.reader import Row

MAX_LEVELS = 50


def from_units(
    path: File,
    *,
    arm: str = "arm",
    outcomes: str | Sequence[str] = "outcome",
    covariates: str | Sequence[str] = (),
    lower_is_better: bool = False,
) -> Source:
    """Build a contextual environment from the unit-level data of a randomised trial.

    A least-squares fit for each arm predicts what any unit would have got from that arm. Simulated outcomes add
    Gaussian noise with the fit's residual variance.

    Args:
        path: A table with one row for each unit. Rows with a blank in a column that is used are left out.
        arm: The column of the arm that the unit received.
        outcomes: The column of the outcome to maximise, optionally followed by others for a `Bound` to limit.
        covariates: The columns that describe a unit. A column of text is categorical, with up to 50 levels.
        lower_is_better: Whether the first outcome should be minimised. If so, it is negated.

    Returns:
        The environment, to pass to `compare`.

    Raises:
        Refused: A row is invalid, a column is missing, there are not 2 to 1,000 arms, a covariate has too many levels,
            or an arm has too few rows to fit.
    """
    outcomes, covariates, notes = names(outcomes), names(covariates), list[str]()
    with complete_rows(path, [arm, *outcomes, *covariates], notes) as rows:
        arms, picks = np.unique([row.text(arm) or "" for row in rows], return_inverse=True)
        values = outcomes_of(rows, outcomes, lower_is_better)
        columns = np.column_stack([np.empty((len(rows), 0)), *(_covariate(rows, name, notes) for name in covariates)])
    notes += lookalikes(arm, arms.tolist())
    if not 2 <= len(arms) <= MAX_ARMS:
        raise Refused(f"the column {quoted(arm)} names {counted(len(arms), 'arm')}; give one with 2 to {MAX_ARMS:,}")
    regressors = np.column_stack([np.ones(len(rows)), (columns - columns.mean(axis=0)) / _spread(columns)])
    fits = [_fit(str(name), regressors[picks == n], values[picks == n]) for n, name in enumerate(arms)]
    units = np.unique(regressors, axis=0, return_counts=True)
    if len(units[0]) > MAX_KINDS:
        notes.append(f"Each seed takes {MAX_KINDS:,} of the units as its population.")
    coefficients, variances = (np.array(each) for each in zip(*fits, strict=True))
    made = partial(_population, units, coefficients, variances, arms.tolist(), outcomes)
    return Source(f"The units of {Path(path).name}", [made], notes)


def _spread(columns: Floats) -> Floats:
    return np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)


def _covariate(rows: list[Row], column: str, notes: list[str]) -> Floats:
    """Read a covariate as one numeric column, or as one-hot columns if most of its cells are not numbers.

    A mistake in a mostly numeric column is refused, so that it cannot turn the whole column into categories.
    """
    numbers, errors = [], []
    for row in rows:
        try:
            numbers.append(number(row, column))
        except Refused as error:
            errors.append(str(error))
    if not errors:
        return np.array(numbers, dtype=float)[:, None]
    if len(errors) <= len(numbers):
        raise Refused(errors[0])
    levels, places = np.unique([row.text(column) or "" for row in rows], return_inverse=True)
    if len(levels) > MAX_LEVELS:
        raise Refused(
            f"the covariate {quoted(column)} has {len(levels):,} values; group them into {MAX_LEVELS} at most"
        )
    notes += lookalikes(column, levels.tolist())
    return np.eye(len(levels))[places]


def _fit(arm: str, regressors: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Fit by least squares. The intercept is separate, so a feature that is constant within the arm has no effect."""
    centre, level = regressors.mean(axis=0), values.mean(axis=0)
    varied = np.where(np.ptp(regressors, axis=0) > 0, regressors - centre, 0)
    coefficients, _, rank, _ = np.linalg.lstsq(varied, values - level, rcond=1e-9)
    if len(values) <= rank + 1:
        raise Refused(
            f"the arm {quoted(arm)} has {counted(len(values), 'row')}, too few to fit; leave it out, or name fewer"
            " covariates"
        )
    coefficients[0] = level - centre @ coefficients
    return coefficients, np.sum((values - regressors @ coefficients) ** 2, axis=0) / (len(values) - rank - 1)


def _population(
    units: tuple[Floats, np.ndarray],
    coefficients: Floats,
    variances: Floats,
    arms: list[str],
    outcomes: list[str],
    rng: Generator,
) -> Environment:
    kinds, sizes = units
    if len(kinds) > MAX_KINDS:
        sizes = rng.multivariate_hypergeometric(sizes, MAX_KINDS)
        kinds, sizes = kinds[sizes > 0], sizes[sizes > 0]
    means = np.einsum("cp,kpm->ckm", kinds, coefficients)[None]
    return Environment(means, variances[None, None], arms=arms, outcomes=outcomes, features=kinds[:, 1:], weights=sizes)
