"""Resolves the state folder, its socket address, and lists of daemon URLs."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from selector.base import layout
from selector.base.errors import Refused

_LONGEST_SOCKET_PATH = 103  # 107 bytes on Linux, and a little less on the BSDs
_OWN_DESCRIPTORS = Path("/proc/self/fd")


def state_folder(given: str | os.PathLike[str] | None = None) -> Path:
    """Return the given state folder, else $SELECTOR_STATE, else the XDG default.

    The default is never the current directory, because every worktree would then have its own posteriors.
    """
    if given == "":
        raise Refused("the state folder's name is empty; if it comes from a shell variable, check that it is set")
    if chosen := given or os.environ.get("SELECTOR_STATE"):
        return Path(chosen).expanduser().absolute()
    base = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".local/state") / "selector"


def split_urls(urls: str | Iterable[str]) -> list[str]:
    """Return the distinct URLs in one or several comma-separated strings."""
    parts = (part.strip() for text in ([urls] if isinstance(urls, str) else urls) for part in text.split(","))
    return list(dict.fromkeys(filter(None, parts)))


@contextmanager
def socket_address(root: Path) -> Iterator[str]:
    """Yield an address for the folder's socket that fits the length limit, however long the folder's path is."""
    path = root / layout.SOCKET
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        yield str(path)
    elif _OWN_DESCRIPTORS.is_dir():  # this needs no folder that can be written to
        descriptor = os.open(root, os.O_RDONLY)
        try:
            yield f"{_OWN_DESCRIPTORS}/{descriptor}/{layout.SOCKET}"
        finally:
            os.close(descriptor)
    else:
        from tempfile import TemporaryDirectory

        with TemporaryDirectory(prefix="selector-", dir="/tmp") as short:  # $TMPDIR may itself be too long
            Path(short, "state").symlink_to(root)
            yield f"{short}/state/{layout.SOCKET}"
