"""The lock on a working folder, and the note that says which attempt is changing it, for the run after a kill."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from selector.base.errors import Conflict, Refused
from selector.runner.git.repository import Repository
from selector.store.files import replace_file, storage_errors

_LONGEST_COPY = 120.0  # seconds to wait while the folder is copied to a worktree


class OpenAttempt(msgspec.Struct):
    """It is written before the harness starts, and removed once the work is in place or has been undone."""

    task: str
    session: str
    mark: str  # by which its processes are found
    start: str = ""  # the commit of the snapshot to go back to
    start_ref: str = ""
    worktree: str = ""
    base: str = ""  # the commit on which a worktree's branch is made
    ending: dict[str, Any] | None = None  # once it is known


class AttemptJournal:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of_checkout(cls, repository: Repository) -> "AttemptJournal":
        return cls(repository.git_folder / "selector/folder.json")

    def read(self) -> OpenAttempt | None:
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=OpenAttempt)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError) as error:
            raise Refused(f"cannot read {self.path} ({error}); to go on from the folder as it is, delete it") from None

    def write(self, attempt: OpenAttempt) -> None:
        with storage_errors(f"write {self.path}"):
            replace_file(self.path, msgspec.json.encode(attempt))

    def clear(self) -> None:
        with storage_errors(f"delete {self.path}"):
            self.path.unlink(missing_ok=True)

    @contextmanager
    def locked(self, to_copy: bool = False) -> Iterator[None]:
        """Hold the folder's lock, or raise `Conflict`. Any number of runs may hold it `to_copy` the folder."""
        with _opened(self.path.with_suffix(".lock")) as descriptor:
            deadline = time.monotonic() + _LONGEST_COPY
            while not _take(descriptor, fcntl.LOCK_SH if to_copy else fcntl.LOCK_EX):
                if to_copy or time.monotonic() > deadline or not _take(descriptor, fcntl.LOCK_SH):
                    other = f"task {attempt.task!r}" if (attempt := self.read()) else "another task"
                    raise Conflict(
                        f"{other} is running in this working tree; wait for it. To run tasks side by side, give each"
                        " of them --worktree"
                    )
                fcntl.flock(descriptor, fcntl.LOCK_UN)
                time.sleep(0.05)
            yield


@contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Wait for the lock at `path`, and hold it."""
    with _opened(path) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def starts_in_use(repository: Repository) -> set[str]:
    """Return the refs to which an attempt in any of the repository's working trees may have to go back."""
    refs = set()
    for path in (*repository.common.glob("selector/*.json"), *repository.common.glob("worktrees/*/selector/*.json")):
        with suppress(Refused):
            refs |= {attempt.start_ref} if (attempt := AttemptJournal(path).read()) else set()
    return refs


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    with storage_errors(f"lock {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b")
    with file:
        yield file.fileno()


def _take(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
