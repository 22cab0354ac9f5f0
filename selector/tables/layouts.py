"""What every layout of a table has in common."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from typing import Any, Protocol, TypeVar

from selector.base.errors import Refused
from selector.tables.text_files import MAX_LINE_CHARACTERS

MAX_CELL_CHARACTERS = MAX_LINE_CHARACTERS
MAX_COLUMNS = 20_000  # Excel stops at 16,384
MAX_JSON_DEPTH = 100
HEADER_SEARCH_LINES = 100
CODE_FENCE = "```"
COMMENTS = (CODE_FENCE, "#", "//")

Record = tuple[int, dict[str, Any]]  # the line on which it begins, and its cells by field
OnProgress = Callable[[float], None] | None
T = TypeVar("T")


class Layout(Protocol):
    columns: tuple[str, ...]  # the wanted fields that the file has
    names: dict[str, str]  # the column of each, as the file spells it
    header: list[str]
    paths: list[str]  # what --map could name, with the paths into objects
    point_is_usual: bool

    def records(self, on_progress: OnProgress = None) -> Generator[Record, None, None]:
        """Yield every row, from the top."""


class MissingColumn(Refused):
    """A required field has no column. A caller that can word the fix better finds the facts here."""

    def __init__(self, message: str, found: Collection[str] = (), header: Sequence[str] = (), where: str = "") -> None:
        super().__init__(message)
        self.found, self.header = found, header
        self.where = where  # the sheet or list that came closest, as the start of a sentence


def numbered(rows: Sequence[T], on_progress: OnProgress, first: int = 1) -> Iterator[tuple[int, T]]:
    """Number rows that are already in memory, and report the fraction that is done."""
    for index, row in enumerate(rows):
        if on_progress:
            on_progress((index + 1) / len(rows))
        yield first + index, row
