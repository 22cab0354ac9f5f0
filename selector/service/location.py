"""Finds a bandit's ledger, in its folder or in PostgreSQL, and discovers bandits that other replicas created.

Only `connect` and `join` import psycopg, so a bandit on SQLite never pays for that import.
"""

import os
import re
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from selector.base import layout
from selector.base.errors import Refused, SelectorError, StorageFailed, Unreachable
from selector.base.validation import check_bandit
from selector.config.settings import Written
from selector.service.bandit import Bandit
from selector.service.recovery import check_agreement
from selector.store import bandit_json, settings_file
from selector.store.address import Address
from selector.store.files import replace_file, storage_errors, sync_folder

if TYPE_CHECKING:
    from selector.store.postgres import PostgresLedger

VARIABLE = "SELECTOR_LEDGER"
LOCAL_KEYS = (settings_file.LEDGER_KEY, "harnesses")  # the keys of selector.toml that are not shared


class Marker(msgspec.Struct, frozen=True):
    """A file that marks a bandit as shared, so that a process without the URL does not start a second history."""

    place: str = "PostgreSQL"
    agreed: str = ""  # the digest of the shared settings when selector.toml last matched them
    seen: tuple[int, str] | None = None  # the newest event before the connection was lost; bandit.json may lack it
    origin: str = ""  # the database's `origin` when this replica last used it


def read_marker(folder: Path) -> Marker:
    with suppress(OSError, ValueError, msgspec.MsgspecError):
        return msgspec.json.decode((folder / layout.SHARED).read_bytes(), type=Marker)
    return Marker()


def write_marker(folder: Path, marker: Marker) -> None:
    replace_file(folder / layout.SHARED, msgspec.json.encode(marker) + b"\n")
    sync_folder(folder)


def locate(folder: Path, bandit: str | None) -> Address | None:
    """Return the bandit's PostgreSQL address, or None if it uses SQLite.

    The bandit's own selector.toml takes precedence, then the state folder's, then the environment.
    """
    found = _in_settings(folder)
    if found is None and bandit is not None and not (folder / layout.LEDGER).exists():
        found = _in_settings(folder.parent)
    return found or from_environment()


def from_environment() -> Address | None:
    return Address(url, f"${VARIABLE}") if (url := os.environ.get(VARIABLE, "").strip()) else None


def connect(address: Address, bandit: str | None) -> "PostgresLedger":
    from selector.store.postgres import PostgresLedger

    return PostgresLedger(address, bandit)


def check_history(folder: Path, ledger: "PostgresLedger") -> None:
    """Raise unless the ledger has every event that this replica has seen.

    This detects a ledger that belongs to another fleet or has been rolled back.
    """
    with suppress(bandit_json.Unsound):
        if published := bandit_json.read(folder / layout.POSTERIORS):
            check_agreement(folder, published, Bandit(ledger).view())
    ledger.check(read_marker(folder).seen)


def shared_part(written: Written) -> Written:
    return {key: value for key, value in written.items() if key not in LOCAL_KEYS}


def only_names_ledger(folder: Path) -> bool:
    """Return whether selector.toml only names a ledger, without defining a bandit."""
    path = folder / layout.SETTINGS
    with suppress(OSError, Refused):
        written = settings_file.parse(path, settings_file.read(path) or b"")
        return settings_file.LEDGER_KEY in written and not shared_part(written)
    return False


def join(root: Path, bandit: str | None = None) -> None:
    """Create a local folder for each bandit in this bandit's database that does not have one yet."""
    if (address := locate(root / (bandit or ""), bandit)) is None:
        return
    from selector.store.database import Database

    with closing(Database(address)) as database:
        names = database.bandits()
    for name in names:
        folder = root / (name and check_bandit(name))
        with storage_errors(f"make {folder}"):
            known = any((folder / each).exists() for each in (layout.SHARED, layout.LEDGER, layout.POSTERIORS))
            if not known and locate(folder, name or None) == address:
                root.mkdir(parents=True, exist_ok=True, mode=0o700)
                folder.mkdir(exist_ok=True)
                (folder / layout.SHARED).touch()  # no lock is held; the first call fills it in


def check_not_shared(folder: Path) -> None:
    """Raise if the folder's ledger is in PostgreSQL. Call this before opening or creating a ledger.db."""
    if not (folder / layout.SHARED).exists():
        return
    if _in_settings(folder) or from_environment():
        raise moved(folder)
    again = " If a `selector migrate` was cut short, run it again." * (folder / layout.LEDGER).exists()
    raise StorageFailed(
        f"the ledger of {folder} is in {read_marker(folder).place}, and this process was not given its URL."
        f' Set ${VARIABLE}, or put ledger = "URL" at the top of {layout.SETTINGS}.{again}'
    )


def half_moved(folder: Path) -> StorageFailed:
    return StorageFailed(
        f"a move between {folder} and {read_marker(folder).place} was cut short. Nothing is lost; to finish it, run"
        " `selector migrate` again, with the same --to and URL."
    )


def moved(folder: Path) -> SelectorError:
    """Return the error for a folder whose ledger moved while it was open. Clients retry it automatically."""
    return Unreachable(f"the ledger of {folder} has just moved; repeat the call")


def _in_settings(folder: Path) -> Address | None:
    path = folder / layout.SETTINGS
    try:
        content = settings_file.read(path) or b""
    except OSError:
        return None
    return _address_in(path, content)


@lru_cache(maxsize=64)
def _address_in(path: Path, content: bytes) -> Address | None:
    if b"ledger" not in content.replace(b"\0", b""):  # in UTF-16 too
        return None
    # A syntax error elsewhere in the file must not hide the ledger, so its line is also parsed alone.
    for text in (content, *re.findall(rb"(?m)^[ \t]*ledger[ \t]*=.*", content)[:1]):
        try:
            url = settings_file.parse(path, text).get(settings_file.LEDGER_KEY)
        except Refused:
            continue
        return None if url is None else Address(url, f"`ledger` in {path}")
    return None
