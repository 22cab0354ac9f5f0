"""Detects whether a session changed the working folder, without writing to the folder or its repository."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from selector.base import layout
from selector.harnesses import PRESETS
from selector.runner.generated import is_generated_file
from selector.runner.git.program import git
from selector.runner.git.repository import is_in_repository
from selector.runner.process_table import files_being_written
from selector.store.drafts import scratch_folder

_MAX_FILES = 50_000  # the most files that are compared outside a git repository
_SUBMODULE = b"160000"
_GITIGNORE_LINES = {line.encode() for preset in PRESETS.values() for line in preset.gitignore_lines}
_STATE_FOLDERS = (layout.TRANSCRIPTS, layout.OUTBOX, layout.RUNNING)
_STATE_FILES = (f"{layout.LEDGER}*", layout.POSTERIORS, *(f"{folder}/*" for folder in _STATE_FOLDERS))


class FolderState(NamedTuple):
    """A snapshot of the working folder.

    `files` has a digest of each file that git does not ignore. Outside git, it has each file's size and mtime.
    """

    top: Path
    in_git: bool
    files: dict[str, bytes] | None  # None if there were too many
    tracked: frozenset[str] = frozenset()
    commit: str | None = None


def snapshot(folder: Path) -> FolderState:
    """Return the folder's current state. Raise `Refused` if it is in a repository that git cannot read."""
    if not is_in_repository(folder):
        files = dict(islice(_file_times(folder), _MAX_FILES + 1))
        return FolderState(folder, False, files if len(files) <= _MAX_FILES else None)
    top = Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    commit = git(top, "rev-parse", "--revs-only", "HEAD").decode().strip()
    tracked = frozenset(map(os.fsdecode, git(top, "ls-files", "-z").split(b"\0")))
    return FolderState(top, True, dict(_digests(top)), tracked, commit or None)


def has_changed(before: FolderState, after: FolderState, state: Path) -> bool | None:
    """Return whether any file differs, committed or not, or None if that is unknown.

    Files that a harness generates by itself, and selector's own files, do not count.
    """
    if before.files is None or after.files is None:
        return None
    if after.in_git != before.in_git:
        return True
    differing = {name for name, _ in before.files.items() ^ after.files.items()}
    differing -= {name for name in differing if _is_aider_gitignore_edit(name, before.files, after.files)}
    logs = files_being_written() if differing else set()
    return any(
        _is_work(before, name, name not in after.files, state) for name in differing if before.top / name not in logs
    )


def _is_aider_gitignore_edit(name: str, before: dict[str, bytes], after: dict[str, bytes]) -> bool:
    """Return whether the file is a .gitignore whose only change is the lines that aider adds by itself."""
    old, new = (set(files.get(name, b"").splitlines()) - {b""} for files in (before, after))
    return Path(name).name == ".gitignore" and b".aider*" in new and old <= new <= old | _GITIGNORE_LINES


def _is_work(before: FolderState, name: str, is_gone: bool, state: Path) -> bool:
    path = before.top / name
    if is_gone and path.name != ".gitignore" and os.path.lexists(path):  # the file still exists, but git now ignores it
        return False
    if _is_selector_file(path, before.top, state.resolve()):
        return False
    return name in before.tracked or not is_generated_file(name)


def _is_selector_file(path: Path, top: Path, state: Path) -> bool:
    """Return whether the path is selector's state inside the working folder, or the file that our output goes to."""
    if path.is_relative_to(state):
        inside = str(path.relative_to(state))
        if top.resolve() in state.parents or any(fnmatchcase(inside, each) for each in _STATE_FILES):
            return True
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False


def _digests(top: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the name and digest of each file.

    git does the hashing, using a copy of its index, so it reads only the files whose timestamps have changed.
    """
    with scratch_folder() as scratch:
        index = scratch / "index"
        with suppress(FileNotFoundError):
            shutil.copy2(top / os.fsdecode(git(top, "rev-parse", "--git-path", "index").removesuffix(b"\n")), index)
        dirty = git(top, "ls-files", "-z", "--modified", "--others", "--exclude-standard", index=index).split(b"\0")
        nested = [name for name in dirty if name.endswith(b"/")]
        gone = [name for name in dirty if name and not os.path.lexists(top / os.fsdecode(name))]
        folders = [name for name in dirty if _is_plain_folder(top / os.fsdecode(name))]  # folders that replaced a file
        files = list({*dirty} - {*gone, *folders, *nested})
        for options, names in ((["--force-remove"], gone + folders), (["--add", "--remove", "--info-only"], files)):
            listing = b"".join(name + b"\0" for name in names if name)
            git(top, "update-index", *options, "--replace", "-z", "--stdin", index=index, stdin=listing)
        entries = [entry.partition(b"\t") for entry in git(top, "ls-files", "-z", "--stage", index=index).split(b"\0")]
    for digest, _, name in entries:
        if digest.startswith(_SUBMODULE):
            nested.append(name + b"/")
        elif name == b".gitignore" or name.endswith(b"/.gitignore"):
            yield from _ignore_rules(top, os.fsdecode(name))
        elif name:
            yield os.fsdecode(name), digest
    for folder in map(os.fsdecode, nested):
        if (top / folder / ".git").exists():
            yield from ((folder + name, digest) for name, digest in _digests(top / folder))


def _is_plain_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and not (path / ".git").exists()


def _ignore_rules(top: Path, name: str) -> Iterator[tuple[str, bytes]]:
    with suppress(OSError):
        yield name, (top / name).read_bytes()


def _file_times(top: Path) -> Iterator[tuple[str, bytes]]:
    for folder, _, names in os.walk(top):
        for path in (Path(folder, name) for name in names):
            with suppress(OSError):
                status = path.lstat()
                yield str(path.relative_to(top)), b"%d %d" % (status.st_size, status.st_mtime_ns)
