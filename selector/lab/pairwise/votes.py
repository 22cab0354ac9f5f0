"""Count raw votes, which may include ties and repeated pairs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from selector.base import validation
from selector.base.errors import Refused
from selector.base.wording import counted
from selector.history.arm_names import folded
from selector.lab.pairwise.panel import Manifest, checked_panel
from selector.lab.pairwise.reservoir import Reservoir, checked_sides, outcome_of
from selector.lab.pairwise.tables import Entry, Readable, errors_at
from selector.policies.base import Floats

_TIE = 0.5
_SHARES = {
    **dict.fromkeys(("a", "left", "model_a", "arm_a"), 1.0),
    **dict.fromkeys(("b", "right", "model_b", "arm_b"), 0.0),
    **dict.fromkeys(("tie", "draw", "equal", "both", "neither", "both_bad", "tie (bothbad)"), _TIE),
}


@dataclass(frozen=True, eq=False)
class Votes(Readable):
    """Raw pairwise votes, which may include ties and repeated pairs.

    Create them with `read` or `from_rows`. A vote is 1 or `"a"` if A wins, 0 or `"b"` if B wins, 0.5 or `"tie"` for a
    tie, or the name of the winner. A tie counts as half a win for each side. `len(votes)` is the number of votes.

    Attributes:
        panel: The names of the arms, sorted.
        notes: Remarks on how the votes were read. Reports show them as warnings.
    """

    panel: tuple[str, ...]
    _wins: Floats = field(repr=False)
    _shown: Floats = field(repr=False)  # how often the row's arm was A while the column's arm was B
    notes: tuple[str, ...] = ()

    @classmethod
    def _of(cls, entries: Iterable[Entry], panel: Iterable[str] | None, notes: Sequence[str]) -> "Votes":
        return _count_votes(entries, panel, notes)

    def __len__(self) -> int:
        return int(self._shown.sum())

    def majority(self) -> Reservoir:
        """Reduce the votes to one judgment for each pair, won by the arm with more votes.

        Tied pairs are left out. The arm that was shown first more often becomes A, or if neither was, the arm whose
        name sorts first.

        Returns:
            A reservoir with the same arms.

        Raises:
            Refused: The remaining pairs do not connect all arms.
        """
        met = np.argwhere(np.triu(self._shown + self._shown.T))
        sides = ((b, a) if self._shown[b, a] > self._shown[a, b] else (a, b) for a, b in met)
        leads = self._wins - self._wins.T
        rows = [(self.panel[a], self.panel[b], leads[a, b] > 0) for a, b in sides if leads[a, b]]
        tied = f"{counted(len(met) - len(rows), 'tied pair')} left out"
        try:
            reservoir = Reservoir.from_rows(rows, self.panel)
        except Refused as error:
            raise Refused(f"with {tied}, {error}. --votes all needs no majority") from None
        return replace(reservoir, notes=(*self.notes, f"{tied}.") if len(rows) < len(met) else self.notes)


def reservoir_of(judgments: Reservoir | Votes) -> Reservoir:
    if isinstance(judgments, Votes):
        raise Refused("a strategy needs one outcome for each pair; reduce the votes with --votes majority")
    return judgments


def _count_votes(entries: Iterable[Entry], given: Iterable[str] | None, notes: Sequence[str]) -> Votes:
    known = None if given is None else frozenset(checked_panel(given))
    votes: Counter[tuple[str, str, float]] = Counter()
    skipped: Counter[str] = Counter()
    for entry in entries:
        with errors_at(entry.where):
            a, b = checked_sides(entry, known)
            if a == b:
                skipped["of an arm against itself"] += 1
            elif entry.y is None and entry.winner is None:
                skipped["with no vote"] += 1
            else:
                votes[a, b, _share(entry, a, b)] += 1
    panel = checked_panel(known or {name for vote in votes for name in vote[:2]})
    places = {name: place for place, name in enumerate(panel)}
    Manifest(panel, tuple((places[a], places[b]) for a, b, _ in votes))  # refuses votes that do not connect the panel
    wins, shown = np.zeros((2, len(panel), len(panel)))
    for (a, b, share), count in votes.items():
        wins[places[a], places[b]] += count * share
        wins[places[b], places[a]] += count * (1 - share)
        shown[places[a], places[b]] += count
    return Votes(panel, wins, shown, (*notes, *(f"{counted(n, 'row')} {why} left out." for why, n in skipped.items())))


def _share(entry: Entry, a: str, b: str) -> float:
    """Return A's share of the vote. Only a Y may be a number, because a winner of 1 could mean either side."""
    if (won := outcome_of(entry.y)) is not None:
        return float(won)
    if entry.y == _TIE:
        return _TIE
    vote = entry.y if entry.winner is None else entry.winner
    word = folded(str(vote))
    meanings = {share for name, share in ((a, 1.0), (b, 0.0)) if folded(name) == word}
    meanings |= {_SHARES[word]} if word in _SHARES else set()
    if len(meanings) == 1:
        return meanings.pop()
    problem = "could be a side or an arm's name" if meanings else f"is not a, b, tie, {a!r} or {b!r}"
    raise Refused(
        f"the vote {validation.quoted(vote)} {problem}; fix it,"
        " or use --map y=COLUMN to name a column that is 1 when A wins"
    )
