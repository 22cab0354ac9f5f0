"""The types that describe an import: its options, its job, and the source that reads its file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from selector.client.backends import Backend
from selector.config.settings import Written
from selector.history.progress import Progress
from selector.history.rows import RowOptions
from selector.history.score_rows import ScoreOptions
from selector.operations.messages import Changed
from selector.tables.text_files import TextFile


@dataclass(frozen=True)
class ImportOptions:
    rows: RowOptions = field(default_factory=RowOptions)
    names: Mapping[str, str] = field(default_factory=dict)
    add_arms: bool = False
    snapshot: Literal["replace", "keep"] | None = None
    prior: float | None = None
    dry_run: bool = False
    impossible: Literal["reset", "rescale", "keep"] | None = None
    published: ScoreOptions | None = None
    run: str | None = None  # names the rows as other sessions than any that have their ids
    amend: bool = False  # the rows correct the sessions that have their ids


class ImportJob(NamedTuple):
    """One import to run. `create_bandit` is None if the bandit exists; call it only after validating the file."""

    file: TextFile
    options: ImportOptions
    backend: Backend
    create_bandit: Callable[[Written], object] | None
    progress: Progress


class ImportSource(NamedTuple):
    """A kind of file that `selector import` reads."""

    description: str  # as in "FILE is a table"
    recognises: Callable[[TextFile], bool]
    run: Callable[[ImportJob], Changed]
    flags: frozenset[str]  # the options that apply to it
    advice: str = "leave it out"  # shown when the user gives an option that does not apply
