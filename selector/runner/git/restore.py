"""Puts a working tree back as a snapshot has it. Nothing is removed or overwritten before it has been saved."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from selector.base.errors import StorageFailed
from selector.base.validation import quoted
from selector.runner.git.blobs import BlobStore
from selector.runner.git.positions import leftover_locks, put_back_position
from selector.runner.git.repository import Repository
from selector.runner.git.scan import with_parents
from selector.runner.git.snapshots import TreeSnapshot
from selector.store.files import unused_name

_MAX_ROUNDS = 50
_RULE_FILES = (".gitignore", ".git")


class Restorer:
    """Restores `start`. What cannot go into a commit, such as a new repository, is moved to the folder `aside`."""

    def __init__(self, top: Path, blobs: BlobStore, start: TreeSnapshot, aside: Path) -> None:
        self._top, self._blobs, self._start, self._aside = top, blobs, start, aside
        self._placed: set[str] = set()  # the repositories that are back in position
        self.notes: list[str] = []

    def run(self, scan: Callable[[], TreeSnapshot], keep: Callable[[TreeSnapshot], None]) -> None:
        """Restore the tree, after passing `keep` all that will be undone.

        Which files are ignored depends on the index and the ignore rules. So those go back first, and the tree is
        scanned again, which may show files that the session had hidden.
        """
        now = work = scan()
        keep(work)
        for _ in range(_MAX_ROUNDS):
            if not (self._put_back_positions(now) | self._put_back_rules(now)):
                self.put_back(now, now.differences(self._start))
                return
            now = scan()
            changed = {name: now.entries[name] for name in now.differences(self._start) if name in now.entries}
            if changed.items() - work.entries.items() or now.positions.keys() - work.positions.keys():
                keep(work := work._replace(entries=work.entries | changed, positions=now.positions | work.positions))
        raise StorageFailed(f"{self._top} keeps changing while it is being put back; stop what writes to it")

    def _put_back_positions(self, now: TreeSnapshot) -> bool:
        """Return whether anything was changed."""
        changed = False
        for name in sorted(self._start.positions.keys() & now.positions.keys() - self._placed):
            self._placed.add(name)
            start, repository = self._start.positions[name], Repository.around(self._top / name)
            for lock in leftover_locks(repository, start):
                lock.unlink(missing_ok=True)
                self.notes.append(f"{lock} was left behind, and has been removed")
            if now.positions[name] != start:
                put_back_position(repository, start, now.positions[name], self._blobs)
                changed = True
        return changed

    def _put_back_rules(self, now: TreeSnapshot) -> bool:
        """Put back some of the files that decide what is ignored, and return whether there were any."""
        rules = [name for name in now.differences(self._start) if Path(name).name in _RULE_FILES]
        if old := [name for name in rules if name in self._start.entries and not self._is_out_of_reach(name, now)]:
            self.put_back(now, with_parents(old) & set(now.differences(self._start)))
            return True
        new = [name for name in rules if name not in self._start.entries and now.entries[name].blob]
        new += now.git_folders - self._start.git_folders
        # The outermost go first, since the others may be in a folder that is ignored after that.
        depth = min((name.count("/") for name in new), default=0)
        for name in (name for name in new if name.count("/") == depth):
            self._clear(name, now)
        return bool(new)

    def put_back(self, now: TreeSnapshot, names: Iterable[str]) -> None:
        wanted = self._start.entries
        names = sorted(name for name in names if not self._is_out_of_reach(name, now))
        self._outwait_bytecode(names)
        for name in reversed(names):
            if name in now.entries and (name not in wanted or bool(wanted[name].blob) != bool(now.entries[name].blob)):
                self._remove(name, now)
        with self._blobs.writing() as write:
            for name in (name for name in names if name in wanted):
                path = self._writable(name)
                if wanted[name].blob:
                    if os.path.lexists(path) and not self._is_saved(name, now):
                        self._set_aside(name)
                    write(path, wanted[name])
                elif path.is_symlink() or not path.is_dir():
                    self._clear(name, now)
                    path.mkdir()
        for name in sorted(with_parents(names) & wanted.keys(), reverse=True):
            if not wanted[name].blob and (self._top / name).lstat().st_mode != wanted[name].mode:
                (self._top / name).chmod(stat.S_IMODE(wanted[name].mode))

    def _is_out_of_reach(self, name: str, now: TreeSnapshot) -> bool:
        return not now.left_alone.isdisjoint(with_parents([name]))

    def _is_saved(self, name: str, now: TreeSnapshot) -> bool:
        return name in now.entries and bool(now.entries[name].blob) and self._blobs.holds(self._top / name)

    def _remove(self, name: str, now: TreeSnapshot) -> None:
        if now.entries[name].blob:
            self._clear(name, now)
        else:
            with suppress(OSError):  # a folder stays if it holds ignored files
                self._writable(name).rmdir()

    def _clear(self, name: str, now: TreeSnapshot) -> None:
        if not os.path.lexists(path := self._writable(name)):
            return
        if self._is_saved(name, now):
            path.unlink()
        else:
            self._set_aside(name)

    def _set_aside(self, name: str) -> None:
        place = self._aside / name
        place = unused_name(place, "again") if os.path.lexists(place) else place
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self._top / name, place)
        self.notes.append(f"{quoted(name)} could not be saved in a commit, and was moved to {place}")

    def _writable(self, name: str) -> Path:
        """Return the path, once its folder can be written."""
        folder = (path := self._top / name).parent
        if not os.access(folder, os.W_OK):
            folder.chmod(stat.S_IMODE(folder.stat().st_mode) | stat.S_IWUSR)
        return path

    def _outwait_bytecode(self, names: list[str]) -> None:
        """Python trusts its cache if a source has the same size and the same second as before, so let that one pass."""
        for path in (self._top / name for name in names if name.endswith(".py")):
            with suppress(OSError):
                left = int(path.stat().st_mtime) + 1.02 - time.time()
                if 0 < left < 1.1 and path.with_name("__pycache__").exists():
                    time.sleep(left)
