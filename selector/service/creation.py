"""Creates a bandit in a state folder. This needs neither the lock nor a daemon."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from selector.base import layout
from selector.base.errors import Conflict
from selector.config.settings import Written, resolve
from selector.policies import POLICIES
from selector.service.location import join, only_names_ledger
from selector.service.root import folder_of, holds_bandit
from selector.service.shared_settings import LocalCopy
from selector.store import settings_file
from selector.store.drafts import draft_folder
from selector.store.files import replace_file, storage_errors
from selector.store.score_lines import with_comments


def check_new(root: Path, bandit: str | None, options: Written) -> None:
    """Raise what `init` would for these settings with any arms, so that no question is asked in vain."""
    resolve({"arms": ["any"]} | options, POLICIES)
    _check_free(root, bandit)


def init(root: Path, bandit: str | None, written: Written, credits: Mapping[str, str] | None = None) -> Path:
    """Write a new bandit's selector.toml, with explicit kind, policy and decay. The first call creates the ledger.

    `credits` has a comment for each [published.NAME] table, by name.
    """
    settings, folder = msgspec.to_builtins(resolve(written, POLICIES)), folder_of(root, bandit)
    resolved = {key: settings[key] for key in ("arms", "kind", "policy", "decay")}
    explicit = resolved | {key: value for key, value in written.items() if key not in resolved}
    content = with_comments(settings_file.render(explicit), credits or {})
    _check_free(root, bandit)
    with storage_errors(f"make a bandit in {folder}"):
        if only_names_ledger(folder):
            copy = LocalCopy(folder)
            replace_file(copy.path, with_comments(copy.render_with(explicit), credits or {}))
            return folder
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
        folder.mkdir(exist_ok=True)
        with draft_folder(folder / layout.SETTINGS) as draft:
            replace_file(draft / layout.SETTINGS, content)
            try:
                os.link(draft / layout.SETTINGS, folder / layout.SETTINGS)  # atomic, and never overwrites a file
            except FileExistsError:
                raise _taken(folder) from None
    return folder


def _check_free(root: Path, bandit: str | None) -> None:
    folder = folder_of(root, bandit)
    with storage_errors(f"make a bandit in {folder}"):
        join(root, bandit)
        if holds_bandit(folder):
            raise _taken(folder)


def _taken(folder: Path) -> Conflict:
    return Conflict(f"there is already a bandit in {folder}; change it with `selector arms`, or use --bandit NAME")
