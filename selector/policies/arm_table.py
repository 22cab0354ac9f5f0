"""A table of figures for each arm, which recomputes only the arms whose evidence has changed."""

from collections.abc import Callable

import numpy as np

from selector.model.arms import Arm
from selector.model.evidence import Evidence
from selector.model.state import State
from selector.policies.base import Floats

Row = tuple[float, ...]


class ArmTable:
    """`row_of` takes an arm and the state's `idle_fade`. The table is valid while the state has the same arms."""

    def __init__(self, arms: int, columns: int, row_of: Callable[[Arm, float], Row]) -> None:
        self.matrix: Floats = np.zeros((arms, columns), order="F")
        self.columns: tuple[Floats, ...] = tuple(self.matrix.T)
        self._row_of, self._fade = row_of, 1.0
        self._seen: list[Evidence | None] = [None] * arms
        self._rows: list[Row] = [(0.0,) * columns] * arms

    def refresh(self, state: State, fade: float = 1.0) -> dict[int, Row]:
        """Recompute the rows that have changed, and return their previous values by row number."""
        if fade != self._fade:
            self._fade, self._seen = fade, [None] * len(self._seen)
        seen, changed = self._seen, {}
        for number, arm in enumerate(state.arms.values()):
            if arm.evidence is not seen[number]:
                seen[number], changed[number] = arm.evidence, self._rows[number]
                self.matrix[number] = self._rows[number] = self._row_of(arm, fade)
        return changed
