"""Lets `--attempts` go on after an outage in mid-work, by undoing that work where git allows it."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from selector.base.errors import Refused, StorageFailed, TryLater
from selector.config.launch import LaunchSettings
from selector.runner.caller import Body, Caller
from selector.runner.git.keeper import TreeKeeper
from selector.runner.git.program import git
from selector.runner.git.refs import next_ref
from selector.runner.git.repository import Repository, is_in_repository
from selector.runner.git.snapshots import TreeSnapshot
from selector.runner.journal import AttemptJournal
from selector.runner.own_files import keeper_for, prune_snapshots

_NO_OTHER_ARM = "no other arm is tried, since it would be graded on the work that this one left"


class CleanStart(ExitStack):
    """Saves the folder as it is entered. If that fails, the run goes on without a way back."""

    def __init__(self, caller: Caller, settings: LaunchSettings) -> None:
        super().__init__()
        self._caller, self._keep = caller, settings.keep_transcripts
        self._saved: tuple[TreeKeeper, TreeSnapshot] | None = None
        self._why_not = ""

    def __enter__(self) -> "CleanStart":
        try:
            if is_in_repository(Path.cwd()):
                self._save(Repository.around(Path.cwd()))
        except (Refused, StorageFailed) as error:
            self.close()
            self._why_not = f", and the folder could not be saved: {error}"
        return self

    def _save(self, repository: Repository) -> None:
        self.enter_context(AttemptJournal.of_checkout(repository).locked())
        prune_snapshots(self._caller, repository, self._keep)
        keeper = keeper_for(self._caller, repository, f"run-{os.urandom(4).hex()}")
        ref, start = keeper.save_start()
        self._saved = keeper, start
        self.callback(_drop, repository.top, ref)

    def go_back(self, decision: Body, pick: Body, notes: list[str]) -> bool:
        """Undo the decision's work if another arm can take over, and return whether it can."""
        if self._saved is None:
            notes.append(_NO_OTHER_ARM + self._why_not)
            return False
        try:
            self._caller.change("select", preview=True, **pick)
        except TryLater as error:
            notes.append(f"no other arm is tried: {error}")
            return False
        keeper, start = self._saved
        subject = f"Session {decision['id']} of {decision['arm']}, cut short by an outage"
        kept = keeper.restore(start, next_ref(keeper.top, keeper.task, "attempt"), subject)
        notes += [f"its unfinished work was undone, and is kept: git show {kept.ref}"] * bool(kept.ref)
        notes += kept.notes
        return True


def _drop(top: Path, ref: str) -> None:
    """An attempt's ref holds its start too, so the start needs none of its own after the run."""
    with suppress(Refused):
        git(top, "update-ref", "-d", ref)
