"""Places a file among those that the bandit has imported: under what name it goes, and where it has been."""

import hashlib
import socket
from pathlib import Path

from selector.base import validation
from selector.client.backends import call
from selector.history.job import ImportJob
from selector.model.events import FileMark
from selector.operations.imports import EarlierFile, StagedHistory, StageHistory
from selector.tables.text_files import split_part

_RUN = " (run "
_MAX_RUN_NAME = 64


class EarlierFiles:
    def __init__(self, job: ImportJob) -> None:
        self._file, self._options = job.file, job.options
        self._part = job.file.name.removeprefix(job.file.whole_name)  # each sheet or list is a file of its own
        self.origin = Path(job.file.name).name or job.file.path.resolve().name
        if (run := job.options.run) is not None:
            validation.check_text("the name after --run", run, _MAX_RUN_NAME)
            self.origin = f"{self.origin[: validation.MAX_NAME // 2]}{_RUN}{run})"
        self.mark = FileMark(self._place(), self._checksum())
        self._files: list[EarlierFile] = []
        if not job.create_bandit:
            self._files = call(job.backend, StageHistory([], self.origin, preview=True), StagedHistory).files

    @property
    def is_known(self) -> bool:
        return any(each.origin == self.origin for each in self._files)

    @property
    def places(self) -> list[str]:
        """The paths whose sessions are this file's to regrade: its own, and those that it has been moved from."""
        moved = [each.mark.place for each in self._files if each.origin == self.origin and _is_gone(each.mark.place)]
        return list(dict.fromkeys([self.mark.place, *moved] if self.mark.place else [""]))

    @property
    def digests(self) -> dict[str, str]:
        """The names of the other files whose rows have no id, time or task, by the hash of those rows."""
        others = {each.digest: each.origin for each in self._files if each.digest}
        return {} if self._options.run or self.origin in others.values() else others

    @property
    def identical(self) -> str | None:
        """The name under which the very same bytes were imported, if they were."""
        same = (each.origin for each in self._files if each.mark.checksum == self.mark.checksum)
        return next(same, None) if self.mark.checksum else None

    def check_run_is_repeated(self) -> None:
        """Refuse to take a file without --run if it was last taken with it, since its rows would get other ids."""
        here = [each.origin for each in self._files if self.mark.place and each.mark.place == self.mark.place]
        if here and _RUN in here[-1] and not (self._options.run or self._options.amend):
            run = here[-1].rpartition(_RUN)[2].removesuffix(")")
            raise self._file.refuse(
                f"it was last imported as the run {run!r}. Pass that name with --run again, or a new name if the file"
                " now holds other sessions."
            )

    def origin_of_copy(self, begins_like: str | None) -> str:
        """Return the name of the earlier file that this one stands for, given that its rows belong to a file's name."""
        others = list(dict.fromkeys(self.digests.values()))
        if not self._options.amend or self._options.run or not others:
            if begins_like:
                raise self._file.refuse(
                    f"it begins with the same rows as {begins_like}, which is imported already. If it is that file,"
                    " pass --amend. If these are other sessions, name them with --run NAME."
                )
            return self.origin
        if not begins_like and len(others) > 1:
            raise self._file.refuse(
                "its rows have no id, time or task, so --amend cannot tell which file it corrects. Give it that"
                f" file's name: {' or '.join(others[:8])}"
            )
        return begins_like or others[0]

    def _place(self) -> str:
        """Return the host and the path. A pipe has none, since the next one may hold anything."""
        path = self._file.path.resolve()
        is_pipe = Path(self._file.whole_name).resolve() != path or self._file.name.startswith("/dev/")
        text = f"{socket.gethostname()}:{path}{self._part}".encode(errors="replace").decode()
        return "" if is_pipe and not self._file.name.startswith("/dev/shm/") else text

    def _checksum(self) -> str:
        if not self._file.path.is_file():
            return ""
        try:
            with self._file.path.open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest()[:32] + self._part[:100]
        except OSError:
            return ""  # reading its rows will say why


def _is_gone(place: str) -> bool:
    host, _, path = place.partition(":")
    try:
        return host == socket.gethostname() and not split_part(path)[0].exists()
    except OSError:
        return False
