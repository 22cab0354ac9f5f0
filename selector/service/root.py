"""A state folder: the bandit at its root, the named bandits in subfolders, and the lock that covers them all."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from selector.base import layout
from selector.base.errors import Refused
from selector.base.validation import check_bandit
from selector.service.bandit import Listener
from selector.service.folder import Folder, no_bandit
from selector.service.hooks import Notice
from selector.service.location import join, locate, only_names_ledger
from selector.service.lock import Lock
from selector.store.files import storage_errors


def holds_bandit(path: Path) -> bool:
    if any((path / name).exists() for name in (layout.LEDGER, layout.POSTERIORS, layout.SHARED)):
        return True
    return (path / layout.SETTINGS).exists() and not only_names_ledger(path)


def folder_of(root: Path, bandit: str | None) -> Path:
    return root if bandit is None else root / check_bandit(bandit)


def existing_folder(root: Path, bandit: str | None) -> Path:
    path = folder_of(root, bandit)
    with storage_errors(f"open {path}"):
        if not holds_bandit(path):
            join(root, bandit)
        if not holds_bandit(path):
            raise no_bandit(path)
    return path


def bandit_names(root: Path) -> list[str | None]:
    """List the bandits in a state folder. None stands for the bandit at the root."""
    names: list[str | None] = [None] if holds_bandit(root) else []
    for path in sorted(root.iterdir()) if root.is_dir() else ():
        try:
            if holds_bandit(folder_of(root, path.name)):
                names.append(path.name)
        except (Refused, PermissionError):
            continue
    return names


class Root:
    def __init__(
        self,
        path: Path,
        announce: Callable[[Notice], None],
        listener_for: Callable[[str | None], Listener] | None = None,
    ) -> None:
        self.path, self._announce, self._listener_for = path, announce, listener_for
        self.lock = Lock(path / layout.LOCK)
        self.folders: dict[str | None, Folder] = {}

    def folder(self, bandit: str | None) -> Folder:
        """Return a bandit's Folder. A closed one is located again, because its ledger may have moved."""
        known = self.folders.get(bandit)
        if known and known.is_open:
            return known
        path = known.path if known else existing_folder(self.path, bandit)
        address = locate(path, bandit)
        if not known or known.address != address:
            listener = self._listener_for(bandit) if self._listener_for else None
            announce = partial(self._announce_for, bandit)
            if address:
                from selector.service.shared_folder import SharedFolder

                self.folders[bandit] = SharedFolder(path, announce, listener, bandit, address)
            else:
                self.folders[bandit] = Folder(path, announce, listener)
        return self.folders[bandit]

    def _announce_for(self, bandit: str | None, notice: Notice) -> None:
        self._announce(notice._replace(bandit=bandit))

    def close(self) -> None:
        for folder in self.folders.values():
            folder.close()
