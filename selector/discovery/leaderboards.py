"""The per-model scores that ship with selector, in leaderboards.toml. They apply only once copied to selector.toml."""

import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from selector.config.published import Score
from selector.model.published import match_table


class Leaderboard(NamedTuple):
    """One benchmark's score for each model. `heading` is for a column, and `date` is that of the newest result."""

    heading: str
    title: str
    date: str
    source: str
    scores: dict[str, float]

    @property
    def credit(self) -> str:
        return f"{self.title}, as of {self.date}: each model's share of tasks solved, net of harness. {self.source}"

    def entry_for(self, arm: str) -> str | None:
        """Return the name under which the arm's model is listed, by the rules that [published] tables follow."""
        table = {name: Score(score) for name, score in self.scores.items()}
        match = match_table(table, [arm], {}).get(arm)
        return match.names[0] if match else None


@cache
def leaderboards() -> dict[str, Leaderboard]:
    tables = tomllib.loads(files(__package__).joinpath("leaderboards.toml").read_text(encoding="utf-8"))
    return {name: Leaderboard(**table) for name, table in tables.items()}


def scores_of(arm: str) -> dict[str, float]:
    """Return the score of the arm's model on each benchmark that has one."""
    return {name: board.scores[entry] for name, board in leaderboards().items() if (entry := board.entry_for(arm))}


def published_for(arms: Iterable[str]) -> dict[str, dict[str, float]]:
    """Return the [published] tables for these arms, with no other model's entry and no empty table."""
    tables: dict[str, dict[str, float]] = {}
    for arm in arms:
        for name, board in leaderboards().items():
            if entry := board.entry_for(arm):
                tables.setdefault(name, {})[entry] = board.scores[entry]
    return tables
