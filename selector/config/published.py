"""The [published.NAME] tables of selector.toml, which hold scores from benchmarks that were run elsewhere."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from selector.base import validation
from selector.base.errors import Refused
from selector.config.fields import BadSetting, as_table, at, check_keys

MAX_TABLES = 200
MAX_SCORES = 20_000  # in all the tables together

_FORMAT_HINT = "write a score from 0 to 1, such as 0.77, or { score = 0.77, cost = 1.20 }"


class Score(Struct, frozen=True, omit_defaults=True):
    """A published result, from 0 to 1. `cost` is in dollars per task."""

    score: float
    cost: float | None = None


def read_published(written: object) -> dict[str, dict[str, Score]]:
    """Return the scores by benchmark, and then by name as it was written."""
    tables = as_table(("published",), written)
    _check_size(tables)
    return {benchmark: _read_table(benchmark, table) for benchmark, table in tables.items()}


def check_benchmark(name: str) -> str:
    if validation.check_text("the benchmark's name", name) != name.strip():
        raise Refused(f"the benchmark's name {validation.quoted(name)} starts or ends with a space; remove it")
    return name


def as_written(score: Score) -> float | dict[str, float | None]:
    """Return the score in its shortest form for selector.toml."""
    return score.score if score.cost is None else {"score": score.score, "cost": score.cost}


def _check_size(tables: Mapping[str, object]) -> None:
    scores = sum(len(table) for table in tables.values() if isinstance(table, Mapping))
    for count, limit, noun in ((len(tables), MAX_TABLES, "benchmarks"), (scores, MAX_SCORES, "scores")):
        if count > limit:
            problem = f"there are {count:,} {noun}, and the limit is {limit:,}; keep those that bear on your arms"
            raise BadSetting(("published",), problem)


def _read_table(benchmark: str, written: object) -> dict[str, Score]:
    path = ("published", benchmark)
    with at(*path):
        check_benchmark(benchmark)
        if not isinstance(written, Mapping) or _is_one_score(benchmark, written):
            raise Refused(
                "scores go in a table that is named for their benchmark; put them under a header such as"
                ' [published.swe-bench], as in "gpt-5.4" = 0.77'
            )
    return {name: _read_score(benchmark, name, entry) for name, entry in as_table(path, written).items()}


def _is_one_score(key: str, table: Mapping[Any, object]) -> bool:
    """Whether this is `model = { score = 0.7 }`, or an unquoted `gpt-5.4 = 0.7`, directly under [published]."""
    if "score" in table:
        return True
    is_split_at_a_dot = bool(re.search(r"-[a-z]?\d$", key)) and all(re.match(r"\d(-|$)", str(name)) for name in table)
    return bool(table) and is_split_at_a_dot and not any(map(_holds_names, table.values()))


def _holds_names(entry: object) -> bool:
    """Whether this is a table whose keys are not those of a score, nor a misspelling of them."""
    return isinstance(entry, Mapping) and not any(re.fullmatch(r"(?i)sco\w*|costs?", str(key)) for key in entry)


def _read_score(benchmark: str, name: str, entry: object) -> Score:
    path = ("published", benchmark, name)
    with at(*path):
        validation.check_text("the name of the arm or model", name)
        if not isinstance(entry, Mapping):
            return Score(_score(entry))
        if _holds_names(entry) and (entry or name.isdigit()):
            raise Refused(_unquoted_dot(benchmark, name, entry))
        check_keys(path, entry, Score)
        if "score" not in entry:
            raise Refused(f"has no score; {_FORMAT_HINT}")
        return Score(_score(entry["score"]), _cost(entry.get("cost")))


def _unquoted_dot(benchmark: str, name: str, entry: Mapping[Any, object]) -> str:
    """Say where the quotes go. TOML splits a bare key at each dot, in a header as in a line."""
    first = str(next(iter(entry), ""))
    if first[:1].isdigit() and not name.isdigit():
        return f'a name with a dot goes in quotes, as in "{name}.{first[:40]}" = 0.77'
    header = f'a benchmark\'s name with a dot goes in quotes, as in [published."{benchmark}.{name}"]'
    return header if name[:1].isdigit() else f"is not a score; {_FORMAT_HINT}. If this is a header, {header}"


def _score(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Refused(f"{validation.quoted(value)} is not a number; {_FORMAT_HINT}, without quotes")
    if 1 < value <= 100:
        raise Refused(f"the score {value:g} is outside 0 to 1; if it is a percentage, write {value / 100:g}")
    if not 0 <= value <= 1:
        raise Refused(f"the score {validation.quoted(value)} is outside 0 to 1; write the share of tasks solved")
    return float(value)


def _cost(value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= validation.MAX_COST:
        raise Refused(
            f"the cost {validation.quoted(value)} is not a number from 0 to {validation.MAX_COST:,.0f}; write the"
            " dollars per task, such as 1.20, or leave it out"
        )
    return float(value)
