"""Tells whether a folder is on a file system whose locks and shared memory cannot be relied on."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

_UNSAFE = re.compile(
    r"nfs\d*|cifs|smb\w*|afpfs|webdav|davfs|afs|ceph|glusterfs|lustre|gpfs|beegfs|gfs2|ocfs2"  # over a network
    r"|9p|v9fs|drvfs|virtiofs|vboxsf|vmhgfs|prl_fs|fakeowner"  # shared with the host of a virtual machine or of WSL
    r"|(?!fuse\.fuse-overlayfs$)\w*fuse.*"  # but not the root of a rootless container, which is a local disk
)
_MACOS_DATA = "/System/Volumes/Data"  # macOS shows this volume's folders at the root too, and not by symbolic links


@lru_cache(maxsize=64)
def mount_warnings(folder: Path) -> tuple[str, ...]:
    import psutil  # slow to import, and a select does not need it

    try:
        mounts = [(each.mountpoint, each.fstype) for each in psutil.disk_partitions(all=True)]
    except OSError:  # a sandbox may hide /proc
        return ()
    point, kind = _mount_of(folder.resolve(), mounts)
    if not _UNSAFE.fullmatch(kind):
        return ()
    return (
        f"{folder} is on a network or shared file system ({kind}, mounted at {point}), where locks and writes may"
        " fail in silence and grades be lost. Move it to a local disk; other machines can reach its daemon with --url.",
    )


def _mount_of(path: Path, mounts: Iterable[tuple[str, str]]) -> tuple[str, str]:
    """Return the deepest mount that holds the path. Of several at one point, the last hides the others."""
    path, depth, found = _from_root(str(path)), 0, ("", "")
    for point, kind in mounts:
        if path.is_relative_to(top := _from_root(point)) and len(top.parts) >= depth:
            depth, found = len(top.parts), (point, kind)
    return found


def _from_root(path: str) -> Path:
    return Path(path.removeprefix(_MACOS_DATA) or "/")
