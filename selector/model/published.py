"""Finds each arm's score in the tables of published scores, whose names are spelled in many ways."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from selector.base.name_keys import ModelKey, NameKey, name_key, release_of
from selector.base.names import split_arm
from selector.config.published import Score
from selector.config.settings import Settings

Closeness = Literal["arm", "model", "sibling"]


class Match(NamedTuple):
    """An arm's score in one table: the mean of the closest entries.

    They name the "arm" itself, its "model", or a "sibling": the same model under another harness or effort.
    """

    score: float
    cost: float | None
    names: tuple[str, ...]  # the entries it came from, as written
    closeness: Closeness


def matched_scores(settings: Settings, arms: Iterable[str]) -> dict[str, dict[str, Match]]:
    """Return the matches by benchmark, and then by arm. An arm with no score in a table is absent from it."""
    arms = list(arms)
    return {name: match_table(table, arms, settings.aliases) for name, table in settings.published.items()}


def match_table(table: Mapping[str, Score], arms: Iterable[str], aliases: Mapping[str, str]) -> dict[str, Match]:
    """Return the match of each arm that has one in this table."""
    index, other_names = _Index(table), dict[str, list[str]]()
    for alias, arm in aliases.items():
        other_names.setdefault(arm, []).append(alias)
    return {arm: match for arm in arms if (match := index.match([arm, *other_names.get(arm, ())]))}


class _Index:
    """One table's entries by their keys, so that an arm takes a few look-ups however long the table is."""

    def __init__(self, table: Mapping[str, Score]) -> None:
        self._table = table
        self._by_key: dict[NameKey, list[str]] = {}
        self._by_model: dict[ModelKey, list[str]] = {}
        self._siblings: dict[ModelKey, Match] = {}
        for name in table:
            key = name_key(name)
            self._by_key.setdefault(key, []).append(name)
            self._by_model.setdefault(key.model, []).append(name)

    def match(self, spellings: Sequence[str]) -> Match | None:
        """Return the match of the arm with these names: its own, and then its aliases."""
        if spellings[0] in self._table:
            return self._mean(spellings[:1], "arm")
        for spelling, key, closeness in _keys_by_closeness(spellings):
            if names := self._by_key.get(key):
                same_release = [name for name in names if release_of(name) == release_of(spelling)]
                return self._mean(same_release or names, closeness)
        for model in (name_key(spelling).model for spelling in spellings):
            if model in self._by_model:
                if model not in self._siblings:
                    self._siblings[model] = self._mean(self._by_model[model], "sibling")
                return self._siblings[model]
        return None

    def _mean(self, names: Sequence[str], closeness: Closeness) -> Match:
        scores = [self._table[name] for name in names]
        costs = [each.cost for each in scores if each.cost is not None]
        return Match(fmean([each.score for each in scores]), fmean(costs) if costs else None, tuple(names), closeness)


def _keys_by_closeness(spellings: Sequence[str]) -> Iterator[tuple[str, NameKey, Closeness]]:
    for spelling in spellings:
        yield spelling, name_key(spelling), "arm"
    for spelling in spellings:
        harness, model, effort = name_key(spelling)
        for key in (NameKey(None, model, effort), NameKey(harness, model, None), NameKey(None, model, None)):
            yield spelling, key, "model"
        if ":" in (written := split_arm(spelling)[1] or ""):  # alone, such a model reads as a harness and a model
            yield spelling, name_key(written), "model"
            yield spelling, name_key(written)._replace(effort=None), "model"
