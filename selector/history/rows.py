"""Parses table rows into past sessions, from gptme-sessions records, our own export, or arbitrary columns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec import Struct

from selector.base import validation
from selector.base.errors import Refused
from selector.base.names import Context
from selector.base.times import DAY, iso
from selector.model.retries import Retry
from selector.tables.headers import plain_word
from selector.tables.reader import Row, Table, open_table
from selector.tables.spreadsheets import unguarded
from selector.tables.text_files import TextFile, shown

COLUMNS = {
    "id": ("id", "session_id", "session"),
    "time": ("time", "timestamp", "started_at", "started", "datetime", "date", "created_at"),
    "arm": ("arm", "arm_id", "action", "item_id"),
    "harness": ("harness", "agent"),
    "model": ("model",),
    "grade": ("trajectory_grade", "grade", "reward", "score", "click"),
    "cost": ("cost", "cost_usd", "total_cost_usd"),
    "duration": ("duration", "duration_seconds", "metrics.duration"),
    "tokens": ("tokens", "metrics.tokens"),
    "task": ("task", "task_id", "instance_id"),
    "rung": ("rung",),
    "outcome": ("outcome",),
    "failure": ("failure_reason", "standing"),
    "probability": ("probability", "propensity", "propensity_score", "pscore"),
    "probabilities": ("probabilities",),
}
_DEFAULT_CONTEXT = ("category",)
_OUTAGES = set(map(plain_word, ("rate_limit", "quota", "auth", "pre_response_api_failure", "crash", "not_run")))
WORD_GRADES: dict[str, float | None] = {
    **dict.fromkeys(("productive", "true", "pass", "passed", "yes", "success", "resolved"), 1.0),
    **dict.fromkeys(("noop", "failed", "violated_policy", "false", "fail", "no", "failure", "unresolved"), 0.0),
    "unknown": None,
}


@dataclass(frozen=True)
class RowOptions:
    """How to read a file: which column holds each field, which columns are context, and the maximum grade."""

    columns: Mapping[str, str] = field(default_factory=dict)
    context_keys: Sequence[str] = ()
    scale: float = 1.0
    probabilities: bool = False  # an import has no use for them

    def __post_init__(self) -> None:
        known = [*COLUMNS, *self.keys]
        for name in self.columns.keys() - known:
            raise Refused(
                f"--map takes FIELD=COLUMN, and {validation.quoted(name)} is no field{validation.suggest(name, known)}"
            )
        if not 0 < self.scale <= 1e9:
            raise Refused(f"the scale {self.scale:g} is out of range; give the best possible grade, such as 10 or 100")
        validation.check_context_size(dict.fromkeys(self.keys))

    @property
    def keys(self) -> Sequence[str]:
        return self.context_keys or _DEFAULT_CONTEXT


class SessionLine(Struct, array_like=True, gc=False):
    """One parsed row. `name` is the arm as the file spells it. `grade` is None for an outage or if ungraded."""

    line: int
    id: str | None
    name: str
    time: float | None
    task: str | None
    outage: bool
    grade: float | None = None
    context: Context = {}
    cost: float | None = None
    metrics: dict[str, float] = {}
    probability: float | None = None
    probabilities: dict[str, float] | None = None
    retry: Retry | None = None
    is_retry: bool = False  # by its own account, which the lab goes by


@contextmanager
def open_sessions(file: TextFile, options: RowOptions, now: float) -> Iterator[tuple[Table, Iterator[SessionLine]]]:
    wanted = {**COLUMNS, **{f"context {key}": (key, f"context.{key}") for key in options.keys}}
    fields = {
        name: name if name in COLUMNS else f"context {name}" for name in (*options.columns, *options.context_keys)
    }
    wanted |= {fields[name]: (column,) for name, column in options.columns.items()}
    if "task" in options.columns and "id" not in options.columns:  # --map task=id means that it holds no session ids
        wanted["id"] = tuple(name for name in wanted["id"] if plain_word(name) != plain_word(options.columns["task"]))
    try:
        with open_table(file, wanted, required=("grade", *fields.values())) as table:
            if "arm" not in table.columns and not {"harness", "model"} <= set(table.columns):
                raise file.refuse("there is no column named 'arm', nor 'harness' and 'model'; add or rename the column")
            yield table, (_session(row, options, now) for row in table)
    except Refused as error:
        if "; add or rename the " in str(error):
            raise Refused(f"{error}, or point to it with --map, as in --map grade=COLUMN") from None
        raise


def is_outage(row: Row) -> bool:
    return plain_word(row.text("failure") or "") in _OUTAGES


def _session(row: Row, options: RowOptions, now: float) -> SessionLine:
    outage = is_outage(row)
    session = SessionLine(row.line, _text(row, "id"), _name(row), row.time("time"), row.text("task"), outage)
    if not outage and (row.text("outcome") or "").lower() != "unknown":
        session.grade = _grade(row, options.scale)
    if session.grade is not None:
        session.cost = row.number("cost")
        session.context = {key: text for key in sorted(options.keys) if (text := _text(row, f"context {key}"))}
        session.metrics = {name: value for name in ("duration", "tokens") if (value := row.number(name)) is not None}
        if options.probabilities:
            session.probability, session.probabilities = row.number("probability"), row.numbers("probabilities")
            session.is_retry = bool(session.task) and (row.number("rung") or 0) > 1
    try:
        _check(session, now)
    except Refused as error:
        raise row.refuse(str(error)) from None
    return session


def _check(session: SessionLine, now: float) -> None:
    if session.id:
        validation.check_text("the session id", session.id)
    if session.time is not None and not 0 <= session.time <= now + DAY:
        when = "before 1970" if session.time < 0 else f"in the future ({iso(min(session.time, 2e11))})"
        raise Refused(f"its time is {when}; correct it, or check the order of day and month")
    if session.grade is not None:
        if not session.name:
            raise Refused("it has a grade but names no arm; complete the row or delete it")
        validation.check_text("the arm's name", session.name)
        validation.check_cost(session.cost)
        if session.probability is not None:
            validation.check_probability(session.probability)
        for probability in filter(None, (session.probabilities or {}).values()):
            validation.check_probability(probability)
        validation.check_metrics(session.metrics)
        for key, value in session.context.items():
            validation.check_text(f"its {key}", value)


def _text(row: Row, name: str) -> str | None:
    text = row.text(name)
    return text and unguarded(text)


def _name(row: Row) -> str:
    if arm := _text(row, "arm"):
        return arm
    harness, model = _text(row, "harness"), _text(row, "model")
    return f"{harness or ''}:{model or ''}" if harness or model else ""


def _grade(row: Row, scale: float) -> float | None:
    text = row.text("grade")
    if text is None:
        return None
    if text.lower() in WORD_GRADES:
        return WORD_GRADES[text.lower()]
    top = 1.0 if text.endswith("%") else scale  # the reader has already divided a percentage
    grade = row.number("grade") or 0.0
    if not 0 <= grade <= top:
        raise row.refuse(
            f"the grade {shown(text)} is outside 0 to {top:g}; correct it, or give the best possible grade, as in"
            f" --scale {10 if grade <= 10 else 100}"
        )
    return grade / top
