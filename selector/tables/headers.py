"""Matches the fields that a caller wants to a file's column names."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from selector.tables.text_files import TextFile, shown

# A caller that wants this field tells a total row from the others by itself.
TOTAL_LABEL = "total label"


class ExactName(str):
    """A column's name that must match to the letter, since another may differ from it only in case or punctuation."""


class Wanted:
    """The fields that the caller wants, each with its accepted column names in order of preference.

    As in `--map`, the one name "" reads the field from no column, and "=VALUE" gives it that value in every row.
    """

    def __init__(self, names: Mapping[str, Sequence[str]], required: Collection[str]) -> None:
        only = {field: each[0] for field, each in names.items() if len(each) == 1 and type(each[0]) is not ExactName}
        self.constants = {field: name[1:] for field, name in only.items() if name.startswith("=")}
        columnless = self.constants.keys() | {field for field, name in only.items() if not name}
        self.names: Mapping[str, Sequence[str]] = {
            field: () if field in columnless else names[field] for field in names
        }
        self.required: Collection[str] = [field for field in dict.fromkeys(required) if field not in columnless]
        self.refuses_totals = TOTAL_LABEL not in names

    def positions(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Return, for each field that is present, the indexes of the columns with its most preferred name."""
        by_key: dict[str, list[int]] = {}
        for index, name in enumerate(header):
            by_key.setdefault(plain_word(name), []).append(index)

        def indexes(name: str) -> list[int]:
            alike = by_key.get(plain_word(name), [])
            exact = [index for index in alike if header[index] == name]
            # After a dot comes a user's own key, where context.repo and context.Repo are two.
            return exact if type(name) is ExactName or (exact and "." in name) else alike

        found = {field: next(filter(None, map(indexes, names)), None) for field, names in self.names.items()}
        return {field: positions for field, positions in found.items() if positions}

    def unique_positions(self, header: Sequence[str], file: TextFile, line: int) -> list[tuple[str, int]]:
        """Return each field with its column index. Duplicate column names are refused as ambiguous."""
        found = self.positions(header)
        for first, *others in found.values():
            if others:
                message = f"columns {first + 1} and {others[0] + 1} are both named {shown(header[first])}; rename one"
                raise file.refuse(message, line)
        return [(field, positions[0]) for field, positions in found.items()]

    def met_by(self, found: Collection[str]) -> bool:
        return bool(found) and all(field in found for field in self.required)

    def missing_message(self, found: Collection[str], header: Sequence[str], noun: str) -> str:
        missing = [field for field in self.required or self.names if field not in found and self.names[field]]
        wanted = ", and none named ".join(" or ".join(map(repr, self.names[field])) for field in missing)
        return f"there is no {noun} named {wanted} (found {shown(', '.join(header), 200)}); add or rename the {noun}"


def plain_word(name: str) -> str:
    """Normalise a name by removing case, spacing and punctuation.

    The % sign is kept, because 72 under "grade (%)" is not a grade of 72.
    """
    return _short_key(name[:200])


@lru_cache(maxsize=1024)
def _short_key(name: str) -> str:
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", name).casefold())
