"""File helpers: atomic, durable writes, and the translation of OS errors."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from selector.base.errors import StorageFailed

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
    """Replace a file atomically. The caller must hold the lock, because all writers use the same temporary name."""
    if path.is_symlink():
        path = path.resolve()
    temporary = path.with_name(f".{path.name}.tmp")
    try:
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), path.stat().st_mode)
            file.write(content)
            file.flush()
            flush_to_disk(file.fileno())
        temporary.replace(path)
    except OSError:
        with suppress(OSError):
            temporary.unlink()
        raise


def flush_to_disk(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache. Some file systems there offer nothing better."""
    if (full_flush := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        with suppress(OSError):
            fcntl.fcntl(descriptor, full_flush)
            return
    os.fsync(descriptor)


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
    return next(name for name in names if not name.exists())


def signature(path: Path) -> Signature | None:
    """Return a value that changes whenever the file does, or None if the file is missing."""
    try:
        stat = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
