"""Keeps selector.toml in sync with the settings in the ledger."""

from contextlib import suppress
from pathlib import Path

from selector.base.errors import Refused
from selector.config.fields import BadSetting
from selector.engine.transaction import Transaction
from selector.operations.settings import configure
from selector.store import settings_file
from selector.store.files import replace_file, storage_errors, sync_folder


class SettingsSync:
    def __init__(self, path: Path) -> None:
        self._path, self._backup = path, path.with_name(f".{path.name}.old")
        self._content: bytes | None = None
        self._pushed = False
        self._checked: object = None
        self.problem: str | None = None

    def pull(self, tx: Transaction) -> list[str]:
        """Apply any edit of the file, and return its warnings. A bad edit sets `problem` and changes nothing."""
        try:
            self._content = content = settings_file.read(self._path)
        except OSError as error:
            self._content, self._checked, self.problem = None, None, f"cannot read {self._path}: {error.strerror}"
            return []
        if self._checked == (content, tx.state.written):
            return []
        warnings, self.problem = [], None
        with suppress(OSError):
            self._backup.unlink()  # left by a command that was killed
        try:
            if content is None:
                raise Refused(f"{self._path} is missing; any `selector arms add` writes it again")
            try:
                if settings_file.LEDGER_KEY in (written := settings_file.parse(self._path, content)):
                    raise BadSetting((settings_file.LEDGER_KEY,), "a bandit in use moves only by `selector migrate`")
                warnings = configure(tx, written, "file").warnings
            except BadSetting as error:
                raise settings_file.located(self._path, content, error) from None
        except Refused as error:
            self.problem = str(error)
        self._checked = (content, tx.state.written)
        return warnings

    def check_editable(self) -> None:
        if self.problem and self._path.exists():
            raise Refused(f"{self.problem} Fix that first: this command would overwrite the file.")

    def push(self, tx: Transaction) -> None:
        """Write the settings to the file before the commit. After a crash in between, `pull` completes the change."""
        if self._checked != (self._content, tx.state.written) or self._content is None:
            with storage_errors(f"write {self._path}"):
                self._backup.unlink(missing_ok=True)
                with suppress(OSError):  # a hard link to the old file, so that restoring it needs no free space
                    self._backup.hardlink_to(self._path.resolve())
                self._pushed, self.problem, self._checked = True, None, None
                replace_file(self._path, settings_file.render(tx.state.written, self._content))
                sync_folder(self._path.parent)

    def settle(self, committed: bool) -> None:
        """Clean up after `push`. If the commit failed, restore the file, or the change would take effect later."""
        pushed, self._pushed = self._pushed, False
        with suppress(OSError):
            if pushed and not committed:
                self._restore()
            if pushed:
                self._backup.unlink(missing_ok=True)

    def _restore(self) -> None:
        if self._content is None:
            self._path.unlink(missing_ok=True)
        elif self._backup.exists():
            self._backup.replace(self._path.resolve())
        else:
            replace_file(self._path, self._content)
