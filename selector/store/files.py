"""Writing files so that a crash leaves the old one or the new one."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from selector.base.errors import StorageFailed

Signature = tuple[int, int, int]


@contextmanager
def storage_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageFailed(
            f"cannot {doing}: {error.strerror or error}. Check the disk's free space and the folder's permissions."
        ) from error


def replace_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Only for the holder of the lock, since every writer would use the same temporary name."""
    if path.is_symlink():
        path = path.resolve()
    temporary = path.with_name(f".{path.name}.tmp")
    try:
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), path.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError:
        with suppress(OSError):
            temporary.unlink()
        raise


def sync_folder(folder: Path) -> None:
    """Make a rename in this folder outlast a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def unused_name(path: Path, label: str) -> Path:
    """A name beside `path` under which to keep it."""
    stem = f"{path.name}.{label}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    names = (path.with_name(f"{stem}-{n}" if n else stem) for n in count())
    return next(name for name in names if not name.exists())


def signature(path: Path) -> Signature | None:
    """Changes when the file does. None if it is missing."""
    try:
        stat = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
