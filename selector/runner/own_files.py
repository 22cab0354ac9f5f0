"""Finds selector's own files, which are never saved or put back, even if they are inside the working tree."""

import tempfile
from pathlib import Path

from selector.base import layout
from selector.runner.caller import Caller
from selector.runner.claims import digest
from selector.runner.git.keeper import TreeKeeper
from selector.runner.git.refs import prune_refs
from selector.runner.git.repository import Repository
from selector.runner.journal import starts_in_use
from selector.runner.process_table import files_being_written

_STATE_NAMES = (
    *(name for key, name in vars(layout).items() if key.isupper() and isinstance(name, str)),
    *(f"{layout.LEDGER}-{part}" for part in ("wal", "shm", "journal")),
)


def keeper_for(caller: Caller, repository: Repository, task: str) -> TreeKeeper:
    state = caller.root.resolve()
    has_users_files = state in (repository.top, Path.cwd())
    return TreeKeeper(repository, task, _owner(caller), lambda: _own_paths(state, has_users_files))


def prune_snapshots(caller: Caller, repository: Repository, keep: str | None) -> None:
    prune_refs(repository, _owner(caller), keep, starts_in_use(repository))


def _owner(caller: Caller) -> str:
    return f"{digest(caller.root.resolve(), caller.name)}@selector"


def _own_paths(state: Path, has_users_files: bool) -> set[Path]:
    """Return the state folder's files, temporary files, and the logs that this run's output goes to."""
    paths = files_being_written() | {Path(tempfile.gettempdir()).resolve()}
    if not has_users_files:
        return paths | {state}
    bandits = {path.parent for name in (layout.SETTINGS, layout.LEDGER) for path in state.glob(f"*/{name}")}
    return paths | bandits | {state / name for name in _STATE_NAMES} | set(state.glob("*.token"))
