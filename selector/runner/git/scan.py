"""Takes a snapshot of a working tree: all that git tracks or does not ignore, in nested repositories too."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from selector.base.errors import Refused
from selector.runner.git.blobs import BlobStore
from selector.runner.git.positions import GitPosition, index_if_readable, read_position, staged_blobs
from selector.runner.git.repository import Repository
from selector.runner.git.snapshots import TreeSnapshot

_TRIES = 3


def scan(repository: Repository, blobs: BlobStore, spared: set[str], start: TreeSnapshot | None) -> TreeSnapshot:
    """Store the working tree's files, but for those in `spared`, and return its snapshot.

    A session can change the ignore rules. So what `start` holds is always taken, and what it ignored never is.
    """
    for _ in range(_TRIES - 1):
        with suppress(Refused, FileNotFoundError):  # a file may go between the listing and the reading
            return _Walk(repository, blobs, spared, start).snapshot()
    return _Walk(repository, blobs, spared, start).snapshot()


def with_parents(names: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for name in names:
        while name and name not in found:
            found.add(name)
            name = name.rpartition("/")[0]
    return found


class _Walk:
    def __init__(self, repository: Repository, blobs: BlobStore, spared: set[str], start: TreeSnapshot | None) -> None:
        self._repository, self._blobs, self._start = repository, blobs, start
        self._known = start.entries if start else {}
        self._ignored_at_start = start.ignored if start else set()
        self._left_alone = spared | (start.left_alone if start else set())
        self._found: dict[str, os.stat_result] = {}
        self._positions: dict[str, GitPosition] = {}
        self._git_folders: set[str] = set()
        self._ignored: set[str] = set()
        self._tracked: set[str] = set()
        self._staged: set[str] = set()

    def snapshot(self) -> TreeSnapshot:
        top = self._repository.top
        self._read_repository("", self._repository)
        self._walk("", in_ignored=False, in_ignored_at_start=False)
        paths = {name: top / name for name in self._found}
        stored = self._blobs.store({paths[name]: status for name, status in self._found.items()})
        entries = {name: stored[path] for name, path in paths.items()}
        return TreeSnapshot(entries, self._positions, self._git_folders, self._ignored, self._left_alone, self._staged)

    def _read_repository(self, folder: str, repository: Repository) -> None:
        # A session may have damaged the index, which is about to be replaced.
        index = index_if_readable(repository) if self._start else repository.index_lines()
        prefix = f"{folder}/" if folder else ""
        self._ignored |= {prefix + name for name in repository.ignored()}
        self._tracked |= with_parents(prefix + line.name for line in index)
        self._positions[folder] = read_position(repository, index, self._blobs)
        if not folder:
            self._staged = staged_blobs(index)

    def _walk(self, folder: str, in_ignored: bool, in_ignored_at_start: bool) -> None:
        with os.scandir(self._repository.top / folder) as listing:
            children = sorted(listing, key=lambda child: child.name)
        for child in children:
            name = f"{folder}/{child.name}" if folder else child.name
            if name == ".git" or name in self._left_alone:
                continue
            was_git_folder = self._start is not None and name in self._start.git_folders
            if was_git_folder or (child.name == ".git" and child.is_dir(follow_symlinks=False)):
                self._git_folders.add(name)
                continue
            ignored = in_ignored or name in self._ignored
            ignored_at_start = in_ignored_at_start or name in self._ignored_at_start
            # A new .gitignore that ignores itself would otherwise hide all that was added beside it.
            is_new_rule = child.name == ".gitignore" and not in_ignored and self._was_there(folder)
            is_seen = not ignored or name in self._tracked or is_new_rule
            if (name in self._known or (is_seen and not ignored_at_start)) and self._take(name, child):
                is_own_repository = name in self._positions
                self._walk(name, ignored and not is_own_repository, ignored_at_start and not is_own_repository)

    def _was_there(self, folder: str) -> bool:
        return self._start is not None and (not folder or folder in self._known)

    def _take(self, name: str, child: "os.DirEntry[str]") -> bool:
        """Add a file or folder to the snapshot, and return whether it is a folder to go into."""
        status = child.stat(follow_symlinks=False)
        is_folder = stat.S_ISDIR(status.st_mode)
        if not (is_folder or stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return False
        is_readable = child.is_symlink() or self._make_readable(Path(child), status)
        if not is_readable or (is_folder and not self._may_enter(name, Path(child))):
            self._left_alone.add(name)
            return False
        self._found[name] = status
        return is_folder

    def _make_readable(self, path: Path, status: os.stat_result) -> bool:
        """Return whether the path can be read. If a session took that right away, it is given back."""
        is_folder = stat.S_ISDIR(status.st_mode)
        needed = os.R_OK | os.X_OK * is_folder
        if self._start and not os.access(path, needed):
            with suppress(OSError):
                path.chmod(stat.S_IMODE(status.st_mode) | stat.S_IRUSR | stat.S_IXUSR * is_folder)
        return os.access(path, needed)

    def _may_enter(self, name: str, path: Path) -> bool:
        """Read the folder's repository, if it is one. A linked working tree is someone else's place of work."""
        if not os.path.lexists(path / ".git"):
            return True
        try:
            nested = Repository.around(path)
        except Refused:
            return self._start is not None
        if nested.top == path and nested.is_linked:
            return name in self._known
        if nested.top == path:
            self._read_repository(name, nested)
        return True
