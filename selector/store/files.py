"""File helpers: atomic, durable writes, and the translation of OS errors."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from stat import S_ISREG

from selector.base.errors import StorageFailed
from selector.store.drafts import draft_file

Signature = tuple[int, int, int]


@contextmanager
def storage_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageFailed(
            f"cannot {action}: {error.strerror or error}. Check the disk's free space and the folder's permissions."
        ) from error


def replace_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Replace a file whole or not at all. It keeps its mode and its owner, and `mode` is for a new one."""
    _replace_files({path: content}, mode)


def write_outputs(contents: Mapping[Path, bytes]) -> None:
    """Write files that the user named. None is replaced until all are on the disk.

    A device, a pipe or a name such as /dev/stdout cannot be replaced, and is written to.
    """
    streams = [path for path in contents if _is_stream(path)]
    for path in contents:
        if path.exists() and not os.access(path, os.W_OK):  # a rename would not ask
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    for path in streams:
        with path.open("ab") as stream:
            stream.write(contents[path])
    _replace_files({path: content for path, content in contents.items() if path not in streams})


def _is_stream(path: Path) -> bool:
    with suppress(FileNotFoundError):
        if not S_ISREG(path.stat().st_mode):
            return True
    if path.parent.resolve().match("/proc/*/fd") or path.parent.resolve() == Path("/dev/fd"):
        return True
    return path.is_symlink() and _is_stream(path.parent / path.readlink())


def _replace_files(contents: Mapping[Path, bytes], mode: int = 0o666) -> None:
    with ExitStack() as stack:
        finals = {}
        for path, content in contents.items():
            final = path.resolve() if path.is_symlink() else path
            draft, descriptor = stack.enter_context(draft_file(final, mode))
            with suppress(FileNotFoundError):
                inherit(descriptor, final.stat())
            with open(descriptor, "wb", closefd=False) as file:
                file.write(content)
            flush_to_disk(descriptor)
            finals[draft] = final
        for draft, final in finals.items():
            draft.replace(final)


def inherit(file: int | Path, old: os.stat_result) -> None:
    """Give a file the owner and the mode of the one that it replaces."""
    with suppress(OSError):  # only root may give a file away
        os.chown(file, old.st_uid, old.st_gid)
    os.chmod(file, old.st_mode)  # noqa: PTH101, as it may be a descriptor


def flush_to_disk(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache. Some file systems there offer nothing better."""
    if (full_flush := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        with suppress(OSError):
            fcntl.fcntl(descriptor, full_flush)
            return
    os.fsync(descriptor)


def flush_file(path: Path) -> None:
    with path.open("rb") as file:
        flush_to_disk(file.fileno())


def sync_folder(folder: Path) -> None:
    """Fsync a folder, so that a rename in it survives a power failure."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        flush_to_disk(descriptor)
    finally:
        os.close(descriptor)


def unused_name(path: Path, label: str) -> Path:
    """Return an unused, timestamped name next to `path`, for setting the file aside."""
    stem = f"{path.name}.{label}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    names = (path.with_name(f"{stem}-{n}" if n else stem) for n in count())
    return next(name for name in names if not (name.exists() or name.with_name(f"{name.name}-wal").exists()))


def signature(path: Path) -> Signature | None:
    """Return a value that changes whenever the file does, or None if the file is missing."""
    try:
        stat = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
