"""Looks through a table for what the user most likely meant, so that a message can name the right fix."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice

from selector.base import validation
from selector.base.errors import Refused
from selector.base.wording import listed
from selector.history import labels
from selector.history.columns import COLUMNS, CONTEXT, LETTER_GRADES, WORD_GRADES, RowOptions, chosen_columns
from selector.tables.headers import TOTAL_LABEL, ExactName, Wanted, plain_word
from selector.tables.reader import Row, Table, open_table
from selector.tables.text_files import TextFile, shown

_SAMPLE_ROWS = 2000
_SAMPLE_COLUMNS = 500
_GRADE_LIKE = re.compile(r"score|grade|reward|rating|mark|pass|result|success|solved|outcome|accura|correct|quality")
_NO_GRADE = re.compile(r"exit|error|fail|code$|cost|price|token|duration|num\d*$|probab|forced|cache|retr|temperature")
# The field that a column may hold, by its name as `plain_word` gives it.
_LOOKS_LIKE = {
    "cost": re.compile(r"cost|price|usd|spend|dollars"),
    "duration": re.compile(r"duration|elapsed|latency|runtime|wall(time|clock)|timetaken|seconds|minutes"),
    "tokens": re.compile(r"tokens"),
    "time": re.compile(r"(?<!vali)(?<!candi)date|timestamp|^when$|^day$|(start|end|finish|complet)(ed)?(at|time)$"),
    "task": re.compile(r"^(task|problem|instance|exercise|testcase|question)(id|name)?$"),
    "failure": re.compile(r"^(error|exception|failure)(type|reason|kind|info|mode)?$|^status$"),
}
_CONTEXT_LIKE = re.compile(r"(repo|repository|project|language|lang|difficulty|(task)?(type|kind)|domain|benchmark)")


def map_advice(field: str, column: str) -> str:
    return f"--map {shlex.quote(f'{field}={column}')}"


def missing_column(file: TextFile, options: RowOptions) -> Refused | None:
    """Explain which required column the file lacks, or return None if that is not what is wrong with it."""
    wanted = chosen_columns(options)
    try:
        with open_table(file, wanted) as table:
            header, found = table.paths, table.columns
    except Refused:
        return None
    for field in Wanted(wanted, options.required).required:
        if field in found:
            continue
        if column := options.mapped.get(field):
            option, name = map_advice(field, column), column
        elif field != "grade":
            option, name = "--context-keys", field.removeprefix(CONTEXT)
        else:
            fixes = " or ".join(map_advice("grade", column) for column in grade_columns(file, options))
            names = " or ".join(map(repr, COLUMNS["grade"]))
            return file.refuse(
                f"there is no column named {names} {_found(header)}; point to it with {fixes or '--map grade=COLUMN'}"
            )
        return file.refuse(f"{option}: there is no column named {shown(name)}{validation.suggest(name, header)}")
    return None


def missing_arm(file: TextFile, table: Table) -> Refused:
    if column := table.names.get("harness"):
        fix = (
            "point to the models with --map model=COLUMN, give every row one with --map model==NAME, or take the"
            f" harness as the arm with {map_advice('arm', column)}"
        )
    else:
        named = (name for word in ("model|llm", "^provider") for name in table.paths if re.search(word, name.lower()))
        likely = next(named, None)
        fix = f"point to it with {map_advice('model', likely) if likely else '--map arm=COLUMN or --map model=COLUMN'}"
    return file.refuse(f"there is no column named 'arm', nor 'harness' and 'model' {_found(table.paths)}; {fix}")


def grade_columns(file: TextFile, options: RowOptions) -> list[str]:
    """Return up to three other columns that hold something like a grade in most of the rows that have none."""
    wanted = chosen_columns(options)
    with open_table(file, wanted) as table:
        taken = {name for field, name in table.names.items() if field != "outcome"}
        others = [name for name, count in Counter(table.paths).items() if count == 1 and name.strip() not in taken]
    others = [name for name in others[:_SAMPLE_COLUMNS] if plain_word(name) and not _NO_GRADE.search(plain_word(name))]
    hits, rows = Counter[str](), 0
    wanted |= {f"other {name}": (ExactName(name),) for name in others} | {TOTAL_LABEL: ()}
    with suppress(Refused), open_table(file, wanted) as table:
        for row in islice((row for row in table if labels.says_no_grade(row.text("grade") or "-")), _SAMPLE_ROWS):
            rows += 1
            hits.update(name for name in others if _holds_grade(row, name))
    likely = [name.strip() for name in others if 2 * hits[name] >= max(rows, 1)]
    return [name for name in likely if _GRADE_LIKE.search(plain_word(name))][:3] or likely[:3]


def scale_advice(file: TextFile, options: RowOptions) -> str:
    """Suggest the scale that fits the whole column, and not only the first grade that is over 1."""
    highest = 0.0
    with suppress(Refused), open_table(file, chosen_columns(options) | {TOTAL_LABEL: ()}, ("grade",)) as table:
        for row in table:
            with suppress(Refused):
                highest = max(highest, row.number("grade") or 0.0)
    usual = next((scale for scale in (5, 10, 100) if highest <= scale), "N")
    return f"give the best possible grade, as in --scale {usual} (the column's highest is {highest:g})"


def unread_columns(table: Table, dropped: Collection[str]) -> str | None:
    """Name the columns that look useful and were not read. `dropped` has the fields that the user turned off."""
    read = {plain_word(name) for field, name in table.names.items() if field != TOTAL_LABEL}
    hints = []
    for column in (name.strip() for name in table.header if plain_word(name) not in read):
        word = plain_word(column)
        field = next((field for field, pattern in _LOOKS_LIKE.items() if pattern.search(word)), None)
        if field and field not in table.columns and field not in dropped:
            when = ", at the file's first import" if field in ("time", "task") else ""  # they identify its rows
            hints.append(f"{shown(column)} ({map_advice(field, column)}{when})")
        elif _CONTEXT_LIKE.fullmatch(word) and CONTEXT + word not in dropped:
            hints.append(f"{shown(column)} ({map_advice(CONTEXT + word, column)})")
        elif word in ("effort", "reasoningeffort"):
            hints.append(f"{shown(column)} (to tell efforts apart, write the model as MODEL@EFFORT)")
        elif not field and "grade" not in dropped and word in COLUMNS["grade"]:
            hints.append(f"{shown(column)} ({map_advice('grade', column)}, in place of {shown(table.names['grade'])})")
    return f"these columns look useful, but were not read: {listed(hints)}" if hints else None


def _holds_grade(row: Row, column: str) -> bool:
    try:
        text = row.text(f"other {column}")
        if text is None or text.lower() in WORD_GRADES:
            return text is not None and WORD_GRADES[text.lower()] is not None
        is_named_so = bool(_GRADE_LIKE.search(plain_word(column)))
        return is_named_so and (text in LETTER_GRADES or (row.number(f"other {column}") or 0.0) >= 0)
    except Refused:
        return False


def _found(header: Sequence[str]) -> str:
    return f"(found {shown(', '.join(header), 200)})"
