"""Decides which rows of an import lead to an arm and a grade, and what to say or refuse when many do not."""

from collections.abc import Collection, Mapping

from selector.base.wording import counted, listed
from selector.history.arm_names import arms_with_model, match_arms
from selector.history.column_advice import grade_columns, map_advice
from selector.history.job import ImportJob
from selector.history.rows import SessionTable
from selector.tables.text_files import shown

_NEARLY_ALL = 0.9
_WITH_NAMES = "save and edit what --dry-run prints, and pass it with --names."


def match_rows(
    job: ImportJob,
    graded: Mapping[str, int],
    known: Mapping[str, str],
    placeholders: Collection[str],
    has_only_models: bool,
) -> tuple[dict[str, str | None], list[str]]:
    """Map each name to its arm or to None, and return the warnings. `graded` counts each name's rows."""
    options = job.options
    real = [name for name in graded if name not in placeholders]
    by_model, several = _match_models([name for name in real if name not in options.names], known)
    names: dict[str, str | None] = dict.fromkeys(graded)
    names |= match_arms(
        [name for name in real if name not in several], known, {**options.names, **by_model}, options.add_arms
    )
    problems = []
    if several:
        choices = listed((f"{shown(name)} could be {' or '.join(arms)}" for name, arms in several.items()), "; ")
        message = f"no harness is named, and {choices}. Give it with --map harness==NAME, or {_WITH_NAMES}"
        if not options.dry_run:
            raise job.file.refuse(message)
        problems.append((list(several), message))
    if unknown := [name for name in real if not names[name] and name not in options.names and name not in several]:
        problems.append((unknown, _unknown_names(unknown, options.add_arms, has_only_models)))
    if unnamed := [name for name in graded if name in placeholders]:
        problems.append((unnamed, _placeholder_names(unnamed)))
    if problems and not (options.dry_run or any(names.values())):
        raise job.file.refuse(problems[0][1])
    warnings = [f"{counted(sum(map(graded.__getitem__, left)), 'row')} left out: {why}" for left, why in problems]
    if by_model:
        pairs = listed(f"{shown(name)} to {arm}" for name, arm in by_model.items())
        warnings.append(f"no harness is named, so each model went to the one arm that has it: {pairs}")
    if has_only_models and (bare := [arm for arm in names.values() if arm and arm not in known and ":" not in arm]):
        warnings.append(
            f"no harness is named, so these new arms have only a model's name: {listed(bare)}. For arms that"
            " `selector run` can launch, import the file with --map harness==NAME."
        )
    return names, warnings


def check_grades_are_read(job: ImportJob, table: SessionTable, graded: Mapping[str, int], is_known: bool) -> list[str]:
    """Refuse a table that would lose nearly all of its grades to the choice of a column, or warn if it loses most.

    A file that has been imported before is only warned of, since its grades may still be arriving.
    """
    kept, options = sum(graded.values()), job.options.rows
    if table.unknown_outcomes > kept:
        lost = table.unknown_outcomes
        message = (
            f"{counted(lost, 'row')} with a grade left out, since {shown(table.columns.get('outcome', 'outcome'))} is"
            " 'unknown'. To take them, pass --map outcome="
        )
    elif (lost := table.blank_grades + table.deferred_grades) > kept and (others := grade_columns(job.file, options)):
        column, lacks = table.columns["grade"], "has no grade" if table.deferred_grades else "is empty"
        message = (
            f"{shown(column)} {lacks} in {counted(lost, 'row')}, and {' or '.join(map(shown, others))} seems to hold"
            f" the grade. To learn from that, pass {' or '.join(map_advice('grade', other) for other in others)}"
        )
        message += f", or for only the {kept:,} that have one, {map_advice('grade', column)}" if kept else ""
    else:
        return []
    is_settled = kept and (is_known or "grade" in options.columns)
    if lost >= _NEARLY_ALL * (lost + kept) and not is_settled:
        raise job.file.refuse(message)
    return [message]


def no_grades(job: ImportJob, table: SessionTable | None, outages: int, rows: int, is_in_vain: bool) -> str:
    """Return the warning for a file with no graded row, or refuse it unless its rows say why they have none."""
    message = f"nothing was learned, since none of its {counted(rows, 'row')} is a graded session"
    message += f" ({counted(outages, 'outage')})" if outages else ""
    if is_unexplained := bool(table and table.blank_grades):
        column = shown(table.columns["grade"]) if table else ""
        message += f". {column} is empty; if another column holds the grade, pass --map grade=COLUMN"
    if is_unexplained or is_in_vain:
        raise job.file.refuse(message)
    return message


def _match_models(names: list[str], known: Mapping[str, str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Of the names that are no arm's, return those that are one arm's model, and those that are several arms'."""
    unmatched = [name for name, arm in match_arms(names, known, {}, False).items() if arm is None]
    found = {name: arms_with_model(name, known) for name in unmatched}
    return (
        {name: arms[0] for name, arms in found.items() if len(arms) == 1},
        {name: arms for name, arms in found.items() if len(arms) > 1},
    )


def _unknown_names(names: list[str], adds_arms: bool, has_only_models: bool) -> str:
    written = listed(map(repr, names))
    if adds_arms:
        return f"{written} cannot be an arm's name. Fix those rows, or {_WITH_NAMES}"
    if has_only_models:
        return f"no arm has the model {written}. Make new arms with --add-arms --map harness==NAME, or {_WITH_NAMES}"
    return f"no arm is called {written}. Take them as new arms with --add-arms, or {_WITH_NAMES}"


def _placeholder_names(names: list[str]) -> str:
    lacks_harness = all(name.startswith(":") for name in names)
    fix = "Give the harness with --map harness==NAME" if lacks_harness else "If you know what ran, fix those rows"
    written = listed(repr(name) if name else "an empty cell" for name in names)
    return f"{written} cannot be an arm's name, with a placeholder or nothing for a part. {fix}, or {_WITH_NAMES}"
