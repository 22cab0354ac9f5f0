"""Define the reservoir, an immutable set of judgments with one order and one outcome for each pair."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np

from selector.base import validation
from selector.base.errors import Refused
from selector.lab.pairwise.model import tally
from selector.lab.pairwise.panel import Manifest, checked_id, checked_panel, digest
from selector.lab.pairwise.tables import Entry, Readable, errors_at
from selector.policies.base import Floats

_IF_VOTES = "For raw votes, add --votes all to count every one, or --votes majority to reduce them to a reservoir"


def outcome_of(y: object) -> bool | None:
    """Return whether A won, or None if `y` is not clearly 1 or 0.

    >>> [outcome_of(y) for y in (True, 0, "1", 1.0, "yes", 0.5, 2, None)]
    [True, False, True, True, None, None, None, None]
    """
    if isinstance(y, str):
        return {"0": False, "1": True}.get(y)
    return bool(y) if isinstance(y, Real | np.bool_) and y in (0, 1) else None


@dataclass(frozen=True)
class Reservoir(Readable):
    """An immutable set of pairwise judgments, with at most one outcome for each pair of arms.

    Create one with `read`, `from_rows` or `Votes.majority`. A judgment is `(A, B, Y)`, where Y is 1 if A wins and 0 if
    B wins. Ties and repeated pairs are not allowed; use `Votes` for those. `len(reservoir)` is the number of judgments.

    Attributes:
        notes: Remarks on how the judgments were read. Reports show them as warnings.
    """

    _manifest: Manifest
    _outcomes: tuple[bool, ...] = field(repr=False)
    notes: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def _of(cls, entries: Iterable[Entry], panel: Iterable[str] | None, notes: Sequence[str]) -> "Reservoir":
        return _build_reservoir(entries, panel, notes)

    def __len__(self) -> int:
        return len(self._outcomes)

    @property
    def panel(self) -> tuple[str, ...]:
        """The names of the arms, sorted."""
        return self._manifest.panel

    @cached_property
    def rows(self) -> tuple[tuple[str, str, bool], ...]:
        """The judgments as `(A, B, whether A won)`, sorted by A and then by B."""
        return tuple((*self._manifest.names(pair), won) for pair, won in enumerate(self._outcomes))

    @cached_property
    def identity(self) -> str:
        """A SHA-256 digest that identifies the reservoir.

        It covers the arms, the pairs, which arm of each pair comes first, and the outcomes. It does not depend on the
        order of the rows.
        """
        return digest(self.panel, self._manifest.pairs, self._outcomes)

    @property
    def _wins(self) -> Floats:
        return tally(len(self.panel), self._manifest.sides, self._outcomes)


def checked_sides(entry: Entry, panel: frozenset[str] | None) -> tuple[str, str]:
    sides = checked_id(entry.a), checked_id(entry.b)
    for name in sides:
        if panel is not None and name not in panel:
            raise Refused(f"{validation.quoted(name)} is not in the panel{validation.suggest(name, panel)}")
    return sides


def _build_reservoir(entries: Iterable[Entry], given: Iterable[str] | None, notes: Sequence[str]) -> Reservoir:
    known = None if given is None else frozenset(checked_panel(given))
    outcomes: dict[tuple[str, str], bool] = {}
    seen: dict[tuple[str, str], str] = {}
    for entry in entries:
        with errors_at(entry.where):
            a, b = checked_sides(entry, known)
            if a == b:
                raise Refused(f"{a!r} is paired with itself; delete the row. {_IF_VOTES}")
            if earlier := seen.get((a, b)) or seen.get((b, a)):
                how = "repeats" if (a, b) in seen else "reverses"
                raise Refused(f"{a!r} against {b!r} {how} the pair of {earlier}; keep one. {_IF_VOTES}")
            outcomes[a, b], seen[a, b] = _outcome(entry), entry.where
    panel = checked_panel(known or {name for pair in outcomes for name in pair})
    places = {name: place for place, name in enumerate(panel)}
    pairs = sorted(outcomes)
    manifest = Manifest(panel, tuple((places[a], places[b]) for a, b in pairs))
    return Reservoir(manifest, tuple(outcomes[pair] for pair in pairs), tuple(notes))


def _outcome(entry: Entry) -> bool:
    if (won := outcome_of(entry.y)) is not None:
        return won
    if entry.winner is not None:
        problem = f"the winner is {validation.quoted(entry.winner)}, but a reservoir needs a column y"
    else:
        problem = "Y is missing" if entry.y is None else f"Y is {validation.quoted(entry.y)}"
    raise Refused(f"{problem}; give 1 or true when A wins, and 0 or false when B does. {_IF_VOTES}")
