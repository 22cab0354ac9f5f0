"""A ledger in PostgreSQL that any number of processes can share. A lock for each bandit serialises its writers."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256

import msgspec

from selector.base.errors import StorageFailed, Unreachable
from selector.base.heartbeat import beat, beating
from selector.model.events import INDEXED, Event, index_key, type_of
from selector.model.state import State
from selector.store.address import Address
from selector.store.database import Database
from selector.store.ledger import StoredReply
from selector.store.snapshots import SNAPSHOT_EVERY, SNAPSHOT_SHAPE, packed, unpacked
from selector.store.sqlite import LedgerDamaged

_PAGE = 500
_LARGEST = 2**63 - 1
_CLOCK_SLACK = 60.0  # seconds that this machine's clock may be ahead of the server's
_DIGEST = "encode(sha256(convert_to(body, 'UTF8')), 'hex')"
_LOSS = " lost events"  # ends the name of the row that reports a loss. It is sealed, and no bandit has such a name

Mark = tuple[int, str]  # an event's number, and the digest of its body

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Event).decode


class LedgerRolledBack(StorageFailed):
    """The ledger has lost an event that this replica saw committed."""


class Sealed(StorageFailed):
    """The ledger is closed, because it was migrated away or a migration is still filling it."""


class PostgresLedger:
    """A ledger on one connection. Not thread-safe. After Unreachable, open a new one.

    A dump can be restored while a connection is open. To detect that, nothing is written and no further event is
    returned unless `seen`, the newest event read so far, is still there.
    """

    def __init__(self, address: Address, bandit: str | None) -> None:
        self._db, self._bandit = Database(address), bandit or ""
        self._name = self._db.literal(self._bandit)
        self._snapshot_seq = -SNAPSHOT_EVERY  # the first snapshot is what lists a new bandit
        self._head: int | None = None  # the last event's number, known while we hold the lock
        self._appended: Mark | None = None  # the last event of this transaction
        self._began = math.inf, 0.0  # the last transaction's start, by the server's clock and by our monotonic one
        self.clock_is_ahead = False
        self.seen: Mark | None = None
        self.reported_loss: str | None = None  # what another replica found to be missing, as of the last transaction
        self._first_row = ""  # the table that holds event 1, and the transaction that wrote it
        self._timeline: str | None = None
        self.in_doubt = False  # a commit was sent, and no answer came

    @contextmanager
    def transaction(self, even_if_sealed: bool = False) -> Iterator[None]:
        seen_seq, seen_digest = self.seen or (0, None)
        # One round trip. The last statement starts once the lock is ours, and so sees every earlier commit.
        begin = (
            f"{self._db.begin('ISOLATION LEVEL READ COMMITTED')} SELECT pg_advisory_xact_lock({self._lock('write')});"
            f" SELECT seq, {_DIGEST}, (SELECT sealed FROM selector_bandits WHERE bandit = {self._name}),"
            f" date_part('epoch', clock_timestamp()), (SELECT {_DIGEST} FROM selector_events"
            f" WHERE bandit = {self._name} AND seq = {seen_seq:d}),"
            f" ({self._first_row_query()}),"
            f" (SELECT sealed FROM selector_bandits WHERE bandit = {self._name} || '{_LOSS}')"
            f" FROM (SELECT) AS always LEFT JOIN (SELECT seq, body FROM selector_events WHERE bandit = {self._name}"
            " ORDER BY seq DESC LIMIT 1) AS head ON true"
        )
        try:
            head, digest, sealed, now, found, self._first_row, self.reported_loss = self._db.rows(begin, prepare=False)[
                0
            ]
            self._began, self.clock_is_ahead = (now, time.monotonic()), time.time() > now + _CLOCK_SLACK
            if sealed and not even_if_sealed:
                raise self._closed(sealed)
            if found != seen_digest:
                raise self._rolled_back(seen_seq)
            self._head, self.seen = head or 0, (head, digest) if head else None
            yield
            self.in_doubt = True
            self._db.rows("COMMIT", prepare=False)
            self.in_doubt, self.seen = False, self._appended or self.seen
        except BaseException:
            self._roll_back()
            raise
        finally:
            self._head = self._appended = None

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Read from one consistent snapshot, without blocking writers."""
        begin = self._db.begin("ISOLATION LEVEL REPEATABLE READ READ ONLY")
        self._db.rows(f"{begin} SET LOCAL idle_in_transaction_session_timeout = 0")
        try:
            yield
        finally:
            self._roll_back()

    def clock(self) -> float:
        """Return the local time, capped at a minute ahead of the server's.

        A bandit's time never goes back, so a single fast clock, ours or the server's, must not be able to advance it.
        """
        server, since = self._began
        return min(time.time(), server + time.monotonic() - since + _CLOCK_SLACK)

    def append(self, events: Sequence[Event]) -> None:
        if not events:
            return
        self._db.mark_format()
        rows = [_row(event) for event in beating(events)]
        values: Sequence[object]
        if len(rows) == 1:  # the usual case, for which arrays cost more than they save
            query, values = "VALUES (%s, %s, %s, %s, %s)", rows[0]
        else:
            query = "SELECT %s, * FROM unnest(%b::bigint[], %b::text[], %b::text[], %b::text[])"
            values = tuple(map(list, zip(*rows, strict=True)))
        self._db.rows(f"INSERT INTO selector_events {query}", self._bandit, *values)
        self._head = events[-1].seq
        self._appended = _mark(self._head, rows[-1][-1])

    def session(self, session_id: str) -> Sequence[Event]:
        if "\0" in session_id:  # no id contains NUL, and PostgreSQL would reject the query
            return []
        # The || stops the planner from using the primary key, which would scan the whole bandit if it looks small.
        query = "SELECT body FROM selector_events WHERE session = %s AND bandit || '' = %s ORDER BY seq"
        return self._decoded(self._db.rows(query, session_id, self._bandit))

    def sessions(self, session_ids: Sequence[str], after: int) -> Sequence[Event]:
        which = "session = ANY(%s::text[]) AND bandit || '' = %s AND seq + 0 > %s::bigint"  # as above
        query = f"SELECT body FROM selector_events WHERE {which} ORDER BY seq"
        return self._decoded(self._db.rows(query, list(session_ids), self._bandit, after))

    def events(self, after: int = 0) -> Iterator[Event]:
        while after != self._head:
            rows = self._bodies("seq > %s::bigint ORDER BY seq LIMIT %s", after, _PAGE)
            if page := self._decoded(rows):
                self._advance_seen(_mark(page[-1].seq, rows[-1][0]))
            for event in page:
                after += 1
                if event.seq != after:
                    raise self._damaged(f"event {after} is missing")
                yield event
            if len(page) < _PAGE:
                return

    def latest(self, before: int | None = None, types: tuple[type[Event], ...] = ()) -> Iterator[Event]:
        before, size = _LARGEST if before is None else min(max(before, 0), _LARGEST), 1
        which = f"AND type IN ({', '.join(self._db.literal(type_of(kind)) for kind in types)})" if types else ""
        if types and not any(issubclass(kind, INDEXED) for kind in types):
            which += " AND session IS NULL"  # so that their own small index is used
        while page := self._decoded(self._bodies(f"seq < %s::bigint {which} ORDER BY seq DESC LIMIT %s", before, size)):
            yield from page
            before, size = page[-1].seq, min(size * 8, _PAGE)

    def receipt(self, key: str) -> StoredReply | None:
        query = "SELECT request, reply FROM selector_receipts WHERE bandit = %s AND key = %s"
        return next((StoredReply(*row) for row in self._db.rows(query, self._bandit, key)), None)

    def add_receipt(self, key: str, receipt: StoredReply) -> None:
        self._db.rows("INSERT INTO selector_receipts VALUES (%s, %s, %s, %s)", self._bandit, key, *receipt)

    def add_receipts(self, receipts: Sequence[tuple[str, StoredReply]]) -> None:
        """Insert the receipts whose keys are not stored yet."""
        columns = map(list, zip(*((key, *receipt) for key, receipt in receipts), strict=True))
        rows = "SELECT %s, * FROM unnest(%b::text[], %b::bytea[], %b::bytea[])"
        self._db.rows(f"INSERT INTO selector_receipts {rows} ON CONFLICT DO NOTHING", self._bandit, *columns)

    def receipts(self) -> Iterator[tuple[str, StoredReply]]:
        query = "SELECT key, request, reply FROM selector_receipts WHERE bandit = %s AND key > %s ORDER BY key LIMIT %s"
        after = ""
        while page := self._db.rows(query, self._bandit, after, _PAGE):
            yield from ((key, StoredReply(*receipt)) for key, *receipt in page)
            after = page[-1][0]

    def snapshot(self) -> State | None:
        query = "SELECT crc, snapshot FROM selector_bandits WHERE bandit = %s AND shape = %s"
        for crc, body in self._db.rows(query, self._bandit, SNAPSHOT_SHAPE):
            # Half-way through a restore, the snapshot is there before its events.
            if (state := unpacked(crc, body)) and (mark := self._mark_at(state.seq)):
                self._advance_seen(mark)
                self._snapshot_seq = state.seq
                return state
        self._advance_seen(None)
        return None

    def offer_snapshot(self, state: State) -> None:
        if state.seq - self._snapshot_seq >= SNAPSHOT_EVERY:
            crc, body = packed(state)
            self._set(shape=SNAPSHOT_SHAPE, crc=crc, snapshot=body)
            self._snapshot_seq = state.seq

    def seal(self, why: str | None) -> None:
        """Reject every writer with this reason, or accept writers again if it is None."""
        self._set(sealed=why)

    def origin(self) -> str:
        """Identify this copy of the ledger as of the last transaction, or return "" if it has no events.

        Loading a dump writes the rows anew. A promotion or a recovery to a point in time begins a new timeline.
        """
        if self._timeline is None:
            self._timeline = ""
            with suppress(StorageFailed):  # some hosted services do not offer it
                self._timeline = self._db.rows("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)")[0][0]
        if not self._first_row:  # that transaction began before there was an event
            self._first_row = self._db.rows(f"SELECT ({self._first_row_query()})")[0][0]
        return f"{self._timeline}/{self._first_row}" if self._first_row else ""

    def report_loss(self, what: str | None) -> None:
        """Leave word for the replicas that saw none of the lost events, or with None take it away."""
        if what is None:
            self._db.rows("DELETE FROM selector_bandits WHERE bandit = %s", self._bandit + _LOSS)
        else:
            query = "INSERT INTO selector_bandits (bandit, sealed) VALUES (%s, %s) ON CONFLICT DO NOTHING"
            self._db.rows(query, self._bandit + _LOSS, what)

    def discard(self) -> None:
        """Delete this bandit's rows. Use this only for a copy that was never in use."""
        for table in ("events", "receipts", "bandits"):
            self._db.rows(f"DELETE FROM selector_{table} WHERE bandit = %s", self._bandit)
        self._head, self.seen = 0, None

    def sealed(self) -> str | None:
        rows = self._db.rows("SELECT sealed FROM selector_bandits WHERE bandit = %s", self._bandit)
        return rows[0][0] if rows else None

    def check_unsealed(self) -> None:
        if why := self.sealed():
            raise self._closed(why)

    def check(self, seen: Mark | None) -> None:
        if seen and self._mark_at(seen[0]) != seen:
            raise self._rolled_back(seen[0])

    def claim(self, job: str) -> bool:
        """Try to take a job's advisory lock. It is held until this connection closes or is idle for ten minutes."""
        return self._db.try_lock(self._lock(job))

    def verify(self) -> None:
        """Check that no event is missing. Page-level integrity is left to the server."""
        query = "SELECT count(*), coalesce(max(seq), 0) FROM selector_events WHERE bandit = %s"
        count, last = self._db.rows(query, self._bandit)[0]
        if count != last:
            raise self._damaged(f"it has {count:,} of its {last:,} events")

    def close(self) -> None:
        self._db.close()

    def _advance_seen(self, mark: Mark | None) -> None:
        """Check and advance `seen` after an unlocked read. A transaction has already checked it at its start."""
        if self._head is None:
            self.check(self.seen)
            self.seen = max(filter(None, (self.seen, mark)), default=None)

    def _first_row_query(self) -> str:
        return f"SELECT tableoid || '/' || xmin FROM selector_events WHERE bandit = {self._name} AND seq = 1"

    def _mark_at(self, seq: int) -> Mark | None:
        query = f"SELECT seq, {_DIGEST} FROM selector_events WHERE bandit = %s AND seq = %s::bigint"
        return next(iter(self._db.rows(query, self._bandit, seq)), None)

    def _bodies(self, condition: str, *values: object) -> list[tuple[str]]:
        query = f"SELECT body FROM selector_events WHERE bandit = %s AND {condition}"
        return self._db.rows(query, self._bandit, *values)

    def _decoded(self, rows: list[tuple[str]]) -> list[Event]:
        beat()
        try:
            return [_decode(body) for (body,) in rows]
        except msgspec.MsgspecError as error:
            raise self._damaged(str(error)) from error

    def _set(self, **columns: object) -> None:
        self._db.rows(
            f"INSERT INTO selector_bandits (bandit, {', '.join(columns)}) VALUES (%s{', %s' * len(columns)})"
            f" ON CONFLICT (bandit) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns)}",
            self._bandit,
            *columns.values(),
        )

    def _lock(self, job: str) -> str:
        """Return the SQL for a lock key.

        It includes the table, so fleets in different schemas do not block each other.
        """
        return f"hashtextextended('{job} ' || {self._name}, 'selector_events'::regclass::oid::bigint)"

    def _roll_back(self) -> None:
        with suppress(StorageFailed, Unreachable):
            self._db.roll_back()

    def _rolled_back(self, seq: int) -> LedgerRolledBack:
        return LedgerRolledBack(
            f"the ledger at {self._db.address} has lost event {seq:,}, which this replica saw committed. It was"
            " restored, or is a standby that was behind. Bring back the newer database, or accept the loss with"
            " `selector recover --from ledger`."
        )

    def _closed(self, why: str) -> Sealed:
        return Sealed(f"the ledger at {self._db.address} is closed: {why}.")

    def _damaged(self, how: str) -> LedgerDamaged:
        return LedgerDamaged(f"the ledger at {self._db.address} is damaged ({how}). Restore it from a backup.")


def _mark(seq: int, body: str) -> Mark:
    return seq, sha256(body.encode()).hexdigest()


def _row(event: Event) -> tuple[int, str, str | None, str]:
    return event.seq, type_of(event), index_key(event), _encode(event).decode()
