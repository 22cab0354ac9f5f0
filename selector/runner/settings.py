"""Loads the settings for launching harnesses. They come from this machine's state folder, never from a daemon."""

from contextlib import closing
from pathlib import Path

from selector.base import layout, validation
from selector.config.fields import BadSetting
from selector.config.launch import LaunchSettings, read_launch_settings
from selector.config.settings import Settings
from selector.harnesses import check_readers
from selector.model.events import Configured
from selector.store import settings_file
from selector.store.files import storage_errors
from selector.store.sqlite import SqliteLedger


def launch_settings(root: Path, bandit: str | None, is_remote: bool) -> tuple[LaunchSettings, list[str]]:
    """Return the launch settings and any warnings about them.

    These are the last valid settings in this machine's ledger. Without those, only the launch keys are read from
    selector.toml, so a machine that calls a daemon by URL needs no other keys in its file.

    Call the bandit before this function, so that it has loaded any edit of the file.
    """
    folder = root if bandit is None else root / validation.check_bandit(bandit)
    if not is_remote and (recorded := _last_good(folder)):
        return recorded, []
    path = folder / layout.SETTINGS
    with storage_errors(f"read {path}"):
        content = settings_file.read(path) or b""
    try:
        settings = read_launch_settings(written := settings_file.parse(path, content))
        check_readers(settings.harnesses)
    except BadSetting as error:
        raise settings_file.located(path, content, error) from None
    known = (*Settings.__struct_fields__, settings_file.LEDGER_KEY)
    unknown = [key for key in written if key not in known]
    return settings, [
        f"{path} has the unknown key {validation.quoted(k)}{validation.suggest(k, known)}" for k in unknown
    ]


def _last_good(folder: Path) -> LaunchSettings | None:
    if not (folder / layout.LEDGER).exists():
        return None
    with closing(SqliteLedger(folder / layout.LEDGER, read_only=True)) as ledger:
        event = next(ledger.latest(types=(Configured,)), None)
    return read_launch_settings(event.written) if isinstance(event, Configured) else None
