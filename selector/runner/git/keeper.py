"""Keeps a task's starts and attempts as refs, and takes its working tree back to a start."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from selector.base.errors import Refused
from selector.base.validation import quoted
from selector.base.wording import listed
from selector.runner.generated import is_generated
from selector.runner.git.blobs import BlobStore
from selector.runner.git.positions import leftover_locks
from selector.runner.git.program import git
from selector.runner.git.refs import aside_folder, next_ref
from selector.runner.git.repository import Repository
from selector.runner.git.restore import Restorer
from selector.runner.git.scan import scan
from selector.runner.git.snapshots import TreeSnapshot, save
from selector.store.files import storage_errors

_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class KeptWork(NamedTuple):
    ref: str | None = None  # None if there was nothing to keep
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class TreeKeeper:
    """`owner` marks the commits, so that a bandit prunes only its own. `spared` gives the paths never to touch."""

    def __init__(self, repository: Repository, task: str, owner: str, spared: Callable[[], set[Path]]) -> None:
        if variables := [name for name in _REDIRECTING if os.environ.get(name)]:
            raise Refused(f"${variables[0]} is set, so git may not work on this folder's own repository; unset it")
        self.repository, self.top, self.task, self.owner = repository, repository.top, task, owner
        self.blobs, self._spared = BlobStore(repository.top), spared

    def scan(self, start: TreeSnapshot | None = None) -> TreeSnapshot:
        if not (self.top / ".git").exists():  # git would go on to a repository further up
            raise Refused(f"{self.top / '.git'} is gone")
        inside = {str(path.relative_to(self.top)) for path in self._spared() if self.top in path.parents}
        with storage_errors(f"save the files in {self.top}"):
            return scan(self.repository, self.blobs, inside, start)

    def save_start(self) -> tuple[str, TreeSnapshot]:
        """Save the working tree as it is, and return its ref and its snapshot."""
        taken = time.time()
        start = self.scan()._replace(taken=taken)
        for name, position in start.positions.items():
            if locks := leftover_locks(Repository.around(self.top / name) if name else self.repository, position):
                raise Refused(f"{locks[0]} shows that git is at work here; wait for it or, if it has died, delete that")
        ref = next_ref(self.top, self.task, "start")
        return ref, start._replace(commit=self.keep(ref, start, f"The start of task {self.task}"))

    def keep(self, ref: str, snapshot: TreeSnapshot, subject: str, start: TreeSnapshot | None = None) -> str:
        commit = save(self.top, snapshot, subject, self.owner, start)
        git(self.top, "update-ref", ref, commit)
        return commit

    def restore(self, start: TreeSnapshot, ref: str, subject: str) -> KeptWork:
        """Save under `ref` all that differs from `start`, and then put `start` back."""
        kept, moved, is_rescued = KeptWork(), set[str](), False
        rescue = ref if "/rescued-" in ref else next_ref(self.top, self.task, "rescued")

        def keep(work: TreeSnapshot) -> None:
            nonlocal kept, is_rescued
            new_commits = work.positions[""].commits_since(start.positions[""]).keys() - {"HEAD"}
            if new_commits or not work.same_as(start):
                commit = self.keep(ref, work, subject, start)
                moved.update(self._moved_in(start, work))
                if moved or self._gone(start):  # this may be the only copy, so it gets a ref that is never pruned
                    git(self.top, "update-ref", rescue, commit)
                    is_rescued = True
                kept = KeptWork(ref, tuple(changed_files(start, work)))

        restorer = Restorer(self.top, self.blobs, start, aside_folder(self.repository, ref))
        with storage_errors(f"put back the files in {self.top}"):
            restorer.run(lambda: self.scan(start), keep)
        notes = restorer.notes
        if gone := self._gone(start):
            where = f"; if they were only moved, {rescue} has them" * is_rescued
            notes.append(
                f"these were deleted, and cannot be put back as git ignores them: {listed(map(quoted, gone))}{where}"
            )
        if moved:
            names = listed(map(quoted, sorted(moved)))
            notes.append(f"these may have been moved from an ignored place, and are now only in {rescue}: {names}")
        return kept._replace(notes=tuple(notes))

    def _gone(self, start: TreeSnapshot) -> list[str]:
        unsaved = (name for name in start.ignored | start.git_folders if not is_generated(name))
        return sorted(name for name in unsaved if not os.path.lexists(self.top / name))

    def _moved_in(self, start: TreeSnapshot, work: TreeSnapshot) -> Iterator[str]:
        """Yield the changed files that were last written before the start, and whose content it does not have."""
        known = {entry.blob for entry in start.entries.values()}
        for name in changed_files(start, work):
            with suppress(OSError):
                if (
                    name in work.entries
                    and work.entries[name].blob not in known
                    and (self.top / name).lstat().st_mtime < start.taken
                ):
                    yield name


def changed_files(start: TreeSnapshot, work: TreeSnapshot) -> list[str]:
    """Return the files and links that differ, without the folders."""
    both = start.entries, work.entries
    return [name for name in work.differences(start) if any(name in each and each[name].blob for each in both)]
