"""Matching the fields that a caller wants to the names that a file gives its columns."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from selector.tables.text_files import TextFile, shown


@dataclass(frozen=True)
class Wanted:
    """The fields that the caller wants, each with the names that it may go by, best first."""

    names: Mapping[str, Sequence[str]]
    required: Collection[str]

    def places(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each field that is present, where the best of its names stands."""
        by_key: dict[str, list[int]] = {}
        for place, name in enumerate(header):
            by_key.setdefault(plain_word(name), []).append(place)
        found = {
            field: [by_key[k] for k in map(plain_word, names) if k in by_key] for field, names in self.names.items()
        }
        return {field: places[0] for field, places in found.items() if places}

    def single_places(self, header: Sequence[str], file: TextFile, line: int) -> list[tuple[str, int]]:
        """Each field with its one place. Two columns of one name are refused, since either could be meant."""
        found = self.places(header)
        for first, *others in found.values():
            if others:
                message = f"columns {first + 1} and {others[0] + 1} are both named {shown(header[first])}; rename one"
                raise file.refuse(message, line)
        return [(field, places[0]) for field, places in found.items()]

    def met_by(self, found: Collection[str]) -> bool:
        return bool(found) and all(field in found for field in self.required)

    def lacking(self, found: Collection[str], header: Sequence[str], noun: str) -> str:
        missing = [field for field in self.required or self.names if field not in found]
        wanted = ", and none named ".join(" or ".join(map(repr, self.names[field])) for field in missing)
        return f"there is no {noun} named {wanted} (found {shown(', '.join(header), 200)}); add or rename the {noun}"


def plain_word(name: str) -> str:
    """A name without its case, spacing and punctuation. % stays: 72 under "grade (%)" is not a grade of 72."""
    return _short_key(name[:200])


@lru_cache(maxsize=1024)
def _short_key(name: str) -> str:
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", name).casefold())
