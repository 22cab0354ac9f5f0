"""Where a state folder and its socket are."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from selector.base import layout
from selector.base.errors import Refused

_LONGEST_SOCKET_PATH = 103  # 107 bytes on Linux, and a little less on the BSDs


def state_folder(given: str | os.PathLike[str] | None = None) -> Path:
    """Never the current directory by default: every worktree would grow posteriors of its own."""
    if given == "":
        raise Refused("the state folder's name is empty; if it comes from a shell variable, check that it is set")
    if chosen := given or os.environ.get("SELECTOR_STATE"):
        return Path(chosen).expanduser().absolute()
    base = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".local/state") / "selector"


def split_urls(urls: str | Iterable[str]) -> list[str]:
    """Several may stand in one text, with commas between them."""
    parts = (part.strip() for text in ([urls] if isinstance(urls, str) else urls) for part in text.split(","))
    return list(dict.fromkeys(filter(None, parts)))


@contextmanager
def socket_address(root: Path) -> Iterator[str]:
    """A name for the folder's socket that is short enough to bind or connect to, however deep the folder."""
    path = root / layout.SOCKET
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        yield str(path)
        return
    descriptor = os.open(root, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{layout.SOCKET}"
    finally:
        os.close(descriptor)
