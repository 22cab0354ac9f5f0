"""Parses table rows into past sessions, from gptme-sessions records, our own export, or arbitrary columns."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from selector.base import validation
from selector.base.errors import Refused
from selector.base.names import Context
from selector.base.wording import counted, listed
from selector.history import column_advice, labels
from selector.history.columns import COLUMNS as COLUMNS
from selector.history.columns import (
    CONTEXT,
    DAY_FIELD,
    LETTER_GRADES,
    METRICS,
    SIGNALS,
    chosen_columns,
    columns_of_file,
    is_own_export,
)
from selector.history.columns import WORD_GRADES as WORD_GRADES
from selector.history.columns import RowOptions as RowOptions
from selector.history.row_cells import OptionalCells
from selector.model.retries import Retry
from selector.tables.headers import TOTAL_LABEL
from selector.tables.reader import Row, Table, open_table
from selector.tables.spreadsheets import unguarded
from selector.tables.text_files import TextFile, shown

_PROMPTFOO_REASONS = {"0": None, "1": None, "2": "outage"}  # no failure, a failed assertion, and an error
_MAX_REASONS = 100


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
    rung: int | None = None  # in our own export
    total: str | None = None  # its label, if the row sums up others
    known_as: tuple[str, float | None] | None = None  # the name and time that identify it, if not those above
    is_logged: bool = False  # in our own export: it came from a harness's log, and has no grade
    estimated: bool = False  # the cost of such a row


@contextmanager
def open_sessions(
    file: TextFile, options: RowOptions, now: float
) -> Iterator[tuple["SessionTable", Iterator[SessionLine]]]:
    try:
        with open_table(file, chosen_columns(options), options.required) as table:
            if not {"arm", "model"} & set(table.columns):
                raise column_advice.missing_arm(file, table)
            is_json = table.is_keyed
            wanted = columns_of_file(table, options)
    except Refused as error:
        if "; add or rename the " not in str(error):
            raise
        fallback = Refused(f"{error}, or point to it with --map FIELD=COLUMN") if not options.columns else error
        raise column_advice.missing_column(file, options) or fallback from None
    with open_table(file, wanted, options.required) as table:
        sessions = SessionTable(file, table, options, now, [field for field in wanted if wanted[field]], is_json)
        yield sessions, map(sessions.session, table)


def is_outage(row: Row) -> bool:
    return any(labels.means_outage(text) for field in ("failure", "outcome") if (text := row.text(field)))


def _is_estimated(row: Row) -> bool:
    return (row.text("cost_estimated") or "").lower() == "true"


class SessionTable:
    """Turns a table's rows into sessions, and keeps what there is to say of how it read them."""

    def __init__(
        self, file: TextFile, table: Table, options: RowOptions, now: float, fields: list[str], is_json: bool
    ) -> None:
        self._file, self._table, self._options, self._is_json = file, table, options, is_json
        self.is_export = is_own_export(table)
        self.has_only_models = not {"arm", "harness"} & set(table.columns)
        self.columns = dict(table.names)
        # A key of JSON Lines may first appear after the rows that were sampled.
        self._cells = OptionalCells(file, dict.fromkeys(fields if is_json else (), "") | self.columns, now, options)
        self._context, self._metrics, self._signals = (
            sorted(field for field in fields if field.startswith(prefix)) for prefix in (CONTEXT, METRICS, SIGNALS)
        )
        self._harness_is_given = options.columns.get("harness", "").startswith("=")
        self._has_seen_total = False
        self._assumed: dict[str, None] = {}
        self._other_failures, self._not_carried = Counter[str](), Counter[str]()
        self.blank_grades = 0  # rows that give no reason for having no grade
        self.deferred_grades = 0  # rows with a word such as "pending" or "unknown" for a grade
        self.unknown_outcomes = 0  # rows whose grade was passed over

    @property
    def progress(self) -> float:
        return self._table.progress

    def warnings(self) -> list[str]:
        """Say what was assumed or left out. Call it after the last row."""
        lines = [*self._assumed, *self._cells.warnings()]
        if self._other_failures:
            reasons = listed(f"{shown(reason)} ({count:,})" for reason, count in self._other_failures.most_common())
            lines.append(
                f"these failures are no known outage, so their grades count: {reasons}. To leave a row out, make its"
                " reason 'outage'."
            )
        if self._not_carried:
            parts = listed(f"{what} ({counted(count, 'row')})" for what, count in self._not_carried.items())
            lines.append(f"an import does not carry over {parts}")
        dropped = [field for field in self._options.mapped if field == "grade" or not self._options.mapped[field]]
        if not self.is_export and (unread := column_advice.unread_columns(self._table, dropped)):
            lines.append(unread)
        return lines

    def session(self, row: Row) -> SessionLine:
        name = self._name(row)
        total = None if self.is_export else self._total_label(row)
        try:
            session = SessionLine(row.line, self._text(row, "id"), name, None, None, False, total=total)
            if total in (None, name):  # an arm of the bandit may be called "mean"
                self._fill(session, row)
        except Refused:
            if self._options.is_for_lab or not (total or labels.names_no_arm(name)):
                raise
            return SessionLine(row.line, None, name, None, None, False, total=total)  # it is left out in any case
        return session

    def _fill(self, session: SessionLine, row: Row) -> None:
        if session.total is None or not labels.is_total(row.text("time") or ""):
            session.time = self._cells.time(row)
        session.task = self._text(row, "task") if self.is_export else self._cells.read(row, "task", Row.text)
        # The same row must keep its identity when a harness is supplied, or a date stands in for an empty time.
        lacks_time = DAY_FIELD in self.columns and row.verbatim("time") in (None, "")
        if self._harness_is_given or lacks_time:
            name = self._text(row, "arm") or self._text(row, "model") if self._harness_is_given else None
            session.known_as = name or session.name, None if lacks_time else session.time
        written = row.text("grade")
        reason, outcome = self._reason(row), self._cells.read(row, "outcome", Row.text)
        words = reason, outcome, written if written and written[0].isalpha() else None
        session.outage = any(map(labels.means_outage, filter(None, words)))
        if not session.outage:
            session.grade = self._grade(row, written, outcome)
        if session.grade is not None:
            if reason and not labels.is_own_failure(reason) and len(self._other_failures) < _MAX_REASONS:
                self._other_failures[reason] += 1
            self._fill_figures(session, row)
        elif self.is_export and reason == "ungraded" and not self._options.is_for_lab:
            session.is_logged, session.estimated = True, _is_estimated(row)
            self._fill_figures(session, row)
        try:
            self._check(session)
        except Refused as error:
            raise row.refuse(str(error)) from None

    def _reason(self, row: Row) -> str | None:
        reason = self._cells.read(row, "failure", Row.text)
        if reason not in _PROMPTFOO_REASONS or self.columns.get("failure") != "failureReason":
            return reason
        self._assumed["'failureReason' was read as promptfoo's, where 2 is an error, and so an outage"] = None
        return _PROMPTFOO_REASONS[reason]

    def _fill_figures(self, session: SessionLine, row: Row) -> None:
        cells = self._cells
        session.cost = cells.read(row, "cost", cells.cost)
        context = ((field.removeprefix(CONTEXT), cells.read(row, field, self._facet)) for field in self._context)
        session.context = {key: text for key, text in context if text}
        metrics = {
            "duration": cells.read(row, "duration", cells.duration),
            "tokens": cells.read(row, "tokens", cells.tokens),
        }
        for field in self._metrics:
            metrics[field.removeprefix(METRICS)] = cells.read(row, field, cells.metric)
        session.metrics = {name: value for name, value in metrics.items() if value is not None}
        if self._options.probabilities:
            session.probability, session.probabilities = row.number("probability"), row.numbers("probabilities")
            session.is_retry = bool(session.task) and (row.number("rung") or 0) > 1
        elif self.is_export and not session.is_logged:
            session.rung = max(int(cells.read(row, "rung", Row.number) or 1), 1) if session.task else None
            lost = {
                "the probabilities of picks": row.text("probability") is not None,
                "the signals behind a grade": any(row.text(field) is not None for field in self._signals),
                "the mark on a cost that was estimated": _is_estimated(row),
            }
            self._not_carried.update(what for what, is_there in lost.items() if is_there)

    def _check(self, session: SessionLine) -> None:
        if session.id:
            try:
                validation.check_text("the session id", session.id)
            except Refused as error:
                raise Refused(f"{error}. If the column holds no ids, pass --map id=") from None
        if session.grade is None:
            return
        if session.name:
            validation.check_text("the arm's name", session.name)
        elif self._options.is_for_lab:
            raise Refused("it has a grade but names no arm; complete the row or delete it")
        if session.probability is not None:
            validation.check_probability(session.probability)
        for probability in filter(None, (session.probabilities or {}).values()):
            validation.check_probability(probability)
        validation.check_metrics(session.metrics)
        validation.check_context_size(session.context)

    def _text(self, row: Row, field: str) -> str | None:
        """Return a cell's text. Our own export means every word, even "none", and escapes only in CSV."""
        if self.is_export and isinstance(exact := row.verbatim(field), str):
            return (exact if self._is_json else unguarded(exact)) if exact.strip() else None
        text = row.text(field)
        return text and unguarded(text)

    def _facet(self, row: Row, field: str) -> str | None:
        text = self._text(row, field)
        return text and validation.check_text(f"its {field.removeprefix(CONTEXT)}", validation.clean_word(text))

    def _name(self, row: Row) -> str:
        arm = self._text(row, "arm")
        if arm and (":" in arm or not self._harness_is_given):
            return arm
        harness, model = self._text(row, "harness"), arm or self._text(row, "model")
        if self.has_only_models and not harness:
            return model or ""
        if self._harness_is_given and model and model.startswith(f"{harness}:"):
            return model
        return f"{harness or ''}:{model or ''}" if harness or model else ""

    def _total_label(self, row: Row) -> str | None:
        if self._options.is_for_lab:
            return None
        for field in ("arm", "harness", "model"):
            if isinstance(text := row.verbatim(field), str) and labels.is_total(text, self._has_seen_total):
                self._has_seen_total = True
                return text.strip()
        times = [text for field in ("time", DAY_FIELD) if isinstance(text := row.verbatim(field), str) and text]
        if any(text[0].isdigit() for text in times):  # one session has a date, even if its task is named "average"
            return None
        others = (row.verbatim(field) for field in (TOTAL_LABEL, "id", "task", CONTEXT + "category"))
        found = [text for text in times if labels.is_total(text)]
        found += [text for text in others if isinstance(text, str) and labels.is_sure_total(text)]
        self._has_seen_total |= bool(found)
        return found[0].strip() if found else None

    def _grade(self, row: Row, text: str | None, outcome: str | None) -> float | None:
        word = (text or "").lower()
        if (outcome or "").lower() == "unknown":
            self.unknown_outcomes += word not in ("", "unknown")
            return None
        if text is None:
            self.blank_grades += not self.is_export
            return None
        if labels.says_no_grade(text):
            self.deferred_grades += not self.is_export
            return None
        if word in WORD_GRADES:
            return WORD_GRADES[word]
        if text in LETTER_GRADES:
            self._assumed["letters were read as Inspect's grades: C is 1, P is 0.5, and I and N are 0"] = None
            return LETTER_GRADES[text]
        is_share = text.endswith("%")  # the reader has already divided a percentage
        top, grade = 1.0 if is_share else self._options.scale, row.number("grade") or 0.0
        if 0 <= grade <= top:
            return grade / top
        fix = "correct it"
        if grade > 0 and not is_share and not self._has_seen_total and not labels.names_no_arm(self._name(row)):
            fix += f", or {column_advice.scale_advice(self._file, self._options)}"
        raise row.refuse(f"the grade {shown(text)} is outside 0 to {'100%' if is_share else f'{top:g}'}; {fix}")
