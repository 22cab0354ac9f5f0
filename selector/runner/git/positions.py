"""Reads and puts back where a repository stands: HEAD, branches, the stash, the index, and any merge or rebase."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from selector.base.errors import Refused
from selector.runner.git.blobs import BlobStore, FileEntry
from selector.runner.git.program import ANY_CODE, git, joined, split, text_of
from selector.runner.git.repository import SUBMODULE, IndexLine, Repository

_HEADS = "refs/heads/"
_SPECIAL_REFS = ("ORIG_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "AUTO_MERGE")
_STEP_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")
_FILES = ("index", "info/exclude", "info/sparse-checkout", "MERGE_*", "SQUASH_MSG", "BISECT_*")
_LOCK_WAIT = 2.0
# git wants a name even for a line in a reflog.
IDENTITY = {f"GIT_{role}_{part}": "selector" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


class GitPosition(NamedTuple):
    branch: str  # empty if HEAD is detached
    commit: str  # empty before the first commit
    refs: dict[str, str]  # the branches and the special refs
    stashes: list[str]  # "COMMIT MESSAGE", the newest first
    files: dict[str, FileEntry]  # in git's own folder
    staged: str  # a digest of what the index holds, which unlike its bytes does not change with `git status`
    index_time: int
    moves: int  # the length of HEAD's reflog

    @classmethod
    def parsed(cls, fields: list[Any]) -> "GitPosition":
        position = cls(*fields)
        return position._replace(files={name: FileEntry(*entry) for name, entry in position.files.items()})

    @property
    def is_midway(self) -> bool:
        """Whether a merge, a rebase, a cherry-pick or a revert is in progress."""
        steps = any(name.startswith(("MERGE_HEAD", *_STEP_FOLDERS)) for name in self.files)
        return steps or not {"CHERRY_PICK_HEAD", "REVERT_HEAD"}.isdisjoint(self.refs)

    def same_as(self, other: "GitPosition") -> bool:
        mine, theirs = ((each.branch, each.commit, each.staged, each.is_midway) for each in (self, other))
        return mine == theirs

    def commits_since(self, start: "GitPosition | None") -> dict[str, str]:
        """Return a description and the id of each commit that `start` does not have in the same place."""
        refs, stashes = (start.refs, start.stashes) if start else (self.refs, [])
        found = {"HEAD": self.commit} if self.commit else {}
        found |= {name: tip for name, tip in self.refs.items() if name.startswith(_HEADS) and refs.get(name) != tip}
        return found | {f"stash@{{{n}}}": each.split()[0] for n, each in enumerate(self.stashes) if each not in stashes}


def read_position(repository: Repository, index: list[IndexLine], blobs: BlobStore) -> GitPosition:
    top, folder = repository.top, repository.git_folder
    names = ("HEAD", *_SPECIAL_REFS)
    answers = split(git(top, "cat-file", "--batch-check=%(objectname)", stdin=joined(names)))
    refs = {name: answer for name, answer in zip(names, answers, strict=True) if " " not in answer}
    listing = split(git(top, "for-each-ref", "--format=%(refname) %(objectname)", _HEADS, "refs/stash"))
    refs |= {name: tip for name, _, tip in (line.partition(" ") for line in listing)}
    paths = {path: path.lstat() for path in _own_files(folder)}
    return GitPosition(
        branch=text_of(git(top, "symbolic-ref", "-q", "HEAD", ok_codes=(0, 1))),
        commit=refs.pop("HEAD", ""),
        stashes=_reflog(top, "refs/stash", "%H %gs") if refs.pop("refs/stash", "") else [],
        refs=refs,
        files={str(path.relative_to(folder)): entry for path, entry in blobs.store(paths).items()},
        staged=blake2b(ascii(index).encode(), digest_size=16).hexdigest(),
        index_time=paths[folder / "index"].st_mtime_ns if folder / "index" in paths else 0,
        moves=len(_reflog(top, "HEAD", "%H")),
    )


def staged_blobs(index: list[IndexLine]) -> set[str]:
    """Return the blobs in the index, but for those that a partial clone may not have."""
    return {line.blob for line in index if line.mode != SUBMODULE and line.tag != "S"}


def leftover_locks(repository: Repository, position: GitPosition) -> list[Path]:
    """Return the locks of git's that are still there after a wait. A git command that is killed leaves its lock."""
    locks = [repository.git_folder / "index.lock", repository.git_folder / "HEAD.lock"]
    locks += [repository.common / f"{position.branch}.lock"] if position.branch else []
    deadline = time.monotonic() + _LOCK_WAIT
    while (locks := [lock for lock in locks if lock.exists()]) and time.monotonic() < deadline:
        time.sleep(0.05)
    return locks


def put_back_position(repository: Repository, start: GitPosition, now: GitPosition, blobs: BlobStore) -> None:
    """Move the repository from `now` to `start`. What belongs to its other working trees is left alone."""
    top, others = repository.top, _other_branches(repository)
    ours = _branches_used(repository, start, now) - (set(others) - {now.branch})
    deleted = set() if others else start.refs.keys() - now.refs.keys()
    changed = [name for name in {*ours, *deleted, *_SPECIAL_REFS} if start.refs.get(name) != now.refs.get(name)]
    for name in sorted(changed, key=lambda name: name in start.refs):  # "a/b" must go before "a" can come back
        _move(top, "update-ref", "--no-deref", *([name, start.refs[name]] if name in start.refs else ["-d", name]))
    if start.branch and start.branch != now.branch:
        _move(top, "symbolic-ref", "HEAD", start.branch)
    elif not start.branch and (now.branch or now.commit != start.commit):
        # `git status` takes what HEAD is detached at from the last reflog line of this form.
        switch = f"checkout: moving from {now.branch.removeprefix(_HEADS) or now.commit} to {start.commit}"
        git(top, "update-ref", "-m", switch, "--no-deref", "HEAD", start.commit, env=IDENTITY)
    _put_back_stashes(top, start, now, ours if others else None)
    _put_back_files(repository.git_folder, start, now, blobs)


def _move(top: Path, command: str, *arguments: str) -> None:
    git(top, command, "-m", "selector: put back", *arguments, env=IDENTITY)


def _own_files(folder: Path) -> Iterator[Path]:
    for pattern in (*_FILES, *(f"{name}/**/*" for name in _STEP_FOLDERS)):
        yield from (path for path in folder.glob(pattern) if path.is_file())


def _reflog(top: Path, ref: str, form: str) -> list[str]:
    return split(git(top, "log", "-g", "--no-show-signature", f"--format={form}", ref, "--", ok_codes=ANY_CODE))


def _other_branches(repository: Repository) -> list[str]:
    """Return the branch of each of the repository's other working trees, which is empty where HEAD is detached."""
    folders = {repository.common, *(repository.common / "worktrees").glob("*")} - {repository.git_folder}
    if repository.is_linked and git(repository.common, "--git-dir=.", "rev-parse", "--is-bare-repository") == b"true\n":
        folders.remove(repository.common)
    question = ("symbolic-ref", "-q", "HEAD")
    return [text_of(git(repository.top, f"--git-dir={each}", *question, ok_codes=ANY_CODE)) for each in folders]


def _branches_used(repository: Repository, start: GitPosition, now: GitPosition) -> set[str]:
    """Return the branches that this working tree has been on since `start`."""
    moves = _reflog(repository.top, "HEAD", "%gs")[: now.moves - start.moves] if now.moves > start.moves else []
    switches = (re.fullmatch(r"checkout: moving from (\S+) to (\S+)", move) for move in moves)
    used = {_HEADS + name for switch in switches if switch for name in switch.groups()}
    used |= {found[1] for move in moves if (found := re.search(r"\(finish\): returning to (refs/heads/\S+)", move))}
    return (used | {start.branch, now.branch}) - {""}


def _put_back_stashes(top: Path, start: GitPosition, now: GitPosition, branches: set[str] | None) -> None:
    """All working trees share one stash, so if there are several, only the entries made on `branches` are touched."""

    def is_ours(stash: str) -> bool:
        made_on = re.match(r"\w+ (?:WIP on|On) ([^:]+):", stash)
        return branches is None or bool(made_on and _HEADS + made_on[1] in branches)

    for number, stash in reversed(list(enumerate(now.stashes))):
        if stash not in start.stashes and is_ours(stash):
            git(top, "stash", "drop", "-q", f"stash@{{{number}}}", env=IDENTITY)
    for stash in reversed(start.stashes):
        if stash not in now.stashes and is_ours(stash):
            commit, _, message = stash.partition(" ")
            git(top, "stash", "store", "-q", "-m", message, commit, env=IDENTITY)


def _put_back_files(folder: Path, start: GitPosition, now: GitPosition, blobs: BlobStore) -> None:
    for name in now.files.keys() - start.files.keys():
        (folder / name).unlink(missing_ok=True)
    for name in _STEP_FOLDERS:
        if not any(each.startswith(f"{name}/") for each in start.files):
            shutil.rmtree(folder / name, ignore_errors=True)
    if differing := [name for name, entry in start.files.items() if now.files.get(name) != entry]:
        with blobs.writing() as write:
            for name in differing:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write(folder / name, start.files[name])
    if "index" in differing:  # git trusts an entry's times only if they are older than the index itself
        os.utime(folder / "index", ns=(start.index_time, start.index_time))


def index_if_readable(repository: Repository) -> list[IndexLine]:
    with suppress(Refused):
        return repository.index_lines()
    return []
