"""Drafts: files and folders that either take their final name or are removed.

A draft is locked for as long as its process lives. So one that is not locked belonged to a process that was killed,
and whoever next makes a draft in that folder removes it.
"""

import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from selector.base import layout

_NAME_KEPT = 40  # characters, so that a file whose name is as long as can be still has a draft


@contextmanager
def draft_file(final: Path, mode: int = 0o666) -> Iterator[tuple[Path, int]]:
    """Yield a new file beside `final`, and a descriptor to write to it. It is removed unless the block renames it."""
    with _draft(final, lambda path: os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)) as made:
        yield made


@contextmanager
def draft_folder(final: Path) -> Iterator[Path]:
    """Yield a new private folder beside `final`. It is removed unless the block renames it."""
    with _draft(final, _new_folder) as (path, _):
        yield path


@contextmanager
def scratch_folder(name: str = "selector") -> Iterator[Path]:
    """Yield a new private folder in $TMPDIR, which is removed afterwards."""
    from tempfile import gettempdir

    with _draft(Path(gettempdir(), name), _new_folder, hidden=False) as (path, _):
        yield path


def claim(descriptor: int, path: Path) -> bool:
    """Lock a draft that was just made. Return False if a sweep took it first."""
    with suppress(OSError):  # where nothing can be locked, nothing is swept either
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    return os.path.lexists(path)


def sweep(folder: Path, suffix: str = layout.DRAFT) -> None:
    """Remove this user's drafts in the folder that no process holds."""
    with suppress(OSError), os.scandir(folder) as entries:
        for path in [Path(entry.path) for entry in entries if entry.name.endswith(suffix)]:
            with suppress(OSError):
                _remove_if_abandoned(path)


def _remove_if_abandoned(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        if os.fstat(descriptor).st_uid == os.geteuid():
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), path.lstat()):
                _remove(path)
    finally:
        os.close(descriptor)


@contextmanager
def _draft(final: Path, create: Callable[[Path], int | None], hidden: bool = True) -> Iterator[tuple[Path, int]]:
    sweep(final.parent)
    while True:
        path = final.with_name(f"{'.' * hidden}{final.name[:_NAME_KEPT]}-{os.urandom(6).hex()}{layout.DRAFT}")
        descriptor = None
        try:
            if (descriptor := create(path)) is not None and claim(descriptor, path):
                yield path, descriptor
                return
        finally:
            _remove(path)
            if descriptor is not None:
                os.close(descriptor)


def _new_folder(path: Path) -> int | None:
    path.mkdir(mode=0o700)
    try:
        return os.open(path, os.O_RDONLY)
    except FileNotFoundError:  # a sweep took it
        return None


def _remove(path: Path) -> None:
    with suppress(OSError):
        if stat.S_ISDIR(path.lstat().st_mode):
            from shutil import rmtree

            rmtree(path, ignore_errors=True)
        else:
            path.unlink()
