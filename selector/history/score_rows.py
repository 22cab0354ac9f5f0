"""Reads a leaderboard, or results task by task, into a mean score and cost for each name on each benchmark."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from selector.base import validation
from selector.base.errors import Refused
from selector.base.model_names import EFFORTS, split_effort
from selector.base.wording import counted, listed
from selector.config.published import MAX_SCORES, Score, check_benchmark
from selector.history.arm_names import folded
from selector.history.progress import Progress
from selector.history.rows import COLUMNS, WORD_GRADES, is_outage
from selector.history.score_scale import ScaleClues
from selector.tables.headers import plain_word
from selector.tables.layouts import MissingColumn
from selector.tables.reader import Row, Table, open_table
from selector.tables.spreadsheets import unguarded
from selector.tables.text_files import TextFile, shown

_RATES = ("accuracy", "resolved_rate", "resolve_rate", "resolution_rate", "pass_rate", "success_rate", "pass@1")
_COUNTS = ("resolved", "solved", "successes", "passed", "success", "correct")  # or else rates, or true and false
_SCORES = ("trajectory_grade", "grade", "reward", "score", "mean_score", "pct", "percent", "percentage", *_RATES)
_COSTS_PER_TASK = ("cost_per_task", "instance_cost", "mean_cost", "avg_cost", "average_cost", "mean_cost_usd")
_AS_PERCENT = ("{}%", "%{}", "{}_pct", "pct_{}", "{}_percent", "percent_{}")

SCORE_COLUMNS = {
    "arm": ("arm", "arm_id"),
    "harness": ("harness", "agent", "scaffold"),
    "model": ("model", "model_name", "llm"),
    "effort": ("effort", "reasoning_effort"),
    "grade": (*_SCORES, *(form.format(name) for name in (*_SCORES, *_COUNTS) for form in _AS_PERCENT), *_COUNTS),
    "total": ("trials", "attempts", "graded", "total", "tasks"),
    "cost": (*_COSTS_PER_TASK, *COLUMNS["cost"]),
    "task": COLUMNS["task"],
    "benchmark": ("benchmark",),
    "failure": COLUMNS["failure"],
    "outcome": COLUMNS["outcome"],
}
_ROWS_BETWEEN_REPORTS = 1000


@dataclass(frozen=True)
class ScoreOptions:
    """The table to fill in, which column holds each field, and the best possible score if the user gave it."""

    name: str
    columns: Mapping[str, str] = field(default_factory=dict)
    scale: float | None = None

    def __post_init__(self) -> None:
        check_benchmark(self.name)
        for name in self.columns.keys() - {*SCORE_COLUMNS, "score"}:
            hint = validation.suggest(name, SCORE_COLUMNS)
            raise Refused(f"with --published, --map has no field {validation.quoted(name)}{hint}")
        if {"grade", "score"} <= self.columns.keys():
            raise Refused("--map takes grade and score for one field; give only one of them")

    @property
    def mapped(self) -> dict[str, tuple[str]]:
        return {"grade" if name == "score" else name: (column,) for name, column in self.columns.items()}


class FileScores(NamedTuple):
    """What a file says. The benchmark is "" in a file that names none."""

    scores: dict[tuple[str, str], Score]  # by name and benchmark
    rows: int
    left_out: int
    columns: dict[str, str]  # those that were used, by field
    assumptions: list[str]
    warnings: list[str]


@dataclass(slots=True)
class _Sums:
    """The rows of one name on one task. The scale is known only at the end of the file, so each reading is kept."""

    rows: int = 0
    shares: float = 0.0  # cells that say their own scale, such as 74% and "pass"
    numbers: float = 0.0
    over_totals: float = 0.0
    costed: int = 0
    dollars: float = 0.0


def read_results(file: TextFile, options: ScoreOptions, names: Mapping[str, str], progress: Progress) -> FileScores:
    """Read the whole file. `names` gives some of its names another, or "" to leave their rows out."""
    wanted = SCORE_COLUMNS | options.mapped
    if "model" in options.columns and "arm" not in options.columns:
        del wanted["arm"]  # or it would win over the column that the user chose
    try:
        with open_table(file, wanted, required=dict.fromkeys(("grade", *options.mapped))) as table:
            _check_names(file, table)
            tally = _Tally(file, table, options, names)
            for row in table:
                tally.add(row)
                if not tally.rows % _ROWS_BETWEEN_REPORTS:
                    progress("Reading", table.progress)
    except MissingColumn as error:
        if "grade" in error.found or "grade" in options.mapped:
            raise
        raise file.refuse(
            f"{error.where}there is no column of scores, such as 'score', 'accuracy', 'pct' or 'reward'"
            f" {_found(error.header)}; point to it with --map grade=COLUMN"
        ) from None
    return tally.results()


def _check_names(file: TextFile, table: Table) -> None:
    if {"arm", "model", "harness"}.isdisjoint(table.columns):
        raise file.refuse(
            f"there is no column named 'model' or 'arm' {_found(table.header)}; point to it with --map model=COLUMN"
        )


def _found(header: Sequence[str]) -> str:
    return f"(found {shown(', '.join(header), 200)})"


class _Tally:
    def __init__(self, file: TextFile, table: Table, options: ScoreOptions, names: Mapping[str, str]) -> None:
        self._file, self._options, self._names = file, options, names
        self._columns = dict(table.names)
        may_count = "total" in options.columns or plain_word(self._columns["grade"]) in _COUNTS
        if not may_count or options.scale is not None:
            self._columns.pop("total", None)
        self._clues = ScaleClues(self._columns["grade"], options.scale, self._columns.get("total"))
        self._sums: dict[tuple[str, str], dict[str, _Sums]] = defaultdict(lambda: defaultdict(_Sums))
        self._seen: set[str] = set()
        self.rows = self._left_out = 0

    def add(self, row: Row) -> None:
        self.rows += 1
        text = row.text("grade")
        if text is None or WORD_GRADES.get(text.lower(), 0) is None or _is_void(row) or not (name := self._name(row)):
            self._left_out += 1
            return
        sums = self._sums[name, self._benchmark(row)][row.text("task") or ""]
        sums.rows += 1
        if (share := _share(row, text)) is not None:
            sums.shares += share
        else:
            number, total = row.number("grade") or 0.0, row.number("total") if "total" in self._columns else None
            self._clues.add(row, number, total)
            sums.numbers += number
            sums.over_totals += number / total if total else 0.0
        if (cost := row.number("cost")) is not None:
            if not 0 <= cost <= validation.MAX_COST:
                raise row.refuse(f"the cost {cost:g} is out of range; give dollars per task, or leave it empty")
            sums.costed += 1
            sums.dollars += cost

    def _benchmark(self, row: Row) -> str:
        if (text := row.text("benchmark")) is None and "benchmark" in self._columns:
            raise row.refuse("it has a score but names no benchmark; complete the row or delete it")
        return folded(text or "").rstrip(".")

    def _name(self, row: Row) -> str:
        name = _name_in(row)
        if name not in self._seen:
            if not name:
                raise row.refuse("it has a score but names no arm or model; complete the row or delete it")
            if len(self._seen) >= MAX_SCORES:
                raise row.refuse(f"the file names over {MAX_SCORES:,} arms or models; is that the right column?")
            try:
                self._seen.add(validation.check_text("the name", name))
            except Refused as error:
                raise row.refuse(str(error)) from None
        return self._names.get(name, name)

    def results(self) -> FileScores:
        if not self._sums:
            what = "no row with a score" if self.rows else "no rows under its header"
            raise self._file.refuse(f"it has {what}; is it the right file?")
        scale = self._clues.scale(self._file, must_count="total" in self._options.columns)
        if scale.best is not None:
            self._columns.pop("total", None)
        assumptions = [*scale.assumptions, *self._settle_costs(), *self._averaged(), *self._uneven_tasks()]
        with_costs = "cost" in self._columns
        scores = {key: _mean(list(tasks.values()), scale.best, with_costs) for key, tasks in self._sums.items()}
        warnings = list(scale.warnings)
        if unused := [repr(name) for name in self._names if name not in self._seen]:
            warnings.append(f"--names has {listed(unused)}, which no row with a score is called")
        return FileScores(scores, self.rows, self._left_out, self._columns, assumptions, warnings)

    def _settle_costs(self) -> list[str]:
        """Drop a column of total costs from a leaderboard, where it covers a whole run and not one task."""
        if not (column := self._columns.get("cost")) or "task" in self._columns or self._repeated():
            return []
        if plain_word(column).startswith("total") and "cost" not in self._options.columns:
            del self._columns["cost"]
            return [f"left out {column!r} as the cost of a whole run; if it is per task, give --map cost=COLUMN"]
        return [f"read {column!r} as dollars per task"]

    def _repeated(self) -> list[str]:
        several = (name for (name, _), tasks in self._sums.items() if any(each.rows > 1 for each in tasks.values()))
        return list(dict.fromkeys(several))

    def _averaged(self) -> list[str]:
        if not (names := self._repeated()):
            return []
        if "task" in self._columns:
            return ["averaged the attempts at each task first, so that every task counts the same"]
        return [f"averaged the rows of each name that has several: {listed(map(repr, names), most=3)}"]

    def _uneven_tasks(self) -> list[str]:
        tasks = Counter(benchmark for benchmark, _ in {(b, task) for (_, b), own in self._sums.items() for task in own})
        shares = [(len(own) / tasks[benchmark], name) for (name, benchmark), own in self._sums.items()]
        if not (short := [(share, name) for share, name in shares if share < 1]):
            return []
        (share, name), count = min(short), len({name for _, name in short})
        return [
            f"took each mean over the name's own tasks, though {counted(count, 'name')} ran only some ({name!r} ran"
            f" {int(share * 100)}%); to allow for each task's ease, give"
            f" --map benchmark={shlex.quote(self._columns['task'])}"
        ]


def _is_void(row: Row) -> bool:
    return is_outage(row) or (row.text("outcome") or "").lower() == "unknown"


def _name_in(row: Row) -> str:
    arm, harness, model = (unguarded(row.text(field) or "") for field in ("arm", "harness", "model"))
    name, effort = arm or ":".join(filter(None, (harness, model))), (row.text("effort") or "").lower()
    return f"{name}@{effort}" if name and effort in EFFORTS and not split_effort(name)[1] else name


def _share(row: Row, text: str) -> float | None:
    """Return the score of a cell that needs no scale, which is a word or a percentage, or else None."""
    if not text.endswith(("%", "\N{FULLWIDTH PERCENT SIGN}")):
        return WORD_GRADES.get(text.lower())
    if not 0 <= (share := row.number("grade") or 0.0) <= 1:
        raise row.refuse(f"the score {shown(text)} is outside 0% to 100%; correct it")
    return share


def _mean(tasks: list[_Sums], best: float | None, with_costs: bool) -> Score:
    score = fmean((task.shares + (task.numbers / best if best else task.over_totals)) / task.rows for task in tasks)
    costs = [task.dollars / task.costed for task in tasks if task.costed and with_costs]
    return Score(score, fmean(costs) if costs else None)
