"""Copies files into git's object store and out again, byte for byte: no filter or line-ending rule applies."""

import os
import stat
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from selector.base.errors import StorageFailed
from selector.runner.git.program import COMMAND, git, joined, split
from selector.store.drafts import scratch_folder

_SETTLED_NS = 2 * 10**9  # a newer file could change again without a change in its times, on a coarse clock
_DRAFT = ".selector-draft"


class FileEntry(NamedTuple):
    """A file, a symbolic link or a folder. A folder has no blob."""

    mode: int
    blob: str = ""

    @property
    def git_mode(self) -> str:
        return "120000" if stat.S_ISLNK(self.mode) else "100755" if self.mode & stat.S_IXUSR else "100644"


WriteFile = Callable[[Path, FileEntry], None]


class BlobStore:
    """The objects of the repository at `top`. A file that has not changed since it was last stored is not read."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self._settled: dict[tuple[int, ...], str] = {}
        self._seen: dict[Path, tuple[int, ...]] = {}

    def store(self, files: Mapping[Path, os.stat_result]) -> dict[Path, FileEntry]:
        marks = {path: _mark(status) for path, status in files.items() if not stat.S_ISDIR(status.st_mode)}
        settled_before = time.time_ns() - _SETTLED_NS
        blobs = {path: self._settled[mark] for path, mark in marks.items() if mark in self._settled}
        blobs |= self._hash({path: files[path] for path in marks if path not in blobs})
        self._settled |= {marks[path]: blob for path, blob in blobs.items() if files[path].st_ctime_ns < settled_before}
        self._seen |= marks
        return {path: FileEntry(status.st_mode, blobs.get(path, "")) for path, status in files.items()}

    def holds(self, path: Path) -> bool:
        """Return whether the file is still as it was when it was last stored."""
        # Not the change time, which moves when another hard link to the file is removed.
        return self._seen.get(path, ())[:-1] == _mark(path.lstat())[:-1]

    def _hash(self, files: Mapping[Path, os.stat_result]) -> dict[Path, str]:
        if not files:
            return {}
        with scratch_folder() as scratch:
            sources = []
            for number, (path, status) in enumerate(files.items()):
                if is_link := stat.S_ISLNK(status.st_mode):  # git would follow it
                    Path(scratch, str(number)).write_bytes(os.readlink(bytes(path)))  # noqa: PTH115, as Path tidies it
                sources.append(_quoted(Path(scratch, str(number)) if is_link else path))
            blobs = git(self.top, "hash-object", "-w", "--no-filters", "--stdin-paths", stdin=joined(sources))
        return dict(zip(files, split(blobs), strict=True))

    @contextmanager
    def writing(self) -> Iterator[WriteFile]:
        """Yield a function that writes a stored file or link to a path, in one step."""
        pipe, command = subprocess.PIPE, [*COMMAND, "cat-file", "--batch"]
        with subprocess.Popen(command, cwd=self.top, stdin=pipe, stdout=pipe, process_group=0) as reader:

            def write(path: Path, entry: FileEntry) -> None:
                (draft := path.with_name(_DRAFT)).unlink(missing_ok=True)
                if stat.S_ISLNK(entry.mode):
                    draft.symlink_to(b"".join(_chunks(reader, entry.blob)))
                else:
                    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                        file.writelines(_chunks(reader, entry.blob))
                    draft.chmod(stat.S_IMODE(entry.mode))
                draft.replace(path)

            yield write


def _chunks(reader: "subprocess.Popen[bytes]", blob: str) -> Iterator[bytes]:
    assert reader.stdin
    assert reader.stdout
    reader.stdin.write(f"{blob}\n".encode())
    reader.stdin.flush()
    header = reader.stdout.readline().split()
    left = int(header[2]) if len(header) == 3 else -1
    while left > 0 and (chunk := reader.stdout.read(min(left, 2**20))):
        left -= len(chunk)
        yield chunk
    if left:
        raise StorageFailed(f"git cannot read the saved file {blob}; check the repository with `git fsck`")
    reader.stdout.read(1)


def _mark(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _quoted(path: Path) -> str:
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
    return f'"{escaped}"'
