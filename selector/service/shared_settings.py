"""Syncs a replica's selector.toml with the settings in a shared ledger, which are authoritative.

An unedited file follows the ledger. An edited file has no effect until it is pushed.
"""

from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from selector.base import layout
from selector.base.errors import Conflict, Refused
from selector.base.wording import command, listed
from selector.config.fields import BadSetting
from selector.config.settings import Written
from selector.engine.transaction import Transaction
from selector.operations.messages import Changed
from selector.operations.settings import configure
from selector.service.bandit import Bandit
from selector.service.folder import no_bandit
from selector.service.location import (
    LOCAL_KEYS,
    Marker,
    check_history,
    connect,
    locate,
    read_marker,
    shared_part,
    write_marker,
)
from selector.service.settings_sync import SettingsSync
from selector.store import settings_file
from selector.store.address import Address
from selector.store.files import replace_file, storage_errors, unused_name


def digest(written: Written) -> str:
    """Hash the shared settings. They are hashed as JSON, because the ledger returns TOML dates as text."""
    return sha256(msgspec.json.encode(shared_part(written), order="sorted")).hexdigest()


class LocalCopy:
    """The current content of selector.toml. A missing file counts as empty."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / layout.SETTINGS
        self.content = settings_file.read(self.path)

    def written(self) -> Written:
        return settings_file.parse(self.path, self.content or b"")

    def differences(self, shared: Written) -> list[str]:
        ours, theirs = shared_part(self.written()), shared_part(shared)
        return [key for key in ours | theirs if digest({key: ours.get(key)}) != digest({key: theirs.get(key)})]

    def render_with(self, shared: Written) -> bytes:
        """Render the file with the shared settings in place of its own, keeping its comments."""
        local = {key: value for key, value in self.written().items() if key in LOCAL_KEYS}
        return settings_file.render(local | shared_part(shared), self.content)

    def replace(self, shared: Written) -> list[str]:
        """Write the shared settings to the file. Edits that were never pushed are saved under another name."""
        content, changes = self.render_with(shared), []
        edited = digest(self.written()) != read_marker(self.path.parent).agreed
        if edited and shared_part(self.written()) and self.differences(shared):
            kept = unused_name(self.path, "replaced")
            replace_file(kept, self.path.read_bytes(), self.path.stat().st_mode & 0o777)
            changes.append(f"kept the edited {layout.SETTINGS} as {kept.name}")
        replace_file(self.path, content)
        return changes

    def configure(self, tx: Transaction) -> Changed:
        try:
            return configure(tx, shared_part(self.written()))
        except BadSetting as error:
            raise settings_file.located(self.path, self.content or b"", error) from None


class SharedSettings(SettingsSync):
    """SettingsSync for a shared ledger. The file is read before the commit only to create a new bandit."""

    def __init__(self, folder: Path, bandit: str | None, address: Address) -> None:
        super().__init__(folder / layout.SETTINGS)
        self._folder, self._name, self._place = folder, bandit, str(address)
        self.tx: Transaction | None = None  # the latest transaction

    def pull(self, tx: Transaction) -> list[str]:
        self.tx = tx
        if tx.state.seq:
            return []
        if not shared_part((copy := LocalCopy(self._folder)).written()):
            raise no_bandit(self._folder)
        return copy.configure(tx).warnings

    def check_editable(self) -> None:
        """Always allow edits: a command changes the ledger, and leaves an edited file as it is."""

    def push(self, tx: Transaction) -> None:
        """Do nothing: `settle` updates the file after the commit."""

    def settle(self, committed: bool) -> None:
        if not (committed and self.tx):
            return
        try:
            copy = LocalCopy(self._folder)
            if self._checked != (seen := (copy.content, self.tx.state.written)):
                self._checked, self.problem = seen, None
                self._compare(copy, self.tx.state.written)
        except Refused as error:
            self.problem = str(error)
        except OSError as error:
            self._checked, self.problem = None, f"cannot use {self._folder}: {error.strerror}"

    def _compare(self, copy: LocalCopy, shared: Written) -> None:
        marker, written = read_marker(self._folder), copy.written()
        differing = copy.differences(shared) if shared_part(written) else []
        if differing and digest(written) == marker.agreed:
            with suppress(OSError):  # for example, if the file is mounted read-only
                replace_file(copy.path, copy.render_with(shared))
                differing = []
        if (
            fresh := Marker(self._place, marker.agreed if differing else digest(shared), origin=marker.origin)
        ) != marker:
            write_marker(self._folder, fresh)
        if differing:
            settings = (*(("--bandit", self._name) if self._name else ()), "settings")
            self.problem = (
                f"{copy.path} differs from the shared ledger's settings in {listed(differing)}. On that machine,"
                f" `{command(*settings, 'push')}` gives the file's to every replica, and"
                f" `{command(*settings, 'pull')}` takes the ledger's."
            )


def push(folder: Path, bandit: str | None, force: bool) -> Changed:
    """Write this folder's settings to the shared ledger.

    This goes straight to the database and has no HTTP route, because settings name commands that the replicas run.
    """
    with (
        storage_errors(f"read the settings in {folder}"),
        closing(connect(_shared_address(folder, bandit), bandit)) as ledger,
        Bandit(ledger, clock=ledger.clock).transaction() as tx,
    ):
        check_history(folder, ledger)
        copy, agreed = LocalCopy(folder), read_marker(folder).agreed
        if not tx.state.seq:
            raise Refused(f"{folder} has no bandit in the database yet; see `selector status`")
        if "arms" not in copy.written():
            raise Refused(f"{copy.path} lists no arms; fill it in with `selector settings pull`, then edit it")
        if not (differing := copy.differences(tx.state.written)):
            return Changed([])
        if agreed not in ("", digest(tx.state.written)) and not force:
            raise Conflict(
                f"the shared settings have changed since {copy.path} last agreed with them, and a push would undo"
                f" that (they differ in {listed(differing)}). Run `selector settings pull` and edit again, or give"
                " --force."
            )
        return copy.configure(tx)


def pull(folder: Path, bandit: str | None) -> Changed:
    with closing(connect(_shared_address(folder, bandit), bandit)) as ledger:
        with storage_errors(f"read {folder}"):
            check_history(folder, ledger)
        state = Bandit(ledger).view().state
    if not state.seq:
        raise Refused(f"{folder} has no bandit in the database yet; see `selector status`")
    with storage_errors(f"write the settings in {folder}"):
        copy = LocalCopy(folder)
        if not copy.differences(state.written):
            return Changed([])
        return Changed([*copy.replace(state.written), f"wrote the shared settings to {copy.path}"])


def _shared_address(folder: Path, bandit: str | None) -> Address:
    address = locate(folder, bandit)
    if address is None or (folder / layout.LEDGER).exists():
        raise Refused(f"the ledger of {folder} is not shared, so an edit of {layout.SETTINGS} takes effect by itself")
    return address
