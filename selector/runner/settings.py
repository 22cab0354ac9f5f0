"""The settings that launching goes by. They come from this machine's state folder, and never from a daemon."""

from contextlib import closing
from pathlib import Path

from selector.base import layout, validation
from selector.base.errors import Refused
from selector.config.fields import BadSetting
from selector.config.launch import LaunchSettings, read_launch_settings
from selector.config.settings import Settings
from selector.model.events import Configured
from selector.store import settings_file
from selector.store.files import storage_errors
from selector.store.sqlite import SqliteLedger


def launch_settings(root: Path, bandit: str | None, is_remote: bool) -> tuple[LaunchSettings, list[str]]:
    """With what to warn of. After a bad edit the last good settings hold, if this machine has the ledger with them.

    Only the keys for launching are read, so a machine that calls a daemon by URL needs no others in its file.
    """
    folder = root if bandit is None else root / validation.check_bandit(bandit)
    path = folder / layout.SETTINGS
    with storage_errors(f"read {path}"):
        content = settings_file.read(path)
    try:
        written = settings_file.parse(path, content or b"")
        try:
            settings = read_launch_settings(written)
        except BadSetting as error:
            raise settings_file.located(path, content or b"", error) from None
    except Refused:
        if is_remote or (last := _last_good(folder)) is None:
            raise
        return last, []  # the bandit's replies name the fault
    known = (*Settings.__struct_fields__, settings_file.LEDGER_KEY)
    unknown = [key for key in written if key not in known]
    if not is_remote and (unknown or content is None):
        return _last_good(folder) or settings, []
    return settings, [
        f"{path} has the unknown key {validation.quoted(key)}{validation.suggest(key, known)}" for key in unknown
    ]


def _last_good(folder: Path) -> LaunchSettings | None:
    if not (folder / layout.LEDGER).exists():
        return None
    with closing(SqliteLedger(folder / layout.LEDGER, read_only=True)) as ledger:
        event = next(ledger.latest(types=(Configured,)), None)
    return read_launch_settings(event.written) if isinstance(event, Configured) else None
