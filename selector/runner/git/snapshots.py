"""A snapshot of a working tree, and the commits that hold one.

The last commit has the files, so that `git show` and `git restore` work on it. Its ancestors have what a tree cannot:
a record of exact modes and empty folders, the index, and the commits that HEAD, branches and stashes pointed to.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from selector.runner.git.blobs import FileEntry
from selector.runner.git.positions import IDENTITY, GitPosition
from selector.runner.git.program import git, joined, split, text_of
from selector.runner.git.repository import spare_index

_RECORD = "record.json"


class TreeSnapshot(NamedTuple):
    """Every name is relative to the top of the working tree, whose own name is empty."""

    entries: dict[str, FileEntry]
    positions: dict[str, GitPosition]  # of the repository, and of each one inside it
    git_folders: set[str]  # each `.git` folder below the top
    ignored: set[str]
    left_alone: set[str]  # selector's own files, other working trees, and what cannot be read
    staged: set[str]  # the blobs in the index
    commit: str = ""  # once it is saved
    taken: float = 0.0  # when the scan of a start began

    def differences(self, other: "TreeSnapshot") -> list[str]:
        skipped = self.left_alone | other.left_alone
        return sorted({name for name, _ in self.entries.items() ^ other.entries.items()} - skipped)

    def same_as(self, other: "TreeSnapshot") -> bool:
        if self.differences(other) or (self.git_folders, *self.positions) != (other.git_folders, *other.positions):
            return False
        return all(position.same_as(other.positions[name]) for name, position in self.positions.items())


def save(top: Path, snapshot: TreeSnapshot, subject: str, owner: str, start: TreeSnapshot | None = None) -> str:
    """Return a new commit that holds the snapshot. With `start`, its change is the difference from that."""

    def commit(tree: str, parents: Iterable[str], message: str) -> str:
        options = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
        env = IDENTITY | {"GIT_AUTHOR_EMAIL": owner, "GIT_AUTHOR_DATE": "", "GIT_COMMITTER_DATE": ""}
        return text_of(git(top, "commit-tree", "--no-gpg-sign", *options, tree, stdin=joined([message]), env=env))

    files, held = _tree(top, {name: entry for name, entry in snapshot.entries.items() if entry.blob})
    tips = snapshot.positions[""].commits_since(start.positions[""] if start else None)
    parent = commit(_record_tree(top, snapshot, held), tips.values(), "The state of git")
    if start:  # a commit of its own, because `git show` prints no plain difference for a merge
        parent = commit(f"{start.commit}^{{tree}}", (start.commit, parent), "The start")
    return commit(files, [parent], "\n".join([subject, "", *_places(snapshot, start)]))


def load_start(top: Path, commit: str) -> TreeSnapshot:
    """Read a snapshot that was saved without a `start`."""
    entries, positions, taken, *sets = json.loads(git(top, "cat-file", "blob", f"{commit}^:{_RECORD}"))
    git_folders, ignored, left_alone = map(set, sets)
    entries = {name: FileEntry(*entry) for name, entry in entries.items()}
    positions = {name: GitPosition.parsed(fields) for name, fields in positions.items()}
    return TreeSnapshot(entries, positions, git_folders, ignored, left_alone, set(), commit, taken)


def _places(snapshot: TreeSnapshot, start: TreeSnapshot | None) -> Iterable[str]:
    for folder, position in snapshot.positions.items():
        for name, tip in position.commits_since(start.positions.get(folder) if start else None).items():
            yield f"{name} was at {tip}" + f" in {folder}" * bool(folder)


def _record_tree(top: Path, snapshot: TreeSnapshot, held: set[str]) -> str:
    """Return a tree with the record, and with every blob that git would otherwise collect as garbage."""
    sets = snapshot.git_folders, snapshot.ignored, snapshot.left_alone
    record = json.dumps([snapshot.entries, snapshot.positions, snapshot.taken, *map(sorted, sets)]).encode()
    groups = snapshot.entries, *(position.files for position in snapshot.positions.values())
    blobs = (snapshot.staged | {entry.blob for group in groups for entry in group.values()}) - held - {""}
    named = {blob: blob for blob in blobs} | {_RECORD: text_of(git(top, "hash-object", "-w", "--stdin", stdin=record))}
    return text_of(git(top, "mktree", stdin=joined(f"100644 blob {blob}\t{name}" for name, blob in named.items())))


def _tree(top: Path, files: Mapping[str, FileEntry]) -> tuple[str, set[str]]:
    """Return a tree of the files, and its blobs. git leaves out a few names, such as a submodule's `.git`."""
    lines = joined((f"{entry.git_mode} {entry.blob}\t{name}" for name, entry in files.items()), "\0")
    with spare_index() as index:
        whole = ("-c", "core.sparseCheckout=false", "-c", "core.ignoreCase=false")
        git(top, *whole, "update-index", "-z", "--index-info", index=index, stdin=lines)
        tree = text_of(git(top, *whole, "write-tree", index=index))
    return tree, {line.split(maxsplit=3)[2] for line in split(git(top, "ls-tree", "-r", "-z", tree), "\0")}
