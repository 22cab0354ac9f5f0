"""Save and restore a ranking run. A checkpoint holds only the outcomes that the run has already used."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from selector.base.errors import Conflict, Refused, TryLater
from selector.lab.pairwise.panel import Pair, digest
from selector.lab.pairwise.run import RankingRun
from selector.lab.pairwise.tables import FilePath
from selector.service.lock import Lock
from selector.store.files import replace_file, storage_errors


class _Manifest(msgspec.Struct):
    panel: tuple[str, ...]
    pairs: tuple[Pair, ...]


class _Saved(msgspec.Struct):
    format: Literal[1]
    identity: str
    strategy: str
    seed: int
    warm: str
    manifest: _Manifest
    judged: list[tuple[int, bool]]  # an index into the manifest's pairs, and whether A won
    checksum: str


def _checksum(manifest: _Manifest, judged: list[tuple[int, bool]]) -> str:
    return digest([(manifest.pairs[pair], won) for pair, won in judged])


@contextmanager
def resumed(run: RankingRun, identity: str, place: FilePath | None) -> Iterator[Callable[[], None]]:
    """Restore the run from its checkpoint, if any. Yield a function that saves the run, and save it on exit."""
    if place is None:
        yield lambda: None
        return
    path, lock = Path(place), Lock(lock_file := Path(f"{place}.lock"))
    manifest = _Manifest(run.manifest.panel, run.manifest.pairs)
    start = _Saved(1, identity, run.plan.strategy, run.plan.seed, digest(run.warm.round(9).tolist()), manifest, [], "")

    def save() -> None:
        judged = list(zip(run.judged, run.outcomes, strict=False))  # Ctrl-C may leave `outcomes` one short
        saved = msgspec.structs.replace(start, judged=judged, checksum=_checksum(manifest, judged))
        with storage_errors(f"write {path}"):
            replace_file(path, msgspec.json.encode(saved) + b"\n")

    # The second try checks that the file is still there, since a run that was just ending removes it.
    if not (lock.try_acquire() and lock.try_acquire()):
        raise TryLater(f"another run is using {path}; wait for it, or name another file")
    try:
        for pair, won in _judged(path, start):
            run.record(pair, won)
        save()  # find out that the file is unwritable before any judgment is spent
        try:
            yield save
        finally:
            save()
    finally:
        with suppress(OSError):
            lock_file.unlink()
        lock.close()


def _judged(path: Path, wanted: _Saved) -> list[tuple[int, bool]]:
    with storage_errors(f"read {path}"):
        if not path.exists() or not (content := path.read_bytes()):
            return []
    try:
        saved = msgspec.json.decode(content, type=_Saved)
        intact = saved.checksum == _checksum(saved.manifest, saved.judged)
    except (msgspec.MsgspecError, IndexError, UnicodeDecodeError):
        intact = False
    if not intact:
        raise Refused(f"{path} is not a saved ranking run, or is damaged; name another file for --resume")
    if difference := _difference(saved, wanted):
        raise Conflict(f"{path} was saved with {difference}; go back to that, or name a new file for --resume")
    return saved.judged


def _difference(saved: _Saved, wanted: _Saved) -> str | None:
    if (saved.strategy, saved.seed) != (wanted.strategy, wanted.seed):
        return f"--strategy {saved.strategy} --seed {saved.seed}"
    if saved.manifest.panel != wanted.manifest.panel:
        return "another panel of arms"
    if saved.manifest.pairs != wanted.manifest.pairs:
        return "another reservoir, whose pairs or their presentation differ"
    if saved.identity != wanted.identity:
        return "another reservoir, whose outcomes differ"
    return "another warm start" if saved.warm != wanted.warm else None
