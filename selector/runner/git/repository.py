"""Finds the repository of a folder, and what git tracks and ignores there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from selector.base.errors import Refused
from selector.runner.git.program import git, split, text_of
from selector.store.drafts import scratch_folder

SUBMODULE = "160000"


class IndexLine(NamedTuple):
    tag: str  # "S" for a file that a sparse checkout leaves out
    mode: str
    blob: str
    stage: str
    name: str


class Repository(NamedTuple):
    top: Path
    git_folder: Path  # this working tree's own
    common: Path  # shared by all working trees

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        questions = ("--show-toplevel", "--git-dir", "--git-common-dir")
        return cls(*((folder / text_of(git(folder, "rev-parse", each))).resolve() for each in questions))

    @property
    def is_linked(self) -> bool:
        return self.git_folder != self.common

    def index_lines(self) -> list[IndexLine]:
        lines = (line.partition("\t") for line in split(git(self.top, "ls-files", "-z", "-t", "--stage"), "\0"))
        return [IndexLine._make([*facts.split(), name]) for facts, _, name in lines]

    def ignored(self) -> set[str]:
        """Return the files and folders that match an ignore rule, tracked or not, without what is in those folders."""
        options = ("--porcelain", "-z", "--ignored=matching", "--untracked-files=all", "--no-renames")
        with spare_index() as empty:
            lines = split(git(self.top, "status", *options, "--ignore-submodules=all", index=empty), "\0")
        return {line[3:].removesuffix("/") for line in lines if line.startswith("!!")}


@contextmanager
def spare_index() -> Iterator[Path]:
    """Yield the path of an index that starts empty, so that the user's own is never written."""
    with scratch_folder() as scratch:
        yield scratch / "index"


def is_in_repository(folder: Path) -> bool:
    """Return whether the folder is in a git work tree. A folder that the enclosing repository ignores is not."""
    try:
        if not shutil.which("git") or git(folder, "rev-parse", "--is-inside-work-tree").strip() != b"true":
            return False
        is_below_top = bool(git(folder, "rev-parse", "--show-prefix").strip())
        return not (is_below_top and git(folder, "check-ignore", ".", ok_codes=(0, 1)))
    except Refused as error:
        if "not a git repository" in str(error):
            return False
        raise
