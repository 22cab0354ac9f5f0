"""One connection to PostgreSQL, with its schema, its timeouts, and the translation of its errors.

It never reconnects automatically. The next server to answer may be a lagging standby, so a caller that reconnects must
also discard the state that it has in memory.

A pooler may lend the server's connection to another client after any transaction, and does not tell its mode. So behind
one, nothing outlives a transaction: no setting, no lock and no prepared statement.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from selector.base.errors import StorageFailed, Unreachable
from selector.store.address import Address, malformed
from selector.store.installation import install_command

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise StorageFailed(f"a PostgreSQL ledger needs psycopg; run: {install_command('psycopg[binary]')}") from None

FORMAT = 2

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS selector_events (
    bandit text COLLATE "C", seq bigint, type text COLLATE "C" NOT NULL, session text COLLATE "C", body text NOT NULL,
    PRIMARY KEY (bandit, seq));
CREATE INDEX IF NOT EXISTS selector_by_session ON selector_events (session) WHERE session IS NOT NULL;
CREATE INDEX IF NOT EXISTS selector_other_events ON selector_events (bandit, type, seq) WHERE session IS NULL;
CREATE TABLE IF NOT EXISTS selector_receipts (
    bandit text COLLATE "C", key text COLLATE "C", request bytea NOT NULL, reply bytea NOT NULL,
    PRIMARY KEY (bandit, key));
CREATE TABLE IF NOT EXISTS selector_bandits (
    bandit text COLLATE "C" PRIMARY KEY, sealed text, shape integer, crc bigint, snapshot bytea);
CREATE TABLE IF NOT EXISTS selector_format AS SELECT {FORMAT} AS format;
"""

# The URL's values override these. Together they detect a vanished server in about ten seconds.
_CONNECTION = {
    "target_session_attrs": "read-write",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
# Each setting is changed only if it has the value in the middle column. The first one unblocks the other replicas when
# one hangs while holding the write lock. The last three keep every query on its index, because a prepared plan is still
# used after the table has grown. Our name is not sent at login, as PgBouncer would pass it to clients that have none.
_SETTINGS = """
SELECT set_config(name, wanted, {is_local}) FROM (VALUES
    ('idle_in_transaction_session_timeout', '0', '10s'), ('lock_timeout', '0', '20s'),
    ('synchronous_commit', 'off', 'on'), ('application_name', '', 'selector'),
    ('enable_seqscan', 'on', 'off'), ('enable_bitmapscan', 'on', 'off'), ('jit', 'on', 'off')
) AS ours (name, unset, wanted) WHERE current_setting(name) = unset
"""
_REJECTED = re.compile(
    r"authentication failed|does not exist|pg_hba|no password|permission denied|certificate"
    r"|invalid \w+ value|invalid port|unrecognized configuration|does not support SSL"
    r"|unsupported startup parameter|no such (database|user)"
)
_READ_ONLY = "25006"  # a primary that has become a standby: a new connection may find the new one
_TRANSIENT = ("08", "40", "53300", "55P03", "57", "25P03", _READ_ONLY)  # SQLSTATEs that are worth a retry


class Database:
    def __init__(self, address: Address) -> None:
        self.address, self._format = address, 1
        self._local_settings = ""  # behind a pooler, the SQL that each transaction starts with
        self._lock_holder: Database | None = None
        try:
            given = conninfo_to_dict(address.url)
        except (psycopg.Error, ValueError):
            raise malformed(address.source) from None
        if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            raise malformed(address.source)
        options: dict[str, Any] = {**_CONNECTION, **given, "client_encoding": "UTF8"}
        with self._translated():
            self._connection = psycopg.connect(autocommit=True, **options)
        try:
            self._set_up()
            self._check_tables()
        except BaseException:
            self.close()
            raise

    def rows(self, query: str, *values: object, prepare: bool | None = None) -> list[Any]:
        """Run a query, and return the rows of its last statement. A query with `values` must be a single statement."""
        if self._lock_holder:
            self._lock_holder.rows("SELECT")  # so that it is idle only while this connection is
        with self._translated():
            cursor = self._connection.execute(query, values or None, prepare=prepare)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.rownumber is not None else []

    def begin(self, mode: str = "") -> str:
        """Return the SQL that starts a transaction under our settings."""
        return f"BEGIN {mode};{self._local_settings}"

    def try_lock(self, key: str) -> bool:
        """Try to take an advisory lock, given as SQL, until this connection closes or is idle for ten minutes."""
        if not self._local_settings:
            return bool(self.rows(f"SET idle_session_timeout = '10min'; SELECT pg_try_advisory_lock({key})")[0][0])
        # A session's lock would pass to the pooler's other clients, so a second connection keeps a transaction open.
        if self._lock_holder is None:
            self._lock_holder = Database(self.address)
            self._lock_holder.rows(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10min'"
            )
        return bool(self._lock_holder.rows(f"SELECT pg_try_advisory_xact_lock({key})")[0][0])

    def mark_format(self) -> None:
        """Upgrade the format number. Call this before writing events, so that older releases refuse the ledger."""
        if self._format < FORMAT:
            self.rows(f"UPDATE selector_format SET format = {FORMAT} WHERE format < {FORMAT}")
            self._format = FORMAT

    def roll_back(self) -> None:
        self._format = 1  # a format upgrade is rolled back too
        self.rows("ROLLBACK", prepare=False)

    def literal(self, text: str) -> str:
        return psycopg.sql.quote(text, self._connection)

    def bandits(self) -> list[str]:
        """List the bandits in use. The bandit at a state folder's root has the empty name."""
        query = "SELECT bandit FROM selector_bandits WHERE sealed IS NULL AND shape IS NOT NULL ORDER BY 1"
        return [name for (name,) in self.rows(query)]

    def close(self) -> None:
        if holder := self._lock_holder:
            with suppress(StorageFailed, Unreachable):
                holder.roll_back()
            holder.close()
        self._connection.close()

    def _set_up(self) -> None:
        # A pooler makes up the process id that it gives at login, since it may have no server connection yet.
        if self.rows("SELECT pg_backend_pid()")[0][0] == self._connection.info.backend_pid:
            self.rows(_SETTINGS.format(is_local="false"))
            return
        self._connection.prepare_threshold = None
        self._local_settings = _SETTINGS.format(is_local="true") + ";"
        self.rows("BEGIN")  # which statement mode refuses, before anything is written
        self.roll_back()

    def _check_tables(self) -> None:
        encoding, made = self.rows("SELECT current_setting('server_encoding'), to_regclass('selector_format')")[0]
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StorageFailed(f"{self.address} stores text as {encoding}; make a database with ENCODING 'UTF8'")
        if not made:  # under a lock, since replicas may start together
            self.rows(f"{self.begin()} SELECT pg_advisory_xact_lock(hashtextextended('selector', 0)); {_SCHEMA} COMMIT")
        self._format = found = self.rows("SELECT max(format) FROM selector_format")[0][0]
        if found not in range(1, FORMAT + 1):
            raise StorageFailed(f"{self.address} has format {found}, from a later release; upgrade selector to open it")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, UnicodeError) as error:
            cause = self.address.scrubbed(" ".join(str(error).partition("\n")[0].split()))
            if "statement pooling mode" in cause:
                raise StorageFailed(
                    f"the ledger at {self.address} is behind a pooler in statement mode, which allows no transactions."
                    " Nothing was changed. Set its pool_mode to transaction or session, or connect directly."
                ) from None
            if _is_transient(error):
                raise Unreachable(
                    f"the ledger at {self.address} does not answer ({cause}). Nothing that was acknowledged is lost."
                    " Check PostgreSQL, then repeat the call: with the same request key or session id, it counts once."
                ) from None
            raise StorageFailed(
                f"cannot use the ledger at {self.address}: {cause}. Nothing that was acknowledged is lost. Check"
                f" {self.address.source}, that its role may create and use tables there, and the server's free space."
            ) from None


def _is_transient(error: Exception) -> bool:
    if state := getattr(error, "sqlstate", None):
        return bool(state.startswith(_TRANSIENT))
    # libpq gives no SQLSTATE for a connection that it could not make.
    return isinstance(error, psycopg.OperationalError | psycopg.InterfaceError) and not _REJECTED.search(str(error))
