"""Puts a backup in the place of a state folder's bandits, and keeps what it replaces as another state folder.

Nothing changes until the whole backup is verified. From then on, a marker in each bandit's folder refuses its calls
and records how far the restore got, so that repeating the command finishes one that was killed.
"""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import dropwhile, zip_longest
from pathlib import Path

import msgspec

from selector.base import layout
from selector.base.errors import Refused, SelectorError, StorageFailed
from selector.base.times import iso
from selector.base.wording import command, counted, listed
from selector.engine.apply.dispatch import apply
from selector.engine.apply.standing import standing_of
from selector.model.events import type_of
from selector.model.state import State
from selector.operations.messages import Changed
from selector.operations.status import arm_views
from selector.service.bandit import Bandit
from selector.service.copies import Progress, events_with_progress
from selector.service.location import VARIABLE, locate
from selector.service.losses import beyond, lost_grades
from selector.service.migration import exclusive_lock
from selector.service.recovery import agrees
from selector.service.root import bandit_names, folder_of
from selector.store import bandit_json, settings_file, sqlite
from selector.store.drafts import draft_folder
from selector.store.files import flush_file, inherit, replace_file, storage_errors, sync_folder, unused_name
from selector.store.sqlite import SqliteLedger


class _Marker(msgspec.Struct, frozen=True):
    backup: str
    kept: str  # the folder, in the state folder, that takes the old files
    is_cleared: bool = False  # the old files are all there, so any in the bandit's folder are a backup's


def restore(root: Path, bandit: str | None, backup: Path, progress: Progress, timeout: float = 0.0) -> Changed:
    """Restore one bandit, or all that the backup holds."""
    with storage_errors(f"restore {backup} to {root}"):
        names = _names(root, bandit, backup)
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
        with exclusive_lock(root, timeout, "restore"), draft_folder(root / "restore") as draft:
            for name in names:
                _check_not_shared(folder_of(root, name), name)
                _stage(folder_of(backup, name), folder_of(draft, name), progress)
            kept = unused_name(root / "bandits.d", "replaced").name
            markers = {name: _mark(folder_of(root, name), backup, kept) for name in names}
            reply = Changed([])
            for name, marker in markers.items():
                folder, old = folder_of(root, name), folder_of(root / marker.kept, name)
                _swap(folder, folder_of(draft, name), old, marker)
                reply.changes += [f"{name}: {line}" if name else line for line in _account(folder, old, backup)]
            for name in names:
                (folder_of(root, name) / layout.RESTORING).unlink()
                sync_folder(folder_of(root, name))
        if bandit is None and (others := [name for name in bandit_names(root) if name not in names]):
            left = listed([name or "the state folder's own bandit" for name in others])
            reply.warnings.append(f"not in the backup, and so not changed: {left}")
        if waiting := len(list((root / layout.OUTBOX).glob("*.json"))):
            reply.warnings.append(
                f"the outbox still has {counted(waiting, 'ending')} for the next command to deliver. One whose session"
                " is not in the backup will be refused, and kept there."
            )
    return reply


def _names(root: Path, bandit: str | None, backup: Path) -> list[str | None]:
    if backup.resolve() == root.resolve():
        raise Refused(f"{backup} is the state folder itself; name the backup, and give the state folder with --state")
    if not (held := bandit_names(backup)):
        raise Refused(f"there is no bandit in {backup}; name a folder that `selector backup` made")
    if bandit is not None and bandit not in held:
        there = listed([name or "an unnamed one" for name in held])
        raise Refused(f"{backup} has no bandit called {bandit}, only {there}; check --bandit")
    return held if bandit is None else [bandit]


def _check_not_shared(folder: Path, name: str | None) -> None:
    if (address := locate(folder, name)) or (folder / layout.SHARED).exists():
        raise Refused(
            f"the ledger of {folder} is in {address or 'PostgreSQL'}, where other replicas may use it, so nothing was"
            f" restored. Restore to a new --state folder without ${VARIABLE}, `selector migrate` that to an empty"
            " database, and give the replicas its URL."
        )


def _stage(source: Path, target: Path, progress: Progress) -> None:
    """Copy a bandit out of the backup, which is only read, and verify the copy."""
    target.mkdir(exist_ok=True)
    try:
        settings = settings_file.read(source / layout.SETTINGS)
        written = settings_file.parse(source / layout.SETTINGS, settings or b"")
        if settings_file.LEDGER_KEY in written or (source / layout.SHARED).exists():
            raise Refused("it is a replica's folder, whose ledger is in PostgreSQL")
        if (source / layout.RESTORING).exists():
            raise Refused("a restore to it was cut short")
        if (source / layout.LEDGER).exists():
            state = _stage_history(source, target, progress)
            settings = settings or settings_file.render(state.written)
        elif (source / layout.POSTERIORS).exists():
            raise StorageFailed(f"it has no {layout.LEDGER}")
    except (Refused, StorageFailed) as error:
        why = str(error).replace(str(target), str(source)).partition(". Bring back a backup")[0].rstrip(".")
        raise type(error)(f"{source} cannot be restored, and nothing was changed: {why}.") from None
    replace_file(target / layout.SETTINGS, settings or b"")


def _stage_history(source: Path, target: Path, progress: Progress) -> State:
    published = None
    with suppress(bandit_json.Unsound):  # it is written again from the ledger
        published = bandit_json.read(source / layout.POSTERIORS)
    original, path = source / layout.LEDGER, target / layout.LEDGER
    if any(companion.exists() for companion in sqlite.companions(original)):
        with closing(SqliteLedger(original, read_only=True)) as ledger:
            ledger.copy_to(path)
    else:
        shutil.copyfile(original, path)  # opening it might add files to the backup
        flush_file(path)
    with closing(SqliteLedger(path)) as ledger:
        ledger.verify(indexes=True)
        state = State()
        for event in events_with_progress("Verifying", ledger, progress):
            try:
                apply(state, event)
            except KeyError as error:
                raise StorageFailed(f"its event {event.seq:,} refers to {error}, which is unknown") from None
        tx = Bandit(ledger).view()
        if published and not agrees(published, tx):
            raise StorageFailed("its ledger is older than its bandit.json, or is another bandit's")
        if state.seq:
            tx.now = state.at
            bandit_json.write(target / layout.POSTERIORS, tx.state, arm_views(tx))
    sqlite.mark_as_copy(path)
    return state


def _mark(folder: Path, backup: Path, kept: str) -> _Marker:
    """Mark the folder as being restored, going on from where an earlier restore stopped."""
    marker = _Marker(str(backup), kept)
    with suppress(FileNotFoundError, msgspec.MsgspecError):
        earlier = msgspec.json.decode((folder / layout.RESTORING).read_bytes(), type=_Marker)
        marker = msgspec.structs.replace(earlier, backup=marker.backup)
    folder.mkdir(exist_ok=True)
    _write_marker(folder, marker)
    return marker


def _write_marker(folder: Path, marker: _Marker) -> None:
    replace_file(folder / layout.RESTORING, msgspec.json.encode(marker) + b"\n")
    sync_folder(folder)


def _swap(folder: Path, staged: Path, old: Path, marker: _Marker) -> None:
    # The ledger goes first: a process that has it open notices that, and would not notice a missing -wal.
    ledger, settings = folder / layout.LEDGER, folder / layout.SETTINGS
    present = [path for path in (ledger, *sqlite.companions(ledger), folder / layout.POSTERIORS) if path.exists()]
    if marker.is_cleared:
        for path in present:
            path.unlink()
    else:
        if present or settings.exists():
            old.mkdir(parents=True, exist_ok=True)
            if settings.exists():  # it stays in place, with its mode, and may be a link
                replace_file(old / layout.SETTINGS, settings.read_bytes(), settings.stat().st_mode & 0o777)
            for path in present:
                path.rename(old / path.name)
            for each in (old, old.parent, folder):
                sync_folder(each)
        _write_marker(folder, msgspec.structs.replace(marker, is_cleared=True))
    replace_file(settings, (staged / layout.SETTINGS).read_bytes())
    for name in (layout.POSTERIORS, layout.LEDGER):
        if (staged / name).exists():
            if (old / name).exists():
                inherit(staged / name, (old / name).stat())
            (staged / name).rename(folder / name)
    sync_folder(folder)


def _account(folder: Path, old: Path, backup: Path) -> Iterator[str]:
    state = State()
    if (folder / layout.LEDGER).exists():
        with closing(SqliteLedger(folder / layout.LEDGER, read_only=True)) as ledger:
            state = Bandit(ledger).view().state
    until = f", up to {iso(state.at)}," if state.seq else ""
    yield f"restored {counted(state.sessions, 'graded session')}{until} from {backup}"
    if not old.exists():
        return
    yield f"kept the replaced files in {old}"
    if settings_file.read(old / layout.SETTINGS) not in (None, settings_file.read(folder / layout.SETTINGS)):
        yield f"lost: the changes to {layout.SETTINGS} since the backup"
    try:
        lost = _lost_from_ledger(old, folder, state)
    except (SelectorError, KeyError):
        lost = _lost_from_json(old, state)
    yield from (f"lost: {each}" for each in lost)


def _lost_from_ledger(old: Path, folder: Path, state: State) -> list[str]:
    path = old / layout.LEDGER
    added = [companion for companion in sqlite.companions(path) if not companion.exists()]
    try:
        with closing(SqliteLedger(path, read_only=True)) as theirs:
            before = Bandit(theirs).view().state
            with suppress(bandit_json.Unsound):
                if (published := bandit_json.read(old / layout.POSTERIORS)) and published.last_event.seq > before.seq:
                    return _lost_from_json(old, state)
            if before.ledger != state.ledger:
                return [f"a history that the backup is no part of, with {counted(before.sessions, 'graded session')}"]
            with closing(SqliteLedger(folder / layout.LEDGER, read_only=True)) as ours:
                pairs = dropwhile(lambda pair: pair[0] == pair[1], zip_longest(theirs.events(), ours.events()))
                kinds = Counter(type_of(event) for event, _ in pairs if event)
    finally:
        for companion in added:  # a connection that only reads cannot remove them
            companion.unlink(missing_ok=True)
    if not kinds:
        return []
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    return [
        f"{counted(kinds.total(), 'event')} up to {iso(before.at)} ({counts}); a grade for a session among them is"
        f" refused, so post it with `{command('observe')}`",
        *lost_grades({name: arm.evidence.grades for name, arm in before.arms.items()}, state),
        *beyond(standing_of(before), state),
    ]


def _lost_from_json(old: Path, state: State) -> list[str]:
    lost = ["whatever else happened since the backup; the replaced ledger cannot show what"]
    with suppress(bandit_json.Unsound, StorageFailed):
        if content := bandit_json.read(old / layout.POSTERIORS):
            grades = lost_grades({name: view.rewards for name, view in content.arms.items()}, state)
            return [*grades, *(beyond(content.standing, state) if content.standing else ()), *lost]
    return lost if (old / layout.LEDGER).exists() else []
