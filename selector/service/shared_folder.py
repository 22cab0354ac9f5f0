"""One replica's folder for a bandit in PostgreSQL. It holds a bandit.json and a copy of the settings."""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from selector.base import layout
from selector.base.errors import Refused, StorageFailed, Unreachable
from selector.model.events import Audited, Summarised
from selector.operations.messages import Changed, Request
from selector.operations.recover import Recover
from selector.service.bandit import Bandit, Listener, Result
from selector.service.folder import Folder
from selector.service.hooks import Notice
from selector.service.location import VARIABLE, connect, half_moved, locate, moved, read_marker, write_marker
from selector.service.recovery import LedgerBehind, agrees, from_ledger
from selector.service.shared_settings import SharedSettings
from selector.store import bandit_json
from selector.store.address import Address
from selector.store.postgres import LedgerRolledBack, Mark, PostgresLedger, Sealed

_CLOCK_AHEAD = (
    "this replica's clock is over a minute ahead of PostgreSQL's. Until they agree, it keeps to PostgreSQL's time and"
    " runs no scheduled audit. Check both clocks."
)


class SharedFolder(Folder):
    address: Address
    _settings: SharedSettings

    def __init__(
        self,
        path: Path,
        announce: Callable[[Notice], None],
        listener: Listener | None,
        name: str | None,
        address: Address,
    ) -> None:
        super().__init__(path, announce, listener)
        self.address, self._name = address, name
        self._settings = SharedSettings(path, name, address)
        self._ledger: PostgresLedger | None = None
        self._origin = ""
        self._in_doubt: list[Notice] = []
        self._last_working: PostgresLedger | None = None  # the last connection on which a call succeeded

    def warnings(self) -> list[str]:
        loss = self._ledger and self._ledger.reported_loss
        return super().warnings() + ([_CLOCK_AHEAD] if self._clock_is_ahead() else []) + ([loss] if loss else [])

    def publish(self) -> str | None:
        try:
            return super().publish()
        except Unreachable as error:
            self._keep_last_seen()
            self.close()
            return f"bandit.json is behind the ledger: {error}"

    @contextmanager
    def sole_auditor(self) -> Iterator[bool]:
        if self._clock_is_ahead():  # it would find an audit due at every tick
            yield False
            return
        with closing(self._reader()) as ledger:
            yield ledger.claim("audit")

    def _clock_is_ahead(self) -> bool:
        return bool((ledger := self._ledger) and ledger.clock_is_ahead)

    def _reader(self) -> PostgresLedger:
        return connect(self.address, self._name)

    def _commit(self, requests: Sequence[Request], is_read: bool = False) -> list[Result]:
        """Commit the requests, reconnecting if the connection was lost before the commit.

        If it was lost during the commit, the outcome is unknown, so the error is raised.
        """
        was_open = self.is_open
        try:
            results = super()._commit(requests, is_read)
        except Sealed:
            self._forget_database()
            raise
        except StorageFailed as error:
            self._keep_last_seen()
            if isinstance(error, LedgerRolledBack | LedgerBehind):
                self._report_loss()
            raise
        except Unreachable:
            self._keep_last_seen()
            if self._ledger and self._ledger.in_doubt and (tx := self._settings.tx):
                audits = (event for event in tx.events if isinstance(event, Audited | Summarised))
                self._in_doubt += [Notice(self.path, tx.state.settings.audit, event) for event in audits]
                raise
            if not was_open:
                raise
            self.close()
            return self._commit(requests, is_read)
        if self._last_working is not self._ledger:
            self._last_working = self._ledger
            self._save_seen(None)
        self._announce_committed_audits()
        with suppress(Unreachable):  # the commit stands, and the next call looks again
            self._check_origin()
        return results

    def _forget_database(self) -> None:
        """A migration is verified anyway, and may write the events anew, or in a later release's encoding."""
        self._last_working, self._origin = None, ""
        if (marker := read_marker(self.path)).origin:
            with suppress(OSError):
                write_marker(self.path, msgspec.structs.replace(marker, origin=""))

    def _report_loss(self) -> None:
        with suppress(StorageFailed, Unreachable):
            if self._ledger:
                self._ledger.report_loss(
                    f"the ledger went back in time: it lacks events that the replica in {self.path} on"
                    f" {socket.gethostname()} saw committed. Bring back the newer database, or accept the loss with"
                    " `selector recover --from ledger` there, which says what is lost."
                )

    def _check_origin(self) -> None:
        """Warn once if the database is another copy than before. It may lack events that this replica never saw."""
        if not self._ledger or (origin := self._ledger.origin()) in ("", self._origin):
            return
        self._origin = origin
        if (marker := read_marker(self.path)).origin != origin:
            if marker.origin:
                self._pending_warnings.append(
                    f"the ledger at {self.address} was restored or copied, or a standby took over, since this replica"
                    " last used it. It has all that this replica saw, but may have gone back in time: call each other"
                    " replica, since one that saw a lost event says so."
                )
            with suppress(OSError):
                write_marker(self.path, msgspec.structs.replace(marker, origin=origin))

    def _keep_last_seen(self) -> None:
        """Record the newest event seen. bandit.json may lack the latest grades, which a standby may lack too."""
        if self._last_working:
            self._save_seen(self._last_working.seen)
            self._last_working = None

    def _save_seen(self, seen: Mark | None) -> None:
        if (marker := read_marker(self.path)).seen != seen and (self.path / layout.SHARED).exists():
            with suppress(OSError):
                write_marker(self.path, msgspec.structs.replace(marker, seen=seen))

    def _announce_committed_audits(self) -> None:
        """Call the hooks for in-doubt audits that did commit, because no other replica will."""
        while self._in_doubt and self._ledger:
            notice = self._in_doubt[0]
            if next(self._ledger.latest(before=notice.event.seq + 1), None) == notice.event:
                self._announce(notice)
            del self._in_doubt[0]

    def _open(self) -> Bandit:
        address, has_own = locate(self.path, self._name), self._ledger_path.exists()
        if address not in (None, self.address) or (has_own and address is None):
            raise moved(self.path)
        if has_own:
            raise (
                half_moved(self.path) if (self.path / layout.SHARED).exists() else two_ledgers(self.path, self.address)
            )
        if self._bandit is None:
            self._ledger = None
            self._ledger = self._reader()
            self._bandit = Bandit(self._ledger, clock=self._ledger.clock, listener=self._listener)
            self._ledger.check_unsealed()
            was_used = self._json_path.exists() or (self.path / layout.SHARED).exists()
            if was_used and not self._bandit.view().state.seq:
                raise self._absent()
            self._check_json(self._bandit)
            self._ledger.check(read_marker(self.path).seen)
        self._check_json(self._bandit)
        return self._bandit

    def _recover(self, request: Recover) -> Changed:
        if request.source == "clock":
            raise Refused(
                "the times of a ledger that replicas share cannot be changed in place. On one replica, run `selector"
                " migrate --to sqlite`, repeat this, and `selector migrate` it to an empty database."
            )
        if request.source == "json":
            raise Refused(
                "one replica's bandit.json cannot replace a ledger that others share. Restore the database. Or copy"
                f" bandit.json alone to a new folder, run `selector recover --from json` there without ${VARIABLE},"
                " and `selector migrate` that to an empty database."
            )
        self._keep_last_seen()
        try:
            content = bandit_json.read(self._json_path)
        except bandit_json.Unsound:
            content = None
        with closing(self._reader()) as ledger:
            ledger.verify()
            tx = Bandit(ledger).view()
            if not tx.state.seq:
                raise self._absent()
            changes = from_ledger(self.path, content, tx.state).changes if content and not agrees(content, tx) else []
            marker = read_marker(self.path)
            try:
                ledger.check(marker.seen)
            except LedgerRolledBack:
                last = marker.seen[0] if marker.seen else 0
                if not (changes and content and content.last_event.seq >= last):
                    changes.append(f"lost: the latest events, up to number {last:,}, which no file lists")
                write_marker(self.path, msgspec.structs.replace(marker, seen=None))
            ledger.report_loss(None)  # any replica that has yet to accept the loss reports it again
        nothing = "there is nothing to recover: the ledger holds all that bandit.json does"
        return Changed(changes, warnings=[] if changes else [nothing])

    def _absent(self) -> StorageFailed:
        return StorageFailed(
            f"{self.address} does not hold the bandit of {self.path}, which has been in use. Check"
            f" {self.address.source}, or restore the database. To start afresh, use a new state folder."
        )


def two_ledgers(folder: Path, address: Address) -> StorageFailed:
    return StorageFailed(
        f"{folder} has a ledger of its own, and {address.source} names another, {address}. Move it there with"
        f" `selector migrate --to postgres`, or remove {address.source}. If a `selector migrate` was cut short, run"
        " it again."
    )
