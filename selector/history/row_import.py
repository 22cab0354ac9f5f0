"""Imports a table of past sessions. The whole file is read and validated before anything is sent."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from hashlib import blake2b
from itertools import islice
from statistics import mean
from typing import Protocol

from selector.base.errors import Refused
from selector.base.names import parse_context_key
from selector.base.validation import MAX_ARMS, MAX_NAME
from selector.base.wording import counted, listed
from selector.client.backends import Backend, InMemory, call, status_of
from selector.config.ladder import LadderSettings
from selector.config.settings import Written
from selector.history.arm_names import Facet, folded, usual_spellings
from selector.history.column_advice import map_advice
from selector.history.earlier_files import EarlierFiles
from selector.history.exported_logs import logged_session, send_logged
from selector.history.job import ImportJob
from selector.history.labels import names_no_arm
from selector.history.ladder_logs import is_ladder_log, retries
from selector.history.left_out import check_grades_are_read, match_rows, no_grades
from selector.history.row_sorter import SortedSessions, sorted_sessions
from selector.history.rows import RowOptions, SessionLine, SessionTable
from selector.history.task_lessons import lessons_of
from selector.model.findings import Finding
from selector.model.retries import TaskLessons
from selector.operations.imports import (
    MAX_CHANGED,
    ActivatedHistory,
    ActivateHistory,
    PastSession,
    SetPriors,
    StagedHistory,
    StageHistory,
)
from selector.operations.local_sessions import UngradedSession
from selector.operations.messages import Changed
from selector.tables.text_files import TextFile, shown

CHUNK = 100  # sessions in one commit: a selection waits for at most one of these
_MAX_SPELLINGS = 10_000


ROW_FLAGS = frozenset(
    ("--dry-run", "--names", "--add-arms", "--map", "--scale", "--context-keys", "--as-prior", "--snapshot")
) | {"--run", "--amend"}


class HasProgress(Protocol):
    @property
    def progress(self) -> float:
        """The fraction of the file that has been read."""


# Opens a file's sessions, given the file, the options for reading it, and the current time.
OpenRows = Callable[[TextFile, RowOptions, float], AbstractContextManager[tuple[HasProgress, Iterator[SessionLine]]]]


class ImportReport(Changed, kw_only=True):
    """What happened to the file's rows. `names` maps its names to arms, and `graded` counts each name's grades."""

    applied: bool
    rows: int = 0
    new: int = 0
    changed: int = 0
    known: int = 0
    repeated: int = 0
    outages: int = 0
    ungraded: int = 0
    unknown_arm: int = 0
    in_snapshot: int = 0
    placeholders: int = 0
    totals: int = 0
    names: dict[str, str | None] = {}
    graded: dict[str, int] = {}
    findings: list[Finding] = []


def import_rows(open_rows: OpenRows, job: ImportJob) -> ImportReport:
    """Learn from the sessions that `open_rows` finds in the job's file."""
    earlier = EarlierFiles(job)
    if job.options.prior is None:
        earlier.check_run_is_repeated()
    elif job.options.run or job.options.amend:
        raise Refused("--as-prior imports no sessions, so it takes neither --run nor --amend; leave that out")
    return _RowImport(open_rows, job, earlier).run()


def _task_id(text: str) -> str:
    """Return the text, or a hash of it if the column holds whole prompts."""
    is_id = text.isprintable() and len(text) <= MAX_NAME
    return text if is_id else _hashed(text)


def _hashed(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


class _RowImport:
    def __init__(self, open_rows: OpenRows, job: ImportJob, earlier: EarlierFiles) -> None:
        file, options, status = job.file, job.options, None if job.create_bandit else status_of(job.backend)
        self._open_rows, self._job, self._earlier = open_rows, job, earlier
        self._file, self._options, self._status, self._progress = file, options, status, job.progress
        self._origin = earlier.origin
        self._report = ImportReport([], applied=not options.dry_run)
        self._facets: Counter[Facet] = Counter()
        self._many = bool(status and status.kind == "many-of")
        self._known = {arm: arm for arm in status.arms} | status.aliases if status else {}
        self._source: SessionTable | None = None  # unless the rows come from something other than a table
        self._placeholders: set[str] = set()
        self._is_ladder_log = False
        self._replaced_grades = 0
        self._logged: dict[str, UngradedSession] = {}  # by the id in the file

    def run(self) -> ImportReport:
        earlier, run = self._earlier, self._options.run
        with sorted_sessions(f"run {run}" if run else self._origin, earlier.digests) as table:
            self._read(table)
            if table.digest and self._options.prior is None:
                earlier.origin = earlier.origin_of_copy(table.begins_like)
            if earlier.origin == self._origin:
                return self._learn(table)
        report = _RowImport(self._open_rows, self._job, earlier).run()
        report.warnings.append(f"rows with no id, time or task were matched in order with those of {earlier.origin}")
        return report

    def _learn(self, table: SortedSessions) -> ImportReport:
        report = self._report
        if self._source:
            report.warnings += check_grades_are_read(self._job, self._source, report.graded, self._earlier.is_known)
        self._match()
        self._check_ids(table)
        arms = list(dict.fromkeys(filter(None, report.names.values())))
        if not (arms or self._status) and self._options.add_arms:
            arms = sorted({each.arm for each in self._logged.values()})
        if self._options.prior is not None:
            self._set_priors(table, self._backend_with(arms) if arms else None, self._options.prior)
        elif arms or self._status:
            self._import_sessions(table, backend := self._backend_with(arms))
            self._import_logged(backend)
        elif self._logged:
            raise self._file.refuse("there is no bandit yet; pass --add-arms to make one with the file's arms")
        else:
            sum(1 for _ in self._sessions(table))  # for the counts
        if not (report.graded or report.changed or self._logged):
            is_in_vain = not self._status or self._options.prior is not None
            report.warnings.append(no_grades(self._job, self._source, report.outages, report.rows, is_in_vain))
        if self._replaced_grades:
            column = self._source.columns.get("id") if self._source else None
            report.warnings.append(
                f"{counted(self._replaced_grades, 'grade')} gave way to a later row of the same id. If the ids name"
                f" tasks, and each row is a session, its first import needs {map_advice('task', column or 'COLUMN')}"
            )
        return report

    def _backend_with(self, arms: list[str]) -> Backend:
        """Return the backend, first creating a bandit with these arms if there is none (in memory, for a dry run)."""
        if create := self._job.create_bandit:
            settings: Written = {"arms": arms, "kind": "many-of"} if self._many else {"arms": arms}
            if self._options.dry_run:
                return InMemory(settings, None, time.time)
            create(settings)
        return self._job.backend

    def _read(self, table: SortedSessions) -> None:
        graded, totals, report = Counter[str](), Counter[str](), self._report

        def counting(lines: Iterator[SessionLine]) -> Iterator[SessionLine]:
            for line in lines:
                report.rows += 1
                if not report.rows % CHUNK:
                    self._progress("Reading", source.progress)
                if line.total and not (line.total == line.name and self._is_meant(line.name)):
                    totals[line.total] += 1
                    continue
                if line.id and (line.is_logged or self._logged) and self._options.prior is None:
                    self._logged.pop(line.id, None)
                    if logged := logged_session(line, self._id_in_run(line.id), self._options.names):
                        self._logged[line.id] = logged
                if line.grade is not None:
                    graded[line.name] += 1
                    if len(self._facets) < _MAX_SPELLINGS:
                        self._facets.update(line.context.items())
                if len(graded) > MAX_ARMS:
                    raise self._file.refuse(f"it names over {MAX_ARMS:,} arms; is that the right column?", line.line)
                yield line

        with self._open_rows(self._file, self._options.rows, time.time()) as (source, lines):
            table.add(counting(lines))
        if not report.rows:
            raise self._file.refuse("it has no rows under its header; is it the right file?")
        report.graded, report.totals = dict(graded), totals.total()
        if totals:
            report.warnings.append(f"{counted(report.totals, 'row')} left out as totals: {listed(map(shown, totals))}")
        if isinstance(source, SessionTable):
            self._source = source
            report.warnings += source.warnings()

    @property
    def _is_export(self) -> bool:
        return bool(self._source and self._source.is_export)

    def _is_meant(self, name: str) -> bool:
        """Whether a name that looks like a placeholder or a total is an arm after all."""
        return self._is_export or name in self._known or bool(self._options.names.get(name))

    def _match(self) -> None:
        report, has_only_models = self._report, bool(self._source and self._source.has_only_models)
        self._placeholders = {name for name in report.graded if names_no_arm(name) and not self._is_meant(name)}
        report.names, warnings = match_rows(self._job, report.graded, self._known, self._placeholders, has_only_models)
        report.warnings += warnings

    def _check_ids(self, table: SortedSessions) -> None:
        """Refuse an id that is graded for two arms in a one-of bandit.

        A benchmark's ids often name tasks, and keeping the last row of each id would leave only one arm's grades.
        """
        if self._many or not (shared := table.shared_id(self._report.names)):
            return
        if self._is_export and not self._status:
            self._many = True
            self._report.warnings.append("its sessions have several arms each, so the new bandit is many-of")
            return
        session_id, first, second = shared
        column = self._source.columns.get("id") if self._source else None
        fix = (
            "This is the export of a many-of bandit; import it into one of that kind, or into a new bandit."
            if self._is_export
            else f"Delete one of the two rows, or if the ids name tasks, pass {map_advice('task', column or 'COLUMN')}."
            " Sessions that use several arms need a bandit made with `init --kind many-of`."
        )
        raise self._file.refuse(
            f"the id {session_id!r} is graded for another arm on {self._file.place(first)}, and a session runs one"
            f" arm. {fix}",
            second,
        )

    def _sessions(self, table: SortedSessions) -> Iterator[PastSession]:
        """Yield one session for each id.

        A later row replaces an earlier one (in a many-of bandit, for the same arm).
        """
        report = self._report
        keys = {key for view in self._status.arms.values() for key in view.contexts} if self._status else set()
        facets = {facet for key in keys for facet in parse_context_key(key).items()}
        spelled = {} if self._is_export else usual_spellings(self._facets, facets)
        done = 0
        for session_id, lines in table:
            latest = list({folded(line.name): line for line in lines}.values()) if self._many else lines[-1:]
            report.repeated += len(lines) - len(latest)
            if len(lines) > len(latest):
                self._replaced_grades += max(sum(line.grade is not None for line in lines) - len(latest), 0)
            grades_by_arm, unmatched = dict[str, list[float]](), 0
            for line in latest:
                if line.grade is None:
                    report.outages += line.outage
                    report.ungraded += not (line.outage or line.id in self._logged)
                elif arm := report.names[line.name]:
                    grades_by_arm.setdefault(arm, []).append(line.grade)
                else:
                    unmatched += 1
                    report.placeholders += line.name in self._placeholders
                    report.unknown_arm += line.name not in self._placeholders
            # Arms that were merged have the mean of their grades, as they do in the ledger.
            grades = {arm: mean(several) if len(several) > 1 else several[0] for arm, several in grades_by_arm.items()}
            if not (done := done + len(lines)) % CHUNK:
                self._progress("Importing", done / table.rows)
            if grades or not unmatched:
                last = next((line for line in reversed(latest) if line.grade is not None), latest[-1])
                context = {key: spelled.get((key, value), value) for key, value in last.context.items()}
                task = _task_id(last.task) if self._is_ladder_log and last.task else ""
                earlier = sorted({line.time for line in lines if line.time is not None and line.time != last.time})
                figures = last.time, context, last.cost, last.metrics
                yield PastSession(self._id_in_run(session_id), grades, *figures, task, last.retry, earlier)

    def _id_in_run(self, session_id: str) -> str:
        if not (run := self._options.run):
            return session_id
        return f"{run}/{session_id if len(run) + len(session_id) < MAX_NAME else _hashed(session_id)}"

    def _study_tasks(self, table: SortedSessions) -> TaskLessons | None:
        """Mark the retries if the table is a log of ladders, and otherwise return what its tasks teach."""
        self._progress("Comparing tasks", 0.0)
        tasks = table.tasks(self._report.names)
        passing_grade = (self._status.ladder if self._status else LadderSettings()).solved
        if not (table.has_rungs or is_ladder_log(tasks, passing_grade)):
            return lessons_of(tasks, passing_grade)
        self._is_ladder_log = True
        if marked := table.mark_retries(retries(tasks)):
            why = "the file gives each attempt's rung" if table.has_rungs else "a task's rows end when it is solved"
            self._report.warnings.append(
                f"{why}, so {counted(marked, 'row')} after a failure count as retries, whose harder tasks are not held"
                " against their arms"
            )
        return None

    def _import_sessions(self, table: SortedSessions, backend: Backend) -> None:
        options, report, sessions = self._options, self._report, self._sessions(table)
        lessons = self._study_tasks(table) if table.has_tasks and not self._many else None
        batch, changed, replace = 0, list[PastSession](), set[str]()
        digest, places = "" if options.run else table.digest, self._earlier.places
        live, elsewhere = 0, Counter[str]()
        while chunk := list(islice(sessions, CHUNK)):
            request = StageHistory(
                chunk, self._origin, batch, options.snapshot, digest, options.dry_run, places, options.amend
            )
            staged = call(backend, request, StagedHistory)
            report.warnings += [each for each in staged.warnings if each not in report.warnings]
            live += staged.live
            elsewhere.update(staged.elsewhere)
            batch, differing = staged.batch, set(staged.changed)
            report.new += staged.new
            report.known += staged.known
            report.in_snapshot += staged.in_snapshot
            replace.update(staged.replace)
            changed += [session for session in chunk if session.id in differing]
            if len(changed) > MAX_CHANGED:
                raise Refused(
                    f"over {MAX_CHANGED:,} sessions differ from when they were imported, which is the limit for"
                    " one import. Check --scale, --map and --context-keys, or split the file."
                )
        report.changed = len(changed)
        self._check_not_read_anew()
        if not options.dry_run:
            last = ActivateHistory(self._origin, batch, changed, sorted(replace), digest, lessons, self._earlier.mark)
            done = call(backend, last, ActivatedHistory)
            self._record_reply(done)
            report.findings = done.findings
            report.known += report.changed - done.regraded - done.retracted
            report.changed = done.regraded + done.retracted
        self._warn_of_matches(table, live, elsewhere)

    def _import_logged(self, backend: Backend) -> None:
        if not self._logged:
            return
        options, report = self._options, self._report
        counts, changes = send_logged(backend, self._logged.values(), options.add_arms, options.dry_run)
        report.new += counts.new
        report.changed += counts.changed
        report.known += counts.known
        if recorded := counts.new + counts.changed:
            changes.append(f"imported {counted(recorded, 'ungraded session')} from {self._origin}")
        report.changes += changes

    def _warn_of_matches(self, table: SortedSessions, live: int, elsewhere: Counter[str]) -> None:
        """Say where rows were taken for earlier sessions on slight evidence."""
        options, report = self._options, self._report
        if report.changed and table.without_time_of_day and not options.amend:
            report.warnings.append(
                f"rows were matched by id, or by arm, date and task, and {report.changed:,} differed from an earlier"
                " import's. If they are other sessions, import the earlier rows again, and these with --run NAME."
            )
        if elsewhere and not options.amend:
            report.warnings.append(
                f"{counted(elsewhere.total(), 'row')} matched sessions of {listed(elsewhere)}, and added nothing. If"
                " they are other sessions with the same results, name them with --run NAME."
            )
        if live and not (options.amend or self._is_export):
            report.warnings.append(
                f"{counted(live, 'row')} matched the id and the arm of a session that began here, which takes its"
                " row's grade only if it had none. If they are other sessions, name them with --run NAME."
            )

    def _check_not_read_anew(self) -> None:
        """Refuse bytes that were imported before if no row is recognised, as when --map changes their ids."""
        report, options, name = self._report, self._options, self._earlier.identical
        if name and report.new and not (report.known or report.changed or options.run):
            raise self._file.refuse(
                f"this very file was imported as {name}, with other options, and its rows would now count a second"
                " time. Nothing was imported. Give the same --run, and the same --map for id, time and task, or import"
                " it into a new bandit. If these are other sessions, name them with --run NAME."
            )

    def _set_priors(self, table: SortedSessions, backend: Backend | None, weight: float) -> None:
        totals: dict[str, float] = {}
        counts: Counter[str] = Counter()
        for session in self._sessions(table):
            for arm, grade in session.grades.items():
                totals[arm] = totals.get(arm, 0.0) + grade
                counts[arm] += 1
        if backend:
            means = {arm: min(totals[arm] / count, 1.0) for arm, count in counts.items()}
            self._record_reply(call(backend, SetPriors(means, weight, self._origin, self._options.dry_run), Changed))

    def _record_reply(self, reply: Changed) -> None:
        self._report.changes, self._report.arms = reply.changes, reply.arms
        self._report.warnings += reply.warnings
