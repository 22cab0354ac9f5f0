"""A bandit on disk. Keeps its ledger, its bandit.json and its settings consistent."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

from selector.base import layout
from selector.base.errors import NotFound, Refused, SelectorError, StorageFailed
from selector.engine.transaction import Transaction
from selector.model.events import Audited, Summarised
from selector.operations.drafts import Draft
from selector.operations.endings import as_of_now
from selector.operations.messages import Change, Reply, Request
from selector.operations.recover import Recover
from selector.operations.status import Status, arm_views
from selector.operations.table import OPERATION_OF, only_reads
from selector.service.bandit import Bandit, Listener, Result, at_ledger_time
from selector.service.hooks import Notice
from selector.service.inspection import ledger_mismatch
from selector.service.location import check_not_shared
from selector.service.recovery import check_agreement, check_not_restoring, recover
from selector.service.settings_sync import SettingsSync
from selector.service.wrong_clock import clock_ahead, clock_warning, take_time_back
from selector.store import bandit_json, sqlite
from selector.store.address import Address
from selector.store.files import Signature, signature, storage_errors, unused_name
from selector.store.ledger import DurableLedger
from selector.store.mounts import mount_warnings
from selector.store.sqlite import SqliteLedger

PUBLISH_EVERY = 0.4  # seconds between writes of bandit.json under load, which keeps it less than a second behind


class Folder:
    """One bandit's folder. Use it only under the lock and from one thread, except where a method says otherwise."""

    address: Address | None = None  # set only for a shared ledger

    def __init__(self, path: Path, announce: Callable[[Notice], None], listener: Listener | None = None) -> None:
        self.path, self._announce, self._listener = path, announce, listener
        self.timetables: dict[str, tuple[str, float]] = {}  # for the audit and the summary: its schedule and last run
        self._ledger_path, self._json_path = path / layout.LEDGER, path / layout.POSTERIORS
        self._settings = SettingsSync(path / layout.SETTINGS)
        self._bandit: Bandit | None = None
        self._inode: int | None = None
        self._json_seen: Signature | None = None
        self._published = -1  # the last event that bandit.json is known to hold
        self._pending_warnings: list[str] = []  # warnings to attach to the next reply
        self._unpublished: str | None = None
        self._latest = 0.0  # the time of the last event

    def run(self, requests: Sequence[Request], is_read: bool = False) -> list[Result]:
        """Handle the requests in one commit. An admin operation must come alone. With none, overdue sessions expire."""
        try:
            with storage_errors(f"use {self.path}"):
                if requests and isinstance(requests[0], Recover):
                    self.close()
                    reply = self._recover(requests[0])
                    self._commit(())
                    return [reply]
                results = self._commit(requests, all(map(only_reads, requests)) if requests else is_read)
        except SelectorError as error:
            self.close()
            if not requests:
                raise
            return [error] * len(requests)
        for result in results:
            if isinstance(result, Status):
                result.warnings += mount_warnings(self.path)
            if isinstance(result, Reply):
                result.warnings = list(dict.fromkeys([*result.warnings, *self.warnings()]))
            elif warnings := self.warnings():  # a bad edit of the settings may be what caused the refusal
                result.args = ("\nwarning: ".join([str(result), *warnings]),)
            self._pending_warnings.clear()
        return results

    def catch_up(self) -> None:
        """Open the ledger and take in any edit of the settings, as a read does."""
        self.run([], is_read=True)

    def warnings(self) -> list[str]:
        problem = self._settings.problem and f"{self._settings.problem} (The last good settings stay in force.)"
        return [
            warning
            for warning in (*self._pending_warnings, problem, self._unpublished, clock_warning(self._latest))
            if warning
        ]

    def publish(self) -> str | None:
        """Bring bandit.json up to date. The ledger already holds everything, so a failure is only a warning."""
        if self._bandit is None:
            return None
        try:
            with storage_errors(f"write {self._json_path}"):
                tx = self._bandit.view()
                if tx.state.seq != self._published:
                    self._check_json(self._bandit)
                    tx.now = tx.state.at  # so that the file depends only on the ledger, not on the clock
                    bandit_json.write(self._json_path, tx.state, arm_views(tx))
                    self._json_seen, self._published = signature(self._json_path), tx.state.seq
            self._unpublished = None
        except StorageFailed as error:
            self._unpublished = f"bandit.json is behind the ledger: {error}"
        return self._unpublished

    def read_isolated(self, request: Request) -> Reply:
        """Answer a long read, or draft a change, on a separate connection and state. Safe to call from any thread."""
        operation = OPERATION_OF[type(request)]
        handler = operation.handler if only_reads(request) else operation.draft
        assert handler
        published = None
        if is_audit := operation.name == "audit":  # read first, so that the ledger is sure to hold its last event
            with suppress(bandit_json.Unsound, OSError):
                published = bandit_json.read(self._json_path)
        with closing(self._reader()) as ledger:
            tx = Bandit(ledger).view()
            if isinstance(request, Change) and handler is operation.draft and ledger.receipt(request.key or ""):
                return Draft()  # a retry, which the writer answers with the first reply
            tx.inspect_storage = lambda: clock_ahead(tx.state.at) + ledger_mismatch(ledger, tx.state, published)
            reply = handler(as_of_now(tx), request)
        reply.warnings += [*self.warnings(), *(mount_warnings(self.path) if is_audit else ())]
        return reply

    @contextmanager
    def view_isolated(self) -> Iterator[Transaction]:
        """Yield the committed state from a separate connection. Safe to call from any thread."""
        with closing(self._reader()) as ledger:
            yield Bandit(ledger).view()

    @contextmanager
    def sole_auditor(self) -> Iterator[bool]:
        """Yield whether this replica may run the scheduled audit. Safe to call from any thread."""
        yield True

    def _reader(self) -> DurableLedger:
        return SqliteLedger(self._ledger_path, read_only=True)

    def _recover(self, request: Recover) -> Reply:
        check_not_restoring(self.path)
        check_not_shared(self.path)
        if request.source != "clock":
            return recover(self.path, request.source)
        self.catch_up()  # fails if bandit.json has grades that the ledger lacks
        self.close()
        return take_time_back(self.path)

    @property
    def is_open(self) -> bool:
        """Whether the ledger is open. False after a storage error, until a call succeeds again."""
        return self._bandit is not None

    def close(self) -> None:
        if self._bandit:
            self._bandit.ledger.close()
        self._bandit, self._json_seen, self._published = None, None, -1

    def _commit(self, requests: Sequence[Request], is_read: bool = False) -> list[Result]:
        bandit = self._open()
        edits = bool(requests) and OPERATION_OF[type(requests[0])].edits_settings
        try:
            with bandit.transaction() as tx:
                with at_ledger_time(tx) if is_read else nullcontext():
                    self._pending_warnings += self._settings.pull(tx)
                if not tx.state.seq:
                    raise Refused(self._settings.problem)
                if edits:
                    self._settings.check_editable()
                results = [] if is_read and not requests else bandit.handle(tx, requests)
                if edits and isinstance(results[0], Reply):
                    self._settings.push(tx)
        except BaseException:
            self._settings.settle(committed=False)
            raise
        self._settings.settle(committed=True)
        state, self._latest = tx.state, tx.state.at
        self.timetables = {
            "audit": (state.settings.audit.schedule, state.audited or state.created),
            "summary": (state.settings.audit.summary, state.summarised or state.created),
        }
        for event in tx.events:
            if isinstance(event, Audited | Summarised):
                self._announce(Notice(self.path, state.settings.audit, event))
        return results

    def _open(self) -> Bandit:
        found = signature(self._ledger_path)
        if self._bandit and (found and found[0]) != self._inode:
            # Commits to a deleted or replaced file would be lost. Save the posteriors, then look again.
            if found is None or signature(self._json_path) in (None, self._json_seen):  # unless a restore replaced both
                self._published = -1  # bandit.json may have been deleted too
                self.publish()
            self.close()
        if self._bandit is None:
            check_not_restoring(self.path)
            check_not_shared(self.path)
            if found is None:
                self._create_ledger()
            self._inode = self._ledger_path.stat().st_ino
            self._bandit = Bandit(ledger := SqliteLedger(self._ledger_path), listener=self._listener)
            self._pending_warnings += [ledger.warning] if ledger.warning else []
        self._check_json(self._bandit)
        return self._bandit

    def _create_ledger(self) -> None:
        if self._json_path.exists():
            raise no_ledger(self.path)
        if not (self.path / layout.SETTINGS).exists():
            raise no_bandit(self.path)
        sqlite.create(self._ledger_path)

    def _check_json(self, bandit: Bandit) -> None:
        seen = signature(self._json_path)
        if seen is not None and seen == self._json_seen:
            return
        self._published = -1
        try:
            content = bandit_json.read(self._json_path)
        except bandit_json.Unsound as how:
            bandit.view()  # raises if the ledger is damaged too, leaving both files untouched
            kept = self._json_path.rename(unused_name(self._json_path, "set-aside"))
            self._pending_warnings.append(
                f"bandit.json {how}: it was set aside as {kept.name}, and rebuilt from the ledger."
            )
            return
        if content:
            check_agreement(self.path, content, bandit.view())
            self._json_seen, self._published = seen, content.last_event.seq


def no_ledger(path: Path) -> StorageFailed:
    return StorageFailed(
        f"{path / layout.LEDGER} is missing, though bandit.json is there. Put the ledger back, or keep the"
        " posteriors of bandit.json with `selector recover --from json`."
    )


def no_bandit(path: Path) -> NotFound:
    return NotFound(
        f"there is no bandit in {path}; make one with `selector init --arm HARNESS:MODEL`,"
        " or check --state and --bandit"
    )
