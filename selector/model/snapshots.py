"""The format in which tools exchange posteriors without their history. The prior is Beta(1, 1)."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=10**12)]
Parameter = Annotated[float, Meta(ge=-1e12, le=1e12)]
Moment = Annotated[float, Meta(ge=0, le=2e11)]


class Cell(Struct):
    alpha: Parameter
    beta: Parameter
    grades: Count
    wins: Count  # grades above 0.5
    last: Moment | None


class ArmSnapshot(Struct):
    whole: Cell
    contexts: dict[str, Cell] = {}

    @property
    def cells(self) -> list[Cell]:
        return [self.whole, *self.contexts.values()]


class Snapshot(Struct):
    arms: dict[str, ArmSnapshot]
    sessions: Count
    context_keys: list[str] = []  # in the order in which the other tool lists their values
    created: Moment | None = None
    updated: Moment | None = None
