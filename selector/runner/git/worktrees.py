"""Makes a linked working tree that starts as a copy of the user's, and turns its change into a branch."""

import os
import shutil
import stat
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from selector.base.errors import Refused
from selector.base.validation import quoted
from selector.runner.generated import is_cache, is_generated
from selector.runner.git.keeper import TreeKeeper, changed_files
from selector.runner.git.positions import IDENTITY
from selector.runner.git.program import ANY_CODE, git, joined, split, text_of
from selector.runner.git.refs import safe_name
from selector.runner.git.repository import SUBMODULE, Repository, spare_index
from selector.runner.git.scan import with_parents
from selector.runner.git.snapshots import TreeSnapshot

_EDITABLE_INSTALLS = ("*.pth", "__editable__*.py")


def add_worktree(source: TreeKeeper, path: Path) -> list[str]:
    """Make the working tree at `path`, with the source's files and index. Return warnings about it."""
    work = source.scan()
    position = work.positions[""]
    if not position.commit:
        raise Refused("git makes no worktree before the first commit; make one, or leave out --worktree")
    if position.is_midway:
        raise Refused("a worktree cannot take over the merge or rebase in progress; finish it, or leave out --worktree")
    git(source.top, "worktree", "add", "--detach", "--no-checkout", str(path), position.commit, env=IDENTITY)
    git_folder = Repository.around(path).git_folder
    for shared in source.repository.git_folder.glob("sharedindex.*"):
        shutil.copy(shared, git_folder)
    with source.blobs.writing() as write:
        if "index" in position.files:
            write(git_folder / "index", position.files["index"])
        for name, entry in sorted(work.entries.items()):
            if not entry.blob:
                (path / name).mkdir(stat.S_IMODE(entry.mode) | stat.S_IRWXU)
            elif Path(name).name != ".git":  # it would lead to the user's own submodule
                write(path / name, entry)
    for name in work.ignored - work.left_alone:
        _link(source.top, path, name, work)
    return list(_editable_installs(source.top, work))


def _link(top: Path, path: Path, name: str, work: TreeSnapshot) -> None:
    """Link to an ignored file. A folder gets a link for each child, since a rule such as `.venv/` matches no link."""
    theirs, ours = top / name, path / name
    if is_cache(name) or theirs in path.parents or not ours.parent.is_dir():
        return
    if theirs.is_symlink() or not theirs.is_dir():
        if os.path.lexists(ours):
            return
        if theirs.name == ".gitignore":  # git does not follow a link to one
            shutil.copy(theirs, ours)
        else:
            ours.symlink_to(theirs)
        return
    ours.mkdir(exist_ok=True)
    with suppress(PermissionError):
        for child in (f"{name}/{each.name}" for each in theirs.iterdir() if each.name != ".git"):
            if child in work.entries:
                _link(top, path, child, work)
            elif not is_cache(child):
                (path / child).symlink_to(top / child)


def _editable_installs(top: Path, work: TreeSnapshot) -> Iterator[str]:
    """Yield a warning for each virtual environment that imports from the user's folder, whatever the current one."""
    for folder in sorted({*work.ignored, *(name.rpartition("/")[0] for name in work.ignored)}):
        files = (file for each in _EDITABLE_INSTALLS for file in (top / folder).glob(f"lib/*/site-packages/{each}"))
        with suppress(OSError):
            if any(bytes(top) in file.read_bytes() for file in files):
                yield (
                    f"{quoted(folder)} has an editable install of {top}, so a check may test that code and not the"
                    " worktree's; put the worktree first, as in --check 'PYTHONPATH=src pytest'"
                )


def remove_worktree(repository: Repository, path: Path) -> None:
    for folder, children, _ in os.walk(path):  # a session may have left folders that cannot be written
        for child in (Path(folder, name) for name in children):
            with suppress(OSError):
                if not (child.is_symlink() or os.access(child, os.R_OK | os.W_OK | os.X_OK)):
                    child.chmod(stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)
    git(repository.top, "worktree", "remove", "--force", "--force", str(path), ok_codes=ANY_CODE)


def commit_start(keeper: TreeKeeper, start: TreeSnapshot) -> str:
    """Return HEAD, or a commit on top of it with the uncommitted work. Unlike a snapshot, it is made with filters."""
    head = start.positions[""].commit
    with spare_index() as index:
        with suppress(FileNotFoundError):
            shutil.copy(keeper.repository.git_folder / "index", index)
        git(keeper.top, "-c", "core.safecrlf=false", "add", "--all", index=index)
        tree = text_of(git(keeper.top, "write-tree", index=index))
    if tree == text_of(git(keeper.top, "rev-parse", f"{head}^{{tree}}")):
        return head
    return _commit(keeper.top, tree, head, f"Uncommitted work from before task {keeper.task}")


def branch_of_change(keeper: TreeKeeper, start: TreeSnapshot, work: TreeSnapshot, base: str) -> tuple[str, list[str]]:
    """Commit the change from `start` to `work` on top of `base`. Return its new branch, and the files left out."""
    top = keeper.top
    listing = (line.partition("\t") for line in split(git(top, "ls-tree", "-r", "-z", base), "\0"))
    in_base = {name: facts.split()[0] for facts, _, name in listing}
    nested = {name for name, mode in in_base.items() if mode == SUBMODULE} | work.positions.keys()
    names = [name for name in changed_files(start, work) if name in in_base or not is_generated(name)]
    left_out = [name for name in names if not nested.isdisjoint(with_parents([name]))]
    present = {name for name in names if name in work.entries and work.entries[name].blob}
    with spare_index() as index:
        git(top, "read-tree", base, index=index)
        for option, group in (("--force-remove", set(names) - present), ("--add", present)):
            update = ("-c", "core.safecrlf=false", "update-index", option, "--replace", "-z", "--stdin")
            git(top, *update, index=index, stdin=joined(group - set(left_out), "\0"))
        tree = text_of(git(top, "write-tree", index=index))
    return _branch(top, keeper.task, tree, base), left_out


def last_branch(top: Path, task: str) -> str | None:
    taken = _branches(top)
    return next(reversed(list(takewhile(taken.__contains__, _branch_names(task, taken)))), None)


def _branch(top: Path, task: str, tree: str, base: str) -> str:
    """Never moves a branch. One that has this very change is from a run that was killed just after it made it."""
    taken = _branches(top)
    name = next(name for name in _branch_names(task, taken) if taken.get(name) in (None, f"{tree} {base}"))
    if name not in taken:
        git(top, "update-ref", f"refs/heads/{name}", _commit(top, tree, base, f"Solve task {task}"), "", env=IDENTITY)
    return name


def _branches(top: Path) -> dict[str, str]:
    """Return the tree and the parents of each branch whose name could be one of ours."""
    form, patterns = "--format=%(refname:lstrip=2) %(tree) %(parent)", ("refs/heads/selector*", "refs/heads/selector")
    lines = (line.partition(" ") for line in split(git(top, "for-each-ref", form, *patterns)))
    return {name: change for name, _, change in lines}


def _branch_names(task: str, taken: Container[str]) -> Iterator[str]:
    stem = f"selector{'-' if 'selector' in taken else '/'}{safe_name(task)}"  # git cannot have both "a" and "a/b"
    return (f"{stem}.{number}" if number > 1 else stem for number in count(1))


def _commit(top: Path, tree: str, parent: str, subject: str) -> str:
    """Commit in the user's name if git knows it."""
    arguments, message = ("commit-tree", "--no-gpg-sign", "-p", parent, tree), joined([subject])
    try:
        return text_of(git(top, *arguments, stdin=message))
    except Refused:
        return text_of(git(top, *arguments, stdin=message, env=IDENTITY))
