"""Finds Harbor's trials and SWE-bench's reports, in one document or all through a folder."""

import os
from pathlib import Path
from typing import Any

import msgspec

from selector.base.errors import Refused
from selector.base.wording import counted, listed
from selector.tables.documents import read_json
from selector.tables.other_formats import EXPORT_FIRST
from selector.tables.results import harbor, swe_bench
from selector.tables.text_files import TextFile, shown

MAX_FOLDER_DEPTH = 6
MAX_FOLDERS = 200_000

_RESULT_FILES = ("result.json", "report.json")

Rows = list[dict[str, Any]]


def results_in_document(file: TextFile, document: Any) -> Rows | None:
    """Return the rows of a document that has one of the known shapes, or else None."""
    found = _Found(file)
    path = file.path.resolve()
    is_piped = path != Path(file.whole_name).resolve()
    if swe_bench.is_report(document):
        if is_piped:
            raise file.refuse("a SWE-bench report's run is known only by its path; give the file, and not a pipe")
    elif file.part is not None or not (harbor.is_trial(document) or harbor.is_job(document)):
        return None
    found.add(document, path, "")
    if harbor.is_job(document) and not is_piped:
        found.walk(path.parent, depth=1, only=("result.json",))
    if harbor.is_job(document) and not found.trials:
        raise file.refuse("this is the summary of a Harbor job, without its trials' folders; give the job's folder")
    return found.rows()


def results_in_folder(file: TextFile) -> Rows:
    if (file.path / "ledger.db").exists():
        raise file.refuse(f"this is selector's own state folder; {EXPORT_FIRST}")
    found = _Found(file)
    found.walk(file.path.resolve(), MAX_FOLDER_DEPTH)
    if not (found.trials or found.reports):
        damaged = f" that can be read ({found.damaged[0]})" if found.damaged else ""
        raise file.refuse(
            f"this folder has no Harbor trial (TRIAL/result.json) or SWE-bench report{damaged}; give a job's folder, or"
            " one file"
        )
    return found.rows()


class _Found:
    def __init__(self, file: TextFile) -> None:
        self._file = file
        self.trials: dict[str, harbor.HarborTrial] = {}  # by place
        self.reports: dict[str, dict[str, Any]] = {}  # the rows of SWE-bench's, by id
        self.damaged: list[str] = []
        self._unfinished = 0

    def add(self, document: Any, path: Path, place: str) -> None:
        try:
            if harbor.is_trial(document):
                self.trials[place or "the trial"] = trial = harbor.trial_of(document)
                if path.name == "result.json":  # Harbor names the folder for the trial
                    trial.trial_name = trial.trial_name or path.parent.name
            elif harbor.is_job(document):
                for number, trial in enumerate(document.get("trial_results") or (), 1):
                    self.trials[f"{place} trial {number}".strip()] = harbor.trial_of(trial)
            elif swe_bench.is_report(document):
                # A run's report comes before those of its tasks, and knows more.
                for row in swe_bench.report_rows(document, path, self._file.part, self._file.notes):
                    self.reports.setdefault(row["id"], row)
        except (msgspec.ValidationError, TypeError) as error:
            raise self._refuse(place, f"this Harbor trial cannot be read ({error}); correct it or remove it") from None
        except Refused as error:
            raise self._refuse(place, str(error)) from None

    def walk(self, top: Path, depth: int, only: tuple[str, ...] = ()) -> None:
        """Read the results in and under a folder. A run's report has no fixed name, so it is sought only at the top."""
        for count, (name, inner, files) in enumerate(os.walk(top, onerror=self._note_damage, followlinks=True)):
            folder = Path(name)
            if count >= MAX_FOLDERS:
                raise self._file.refuse(f"it holds over {MAX_FOLDERS:,} folders; give one job's folder")
            if folder != top or not only:
                for each in sorted(files):
                    if each in (only or _RESULT_FILES) or (folder == top and each.endswith(".json")):
                        self._read(folder / each, str((folder / each).relative_to(top)))
            is_unfinished = "trial.log" in files and "result.json" not in files
            self._unfinished += is_unfinished
            # What lies inside a trial's folder was written by its agent.
            is_trial = "trial.log" in files or _place(folder, top) in self.trials
            is_last = is_trial or len(folder.relative_to(top).parts) >= depth
            inner[:] = [] if is_last else sorted(each for each in inner if not each.startswith("."))

    def rows(self) -> Rows:
        file = self._file
        # A Harbor job that ran SWE-bench's tasks may have its reports too, which would count each task twice.
        if self.trials and self.reports:
            raise file.refuse("this folder has both Harbor trials and SWE-bench reports; import them one at a time")
        if pair := harbor.namesakes(self.trials):
            raise file.refuse(
                f"{pair[0]} and {pair[1]} are different trials with one name, and have no ids; import each job by"
                " itself, with a --run NAME of its own"
            )
        rows = harbor.trial_rows(self.trials, file.notes) + [
            (f"task {shown(key)}", row) for key, row in self.reports.items()
        ]
        if not rows:
            raise file.refuse("it has no task that an agent ran, apart from any oracle or nop; is it the right one?")
        if self._unfinished:
            file.notes.append(f"left out {counted(self._unfinished, 'trial')} with no result.json yet")
        if self.damaged:
            file.notes.append(
                f"skipped {counted(len(self.damaged), 'unreadable file')}: {listed(self.damaged, most=3)}"
            )
        file.place = lambda number: rows[number - 1][0]
        return [row for _, row in rows]

    def _read(self, path: Path, place: str) -> None:
        try:
            # A job that is running, or was killed, can have an empty or half-written result.
            document = read_json(TextFile(place, path)) if path.is_file() else None
        except Refused:
            document = None
        if document is None or document == []:
            self.damaged.append(shown(place, 200))
        else:
            self.add(document, path, place)

    def _note_damage(self, error: OSError) -> None:
        self.damaged.append(shown(error.filename, 200))

    def _refuse(self, place: str, message: str) -> Refused:
        return self._file.refuse(f"{place}: {message}" if place else message)


def _place(folder: Path, top: Path) -> str:
    return str((folder / "result.json").relative_to(top))
