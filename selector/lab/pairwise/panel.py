"""Define the panel (the arms to rank) and the pairs that may be judged. This module never sees an outcome."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from random import Random

import numpy as np
from numpy.typing import NDArray

from selector.base import validation
from selector.base.errors import Refused
from selector.base.wording import listed

MAX_PANEL = 1000  # the model keeps a covariance for every pair of arms

Pair = tuple[int, int]  # indices into the panel, A first


def checked_id(name: object) -> str:
    if name is None or (isinstance(name, str) and not name.strip()):
        raise Refused("an arm's id is missing or blank; fill it in")
    if not isinstance(name, str):
        raise Refused(f"the id {validation.quoted(name)} is not text; give each arm's name as a string")
    return validation.check_text("the id", str(name))


def checked_panel(names: Iterable[object]) -> tuple[str, ...]:
    """Validate the names and sort them, so that their original order has no effect."""
    if isinstance(names, str):
        raise Refused(f"the panel is the single string {validation.quoted(names)}; give a list of arms")
    places: dict[str, int] = {}
    for place, name in enumerate(names, 1):
        try:
            first = places.setdefault(checked_id(name), place)
        except Refused as error:
            raise Refused(f"entry {place} of the panel: {error}") from None
        if first != place:
            raise Refused(f"entry {place} of the panel repeats {validation.quoted(name)}, entry {first}; keep one")
    if not 2 <= len(places) <= MAX_PANEL:
        raise Refused(f"a ranking takes from two to {MAX_PANEL:,} arms, and there are {len(places):,}")
    return tuple(sorted(places))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Manifest:
    """The panel and the pairs that may be judged, as (A, B) in a fixed order. The pairs must connect all arms."""

    panel: tuple[str, ...]
    pairs: tuple[Pair, ...]

    def __post_init__(self) -> None:
        from scipy.cluster.hierarchy import DisjointSet

        groups = DisjointSet(range(len(self.panel)))
        for a, b in self.pairs:
            if groups.merge(a, b) and groups.n_subsets == 1:
                return
        rest, *others = sorted(groups.subsets(), key=lambda group: (-len(group), min(group)))
        apart = listed(repr(self.panel[arm]) for arm in sorted(others[0]))
        raise Refused(
            f"the pairs do not connect the panel: none leads from {apart} to {self.panel[min(rest)]!r};"
            " add a judgment between the groups, or rank them separately"
        )

    @classmethod
    def of_every_pair(cls, arms: Iterable[object], seed: int) -> "Manifest":
        """Include every pair. Judges have a position bias, so a coin flip decides which arm comes first."""
        panel, coin = checked_panel(arms), Random(f"sides {seed}")
        pairs = combinations(range(len(panel)), 2)
        return cls(panel, tuple((a, b) if coin.random() < 0.5 else (b, a) for a, b in pairs))

    @cached_property
    def sides(self) -> NDArray[np.intp]:
        """An array of two rows: the A of every pair, and the B of every pair."""
        return np.array(self.pairs, dtype=np.intp).T

    def names(self, pair: int) -> tuple[str, str]:
        a, b = self.pairs[pair]
        return self.panel[a], self.panel[b]

    def spanning_tree(self, seed: int) -> list[int]:
        """Return the N − 1 pairs that connect the arms, with which every run on this seed begins."""
        from scipy.cluster.hierarchy import DisjointSet

        groups = DisjointSet(range(len(self.panel)))
        order = Random(f"tree {seed}").sample(range(len(self.pairs)), len(self.pairs))
        return [pair for pair in order if groups.n_subsets > 1 and groups.merge(*self.pairs[pair])]
