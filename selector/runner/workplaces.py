"""Where a task's attempts run, and what becomes of their work: in place, in the user's checkout, or in a worktree."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selector.base import layout
from selector.base.errors import Conflict, Refused
from selector.base.validation import quoted
from selector.base.wording import listed
from selector.runner.caller import Caller
from selector.runner.claims import digest
from selector.runner.git import worktrees
from selector.runner.git.keeper import KeptWork, TreeKeeper
from selector.runner.git.refs import next_ref, ref_that_names, safe_name
from selector.runner.git.repository import Repository, is_in_repository
from selector.runner.git.snapshots import TreeSnapshot, load_start
from selector.runner.journal import AttemptJournal, OpenAttempt, in_turn
from selector.runner.own_files import keeper_for, prune_snapshots
from selector.store.files import storage_errors


class Workplace:
    """The current folder, where nothing is saved or undone. Each attempt sees what the one before it left."""

    folder: Path | None = None  # None for the current folder
    start_ref: str | None = None
    branch: str | None = None

    def __init__(self, caller: Caller, task: str, journal: AttemptJournal) -> None:
        self.caller, self.task, self.journal = caller, task, journal

    @contextmanager
    def prepared(self, keep: str | None) -> Iterator[None]:
        """Get ready for the first attempt, and delete the snapshots that are older than `keep`."""
        yield

    def new_attempt(self, session: str, mark: str) -> OpenAttempt:
        return OpenAttempt(self.task, session, mark)

    def take_over(self, attempt: OpenAttempt) -> None:
        """Continue where a killed run was."""

    def undo(self, subject: str, kind: str = "attempt", number: int = 1) -> KeptWork:
        """Save what has changed since the start, under a ref of this kind, and go back to the start."""
        return KeptWork()

    def deliver(self, subject: str, number: int = 1) -> KeptWork:
        """Hand the winner's work to the user."""
        return KeptWork()

    def find_winner(self, session_id: str) -> None:
        """Say where the work is of a session that solved the task before this run."""

    def leave(self) -> None:
        """Remove what is no longer needed, unless an attempt is still open."""

    def is_untouched(self, attempt: OpenAttempt) -> bool:
        """Return whether there is nothing of the attempt to undo."""
        return not attempt.start

    def unfinished_work(self, attempt: OpenAttempt) -> Conflict:
        return Conflict(
            f"a run of task {attempt.task!r} was killed, and this folder holds its unfinished work. To put the folder"
            f" back, run that task again with --task {shlex.quote(attempt.task)}. To keep the folder as it is: rm"
            f" {shlex.quote(str(self.journal.path))}"
        )


class OwnCheckout(Workplace):
    """The user's working tree. It is put back after each attempt but the winner."""

    _keeper: TreeKeeper
    _start: TreeSnapshot

    def __init__(self, caller: Caller, task: str, repository: Repository) -> None:
        super().__init__(caller, task, AttemptJournal.of_checkout(repository))
        self._repository, self._keeper = repository, keeper_for(caller, repository, task)

    @contextmanager
    def prepared(self, keep: str | None) -> Iterator[None]:
        prune_snapshots(self.caller, self._repository, keep)
        self.start_ref, self._start = self._keeper.save_start()
        self.folder = current_folder()  # by its name, since an attempt may delete it and it is then made again
        yield

    def new_attempt(self, session: str, mark: str) -> OpenAttempt:
        return OpenAttempt(self.task, session, mark, self._start.commit, self.start_ref or "")

    def take_over(self, attempt: OpenAttempt) -> None:
        try:
            self.start_ref, self._start = attempt.start_ref, load_start(self._keeper.top, attempt.start)
        except Refused as error:
            fix = f"To go on from the folder as it is: rm {shlex.quote(str(self.journal.path))}"
            raise Refused(f"the start of the killed run, {attempt.start_ref}, is lost ({error}). {fix}") from None

    def undo(self, subject: str, kind: str = "attempt", number: int = 1) -> KeptWork:
        return self._keeper.restore(self._start, next_ref(self._keeper.top, self.task, kind, number), subject)

    def find_winner(self, session_id: str) -> None:
        if ref := ref_that_names(self._repository.top, self.task, session_id):
            self.caller.warn(f"the winner's work is not in this folder. It is kept: git show {ref}")

    def is_untouched(self, attempt: OpenAttempt) -> bool:
        if not attempt.start:
            return True
        self.take_over(attempt)
        return self._keeper.scan(self._start).same_as(self._start)


class TaskWorktree(OwnCheckout):
    """A linked working tree in the state folder. The user's own is only read, and the winner becomes a branch."""

    def __init__(self, caller: Caller, task: str, repository: Repository) -> None:
        super().__init__(caller, task, repository)
        self._source, self._own = self._keeper, OwnCheckout(caller, task, repository)
        self.journal, self._base = _worktree_journal(repository, task), ""
        self._path = caller.root.resolve() / layout.WORKTREES / f"{safe_name(task)}-{digest(repository.common)[:8]}"
        self._new_path = self._path

    @contextmanager
    def prepared(self, keep: str | None) -> Iterator[None]:
        prune_snapshots(self.caller, self._repository, keep)
        self._path = self._new_path
        try:
            self._copy_checkout()
            self._keeper = keeper_for(self.caller, Repository.around(self._path), self.task)
            self.start_ref, self._start = self._keeper.save_start()
            self._base = worktrees.commit_start(self._keeper, self._start)
            self.folder = self._path / Path.cwd().relative_to(self._repository.top)
            self.caller.say(f"selector: working in {self.folder}")
            yield
        finally:
            self.leave()

    def _copy_checkout(self) -> None:
        with self._own.journal.locked(to_copy=True), in_turn(self._turns), storage_errors(f"make {self._path}"):
            if (killed := self._own.journal.read()) and not self._own.is_untouched(killed):
                raise self._own.unfinished_work(killed)
            worktrees.remove_worktree(self._repository, self._path)  # a kill may have left one with no work in it
            self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            for warning in worktrees.add_worktree(self._source, self._path):
                self.caller.warn(warning)

    @property
    def _turns(self) -> Path:
        """git fails to read the list of working trees while one is being added, so runs take turns to change it."""
        return self._repository.common / "selector/worktrees.lock"

    def new_attempt(self, session: str, mark: str) -> OpenAttempt:
        attempt = super().new_attempt(session, mark)
        attempt.worktree, attempt.base = str(self._path), self._base
        return attempt

    def take_over(self, attempt: OpenAttempt) -> None:
        self._path, self._base = Path(attempt.worktree), attempt.base
        if not (self._path / ".git").exists():
            fix = f"To go on without it: rm {shlex.quote(str(self.journal.path))}"
            raise Refused(f"the worktree of the killed run, {self._path}, is gone. {fix}")
        self._keeper = keeper_for(self.caller, Repository.around(self._path), self.task)
        super().take_over(attempt)

    def deliver(self, subject: str, number: int = 1) -> KeptWork:
        work, ref = self._keeper.scan(self._start), next_ref(self._path, self.task, "attempt", number)
        self._keeper.keep(ref, work, subject, self._start)
        self.branch, left_out = worktrees.branch_of_change(self._keeper, self._start, work, self._base)
        note = f"the branch lacks the changes inside submodules, which are in {ref}: {listed(map(quoted, left_out))}"
        return KeptWork(ref, notes=(note,) if left_out else ())

    def find_winner(self, session_id: str) -> None:
        self.branch = self.branch or worktrees.last_branch(self._repository.top, self.task)
        if not self.branch:
            super().find_winner(session_id)

    def leave(self) -> None:
        if not self.journal.path.exists() and self._path.exists():
            with in_turn(self._turns):
                worktrees.remove_worktree(self._repository, self._path)


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise Refused(
            "the current folder has been deleted; go to the top of the repository, and run it there"
        ) from None


def workplace_for(caller: Caller, task: str, worktree: bool, in_place: bool) -> Workplace:
    if worktree and in_place:
        raise Refused("--worktree and --in-place both say where to work; keep one")
    if not is_in_repository(here := current_folder()):
        if in_place:
            return Workplace(caller, task, AttemptJournal(caller.root / layout.RUNNING / f"{digest(here)}.json"))
        raise Refused(
            f"git does not track {here}, so a failed attempt could not be undone. Run `git init`, or give --in-place"
            " to let each attempt go on from what the last one left"
        )
    repository = Repository.around(here)
    if worktree:
        return TaskWorktree(caller, task, repository)
    if _worktree_journal(repository, task).path.exists():
        raise Conflict(f"task {task!r} has an unfinished attempt in a worktree; to resume it, add --worktree")
    if in_place:
        return Workplace(caller, task, AttemptJournal.of_checkout(repository))
    return OwnCheckout(caller, task, repository)


def _worktree_journal(repository: Repository, task: str) -> AttemptJournal:
    return AttemptJournal(repository.common / f"selector/worktree-{safe_name(task)}.json")
