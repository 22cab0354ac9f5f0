"""Copies a ledger between SQLite and PostgreSQL, and verifies the copy."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from selector.base import layout
from selector.base.errors import StorageFailed
from selector.engine.apply.dispatch import apply
from selector.model.events import Event
from selector.model.state import State
from selector.operations.status import arm_views
from selector.service.bandit import Bandit
from selector.service.folder import no_bandit
from selector.service.location import check_history, connect
from selector.service.shared_settings import LocalCopy
from selector.store import bandit_json, settings_file, sqlite
from selector.store.address import Address
from selector.store.files import replace_file, sync_folder
from selector.store.ledger import DurableLedger
from selector.store.sqlite import SqliteLedger

if TYPE_CHECKING:
    from selector.store.postgres import PostgresLedger

T = TypeVar("T")
Progress = Callable[[str, float], None]  # the step, and the fraction of it that is done

_PAGE_SIZE = 2000


def _ignore_progress(step: str, done: float) -> None:
    pass


def last_seq(ledger: DurableLedger) -> int:
    return next((event.seq for event in ledger.latest()), 0)


def pages(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while page := list(islice(rest, _PAGE_SIZE)):
        yield page


def events_with_progress(step: str, ledger: DurableLedger, progress: Progress, after: int = 0) -> Iterator[Event]:
    """Yield the ledger's events, and report progress along the way."""
    total = last_seq(ledger)
    for event in ledger.events(after):
        if event.seq % _PAGE_SIZE == 0 or event.seq == total:
            progress(step, event.seq / total)
        yield event


def verify_copy(source: DurableLedger, copy: DurableLedger, progress: Progress) -> State:
    """Check that the copy's events and stored replies match the source's, and return the replayed state."""
    copy.verify()
    state = State()
    for ours, theirs in zip_longest(events_with_progress("Verifying", source, progress), copy.events()):
        if ours != theirs:
            raise _differs(f"event {state.seq + 1:,}")
        try:
            apply(state, theirs)
        except KeyError as error:
            raise StorageFailed(f"the ledger is damaged: event {theirs.seq:,} refers to {error}") from None
    if any(ours != theirs for ours, theirs in zip_longest(source.receipts(), copy.receipts())):
        raise _differs("the replies kept for request keys")
    return state


def _differs(where: str) -> StorageFailed:
    return StorageFailed(f"the copy differs from the ledger in {where}, so it is not used. The ledger is as it was.")


def download(source: "PostgresLedger", path: Path, progress: Progress) -> State:
    """Write a consistent, verified SQLite copy of a PostgreSQL ledger, and return its state."""
    sqlite.create(path)
    with source.frozen(), closing(SqliteLedger(path)) as copy:
        with copy.transaction():
            for events in pages(events_with_progress("Copying", source, progress)):
                copy.append(events)
            for key, receipt in source.receipts():
                copy.add_receipt(key, receipt)
        state = verify_copy(source, copy, progress)
        with copy.transaction():
            copy.offer_snapshot(state)
    return state


def back_up(address: Address, bandit: str | None, source: Path, target: Path) -> int:
    """Back up a PostgreSQL bandit into `target` as a SQLite bandit, and return its number of events.

    The settings file is generated from scratch, so that the database URL is not copied.
    """
    with closing(connect(address, bandit)) as ledger:
        ledger.check_unsealed()
        check_history(source, ledger)
        state = download(ledger, target / layout.LEDGER, _ignore_progress)
    if not state.seq:
        raise no_bandit(source)
    with closing(SqliteLedger(target / layout.LEDGER)) as copy:
        tx = Bandit(copy).view()
        tx.now = state.at
        bandit_json.write(target / layout.POSTERIORS, tx.state, arm_views(tx))
    written = {key: value for key, value in state.written.items() if key != "harnesses"}
    written |= {key: value for key, value in LocalCopy(source).written().items() if key == "harnesses"}
    replace_file(target / layout.SETTINGS, settings_file.render(written))
    sync_folder(target)
    return state.seq
