"""Imports a table of past sessions. The whole file is read and validated before anything is sent."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Protocol

from selector.base.errors import Refused
from selector.base.names import parse_context_key
from selector.base.validation import MAX_ARMS, MAX_NAME
from selector.base.wording import counted, listed
from selector.client.backends import Backend, InMemory, call, status_of
from selector.config.ladder import LadderSettings
from selector.history.arm_names import Facet, folded, match_arms, usual_spellings
from selector.history.job import ImportJob
from selector.history.ladder_logs import is_ladder_log, retries
from selector.history.row_sorter import SortedSessions, sorted_sessions
from selector.history.rows import RowOptions, SessionLine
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
from selector.operations.messages import Changed
from selector.tables.text_files import TextFile

CHUNK = 100  # sessions in one commit: a selection waits for at most one of these
_MAX_SPELLINGS = 10_000


ROW_FLAGS = frozenset(
    ("--dry-run", "--names", "--add-arms", "--map", "--scale", "--context-keys", "--as-prior", "--snapshot")
)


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
    names: dict[str, str | None] = {}
    graded: dict[str, int] = {}
    findings: list[Finding] = []


def import_rows(open_rows: OpenRows, job: ImportJob) -> ImportReport:
    """Learn from the sessions that `open_rows` finds in the job's file."""
    return _RowImport(open_rows, job).run()


def _task_id(text: str) -> str:
    """Return the text, or a hash of it if the column holds whole prompts."""
    is_id = text.isprintable() and len(text) <= MAX_NAME
    return text if is_id else blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


class _RowImport:
    def __init__(self, open_rows: OpenRows, job: ImportJob) -> None:
        file, options, status = job.file, job.options, None if job.create_bandit else status_of(job.backend)
        self._open_rows, self._job = open_rows, job
        self._file, self._options, self._status, self._progress = file, options, status, job.progress
        self._origin = Path(file.name).name
        self._report = ImportReport([], applied=not options.dry_run)
        self._facets: Counter[Facet] = Counter()
        self._many = bool(status and status.kind == "many-of")
        self._is_ladder_log = False

    def run(self) -> ImportReport:
        with sorted_sessions(self._origin) as table:
            self._read(table)
            self._match()
            self._check_ids(table)
            arms = list(dict.fromkeys(filter(None, self._report.names.values())))
            if self._options.prior is not None:
                self._set_priors(table, self._backend_with(arms) if arms else None, self._options.prior)
            elif arms or self._status:
                self._import_sessions(table, self._backend_with(arms))
            else:
                sum(1 for _ in self._sessions(table))  # for the counts
        return self._report

    def _backend_with(self, arms: list[str]) -> Backend:
        """Return the backend, first creating a bandit with these arms if there is none (in memory, for a dry run)."""
        if create := self._job.create_bandit:
            if self._options.dry_run:
                return InMemory({"arms": arms}, None, time.time)
            create({"arms": arms})
        return self._job.backend

    def _read(self, table: SortedSessions) -> None:
        graded: Counter[str] = Counter()

        def counting(lines: Iterator[SessionLine]) -> Iterator[SessionLine]:
            for line in lines:
                if line.grade is not None:
                    graded[line.name] += 1
                    if len(self._facets) < _MAX_SPELLINGS:
                        self._facets.update(line.context.items())
                if len(graded) > MAX_ARMS:
                    raise self._file.refuse(f"it names over {MAX_ARMS:,} arms; is that the right column?", line.line)
                if not table.rows % CHUNK:
                    self._progress("Reading", source.progress)
                yield line

        with self._open_rows(self._file, self._options.rows, time.time()) as (source, lines):
            table.add(counting(lines))
        if not table.rows:
            raise self._file.refuse("it has no rows under its header; is it the right file?")
        self._report.rows, self._report.graded = table.rows, dict(graded)

    def _match(self) -> None:
        options, status, report = self._options, self._status, self._report
        known = {arm: arm for arm in status.arms} | status.aliases if status else {}
        report.names = match_arms(report.graded, known, options.names, options.add_arms)
        if unknown := [name for name, arm in report.names.items() if arm is None and name not in options.names]:
            names = listed(map(repr, unknown))
            message = (
                f"{names} cannot be an arm's name. Fix those rows"
                if options.add_arms
                else f"no arm is called {names}. Take them as new arms with --add-arms"
            ) + ", or save and edit what --dry-run prints, and pass it with --names."
            if not (options.dry_run or any(report.names.values())):
                raise self._file.refuse(message)
            report.warnings.append(
                f"{counted(sum(report.graded[name] for name in unknown), 'row')} left out: {message}"
            )

    def _check_ids(self, table: SortedSessions) -> None:
        """Refuse an id that is graded for two arms in a one-of bandit.

        A benchmark's ids often name tasks, and keeping the last row of each id would leave only one arm's grades.
        """
        if not self._many and (shared := table.shared_id(self._report.names)):
            session_id, first, second = shared
            raise self._file.refuse(
                f"the id {session_id!r} is graded for another arm on line {first}, and a session runs one arm. Delete"
                " one of the two rows, or if the ids name tasks, pass their column as --map task=COLUMN.",
                second,
            )

    def _sessions(self, table: SortedSessions) -> Iterator[PastSession]:
        """Yield one session for each id.

        A later row replaces an earlier one (in a many-of bandit, for the same arm).
        """
        report = self._report
        keys = {key for view in self._status.arms.values() for key in view.contexts} if self._status else set()
        spelled = usual_spellings(self._facets, {facet for key in keys for facet in parse_context_key(key).items()})
        done = 0
        for session_id, lines in table:
            latest = list({folded(line.name): line for line in lines}.values()) if self._many else lines[-1:]
            report.repeated += len(lines) - len(latest)
            grades_by_arm, unmatched = dict[str, list[float]](), 0
            for line in latest:
                if line.grade is None:
                    report.outages += line.outage
                    report.ungraded += not line.outage
                elif arm := report.names[line.name]:
                    grades_by_arm.setdefault(arm, []).append(line.grade)
                else:
                    unmatched += 1
            report.unknown_arm += unmatched
            # Arms that were merged have the mean of their grades, as they do in the ledger.
            grades = {arm: mean(several) if len(several) > 1 else several[0] for arm, several in grades_by_arm.items()}
            if not (done := done + len(lines)) % CHUNK:
                self._progress("Importing", done / table.rows)
            if grades or not unmatched:
                last = next((line for line in reversed(latest) if line.grade is not None), latest[-1])
                context = {key: spelled.get((key, value), value) for key, value in last.context.items()}
                task = _task_id(last.task) if self._is_ladder_log and last.task else ""
                yield PastSession(session_id, grades, last.time, context, last.cost, last.metrics, task, last.retry)

    def _study_tasks(self, table: SortedSessions) -> TaskLessons | None:
        """Mark the retries if the table is a log of ladders, and otherwise return what its tasks teach."""
        self._progress("Comparing tasks", 0.0)
        tasks = table.tasks(self._report.names)
        passing_grade = (self._status.ladder if self._status else LadderSettings()).solved
        if not is_ladder_log(tasks, passing_grade):
            return lessons_of(tasks, passing_grade)
        self._is_ladder_log = True
        self._report.warnings.append(
            f"a task's rows end when it is solved, so {counted(table.mark_retries(retries(tasks)), 'row')} after a"
            " failure count as retries, whose harder tasks are not held against their arms"
        )
        return None

    def _import_sessions(self, table: SortedSessions, backend: Backend) -> None:
        options, report, sessions = self._options, self._report, self._sessions(table)
        lessons = self._study_tasks(table) if table.has_tasks and not self._many else None
        batch, changed, replace = 0, list[PastSession](), set[str]()
        while chunk := list(islice(sessions, CHUNK)):
            request = StageHistory(chunk, self._origin, batch, options.snapshot, table.digest, options.dry_run)
            staged = call(backend, request, StagedHistory)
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
        if not options.dry_run:
            last = ActivateHistory(self._origin, batch, changed, sorted(replace), table.digest, lessons)
            done = call(backend, last, ActivatedHistory)
            self._record_reply(done)
            report.findings = done.findings
            report.known += report.changed - done.regraded - done.retracted
            report.changed = done.regraded + done.retracted
        if report.changed and table.without_id:
            report.warnings.append(
                f"rows with no id were matched by arm, time and task, and {report.changed:,} differed from an earlier"
                " import's. If they are other sessions, give both files a column of ids."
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
