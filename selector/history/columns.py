"""The fields of a table of sessions, the usual names of their columns, and the options that choose others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from selector.base import validation
from selector.base.errors import Refused
from selector.tables.headers import TOTAL_LABEL, ExactName, plain_word
from selector.tables.reader import Table
from selector.tables.spreadsheets import unguarded

# A row with no id is known by its name, time and task, so another name for those columns would import old rows twice.
COLUMNS = {
    "id": ("id", "session_id", "session"),
    "time": ("time", "timestamp", "started_at", "started", "datetime", "date", "created_at"),
    "arm": ("arm", "arm_id", "action", "item_id"),
    "harness": ("harness", "agent"),
    "model": ("model",),
    "grade": ("trajectory_grade", "grade", "reward", "score", "click"),
    "cost": ("cost", "cost_usd", "total_cost_usd"),
    "duration": ("duration", "duration_seconds", "metrics.duration", "duration_s", "duration_ms", "duration_minutes"),
    "tokens": ("tokens", "metrics.tokens", "token_count", "total_tokens"),
    "task": ("task", "task_id", "instance_id"),
    "rung": ("rung",),
    "outcome": ("outcome",),
    "failure": ("failure_reason", "standing"),
    "probability": ("probability", "propensity", "propensity_score", "pscore"),
    "probabilities": ("probabilities",),
}
WORD_GRADES: dict[str, float | None] = {
    **dict.fromkeys(("productive", "true", "pass", "passed", "yes", "success", "resolved", "correct"), 1.0),
    **dict.fromkeys(("noop", "failed", "violated_policy", "false", "fail", "no", "failure", "unresolved"), 0.0),
    "incorrect": 0.0,
    "unknown": None,
}
LETTER_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}  # Inspect's: correct, partial, incorrect and no answer
CONTEXT, METRICS, SIGNALS = "context.", "metrics.", "signals."
DAY_FIELD = "date"  # the column that goes with one named Time, which may hold only the time of day
_DEFAULT_CONTEXT = ("category",)
_EXPORT_COLUMNS = frozenset(("id", "time", "arm", "standing", "grade", "source"))

Names = dict[str, Sequence[str]]  # the accepted column names of each field


@dataclass(frozen=True)
class RowOptions:
    """How to read a file: which column holds each field, which columns are context, and the maximum grade.

    In `columns`, "" reads a field from no column, and "=VALUE" gives it that value in every row.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    context_keys: Sequence[str] = ()
    scale: float = 1.0
    probabilities: bool = False  # an import has no use for them

    def __post_init__(self) -> None:
        known = [*COLUMNS, *self.keys]
        for name in self.columns.keys() - known:
            if name.startswith(METRICS):
                validation.check_metric(name.removeprefix(METRICS), 0.0)
            elif name.startswith(CONTEXT):
                validation.check_text("a context key", name.removeprefix(CONTEXT))
            else:
                raise Refused(
                    f"--map takes FIELD=COLUMN, and {validation.quoted(name)} is no field"
                    f"{validation.suggest(name, known)} A key of the context is context.KEY, and a metric metrics.NAME."
                )
        if self.columns.get("grade") == "":
            raise Refused("a session needs a grade; name its column, as in --map grade=Score")
        if not 0 < self.scale <= 1e9:
            raise Refused(f"the scale {self.scale:g} is out of range; give the best possible grade, such as 10 or 100")
        validation.check_context_size(dict.fromkeys(self.keys))

    @property
    def keys(self) -> Sequence[str]:
        return self.context_keys or _DEFAULT_CONTEXT

    @property
    def is_for_lab(self) -> bool:
        """The lab refuses a bad cell that an import would leave out, and reads only the context keys it is given."""
        return self.probabilities

    @property
    def mapped(self) -> dict[str, str]:
        """The columns that the user chose, with each key of the context as context.KEY."""
        return {
            name if name in COLUMNS or name not in self.keys else CONTEXT + name: column
            for name, column in self.columns.items()
        }

    @property
    def required(self) -> list[str]:
        return ["grade", *self.mapped, *(CONTEXT + key for key in self.context_keys)]


def chosen_columns(options: RowOptions) -> Names:
    """Return the columns to look for, before anything is known of the file."""
    wanted: Names = {**COLUMNS, **{CONTEXT + key: (key, CONTEXT + key) for key in options.keys}}
    mapped = options.mapped
    if mapped.get("task"):  # --map task=id means that it holds no session ids
        wanted["id"] = [name for name in wanted["id"] if plain_word(name) != plain_word(mapped["task"])]
    if plain_word(mapped.get("duration", "")) == "time":  # and --map duration=time that it holds no dates
        wanted["time"] = wanted["time"][1:]
    if mapped.get("model"):  # or a column of arms would win over the user's choice
        wanted["arm"] = ()
    return wanted | {name: (column,) for name, column in mapped.items()}


def is_own_export(table: Table) -> bool:
    return _EXPORT_COLUMNS.issubset(table.header)


def columns_of_file(table: Table, options: RowOptions) -> Names:
    """Return the chosen columns, and the others that the table's header shows to be worth reading."""
    wanted = chosen_columns(options)
    if "time" not in options.columns and plain_word(table.names.get("time", "")) == "time":
        wanted[DAY_FIELD] = COLUMNS["time"][1:]
    if options.is_for_lab:
        return wanted
    header = table.all_columns() if is_own_export(table) else table.header
    prefixes = (METRICS, SIGNALS) if options.context_keys else (CONTEXT, METRICS, SIGNALS)
    if is_own_export(table):  # its keys and metrics may differ only in case, so none is matched loosely
        wanted |= {name: () for name in ("duration", "tokens", CONTEXT + "category") if name not in options.required}
        wanted["cost_estimated"] = ("cost_estimated",)
    for column in header:
        name = unguarded(column.strip())
        own_field = name.removeprefix(METRICS) if name in (METRICS + "duration", METRICS + "tokens") else name
        is_read = bool(wanted.get(name) or wanted.get(own_field))
        if name.startswith(prefixes) and name not in prefixes and not is_read:
            wanted[name] = (ExactName(column),)
    first = next(iter(header), "")
    has_label = not table.is_keyed and plain_word(first) and list(map(plain_word, header)).count(plain_word(first)) == 1
    return wanted | {TOTAL_LABEL: (first,) if has_label else ()}
