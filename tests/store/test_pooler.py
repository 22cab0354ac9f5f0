"""The shared ledger behind a real PgBouncer, on a Unix socket."""

import os
import shutil
import subprocess
from contextlib import closing

import pytest

from rigs import postgres
from rigs.processes import scratch, wait_until
from selector.service.location import connect
from selector.store.address import Address
from tests.support import ARMS

MODES = ("session", "transaction", "statement")
LEFT_BEHIND = """
SELECT name || '=' || setting FROM pg_settings WHERE source = 'session' AND setting <> reset_val
UNION ALL SELECT 'a lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
UNION ALL SELECT statement FROM pg_prepared_statements
"""


@pytest.fixture(scope="module")
def pooler(_postgres):
    """A URL for each mode. Server connections are lent in turn, so successive transactions get different ones."""
    if not (program := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")):
        pytest.skip("PgBouncer is not installed")
    with scratch() as folder:
        pools = [f"{m} = host={_postgres.folder} dbname={_postgres.new_database()} pool_mode={m}" for m in MODES]
        options = [f"unix_socket_dir = {folder}", "listen_port = 5432", "auth_type = scram-sha-256"]
        options += ["auth_file = users", "server_round_robin = 1", "default_pool_size = 4"]
        (folder / "ini").write_text("\n".join(["[databases]", *pools, "[pgbouncer]", *options, ""]))
        (folder / "users").write_text(f'"rig" "{postgres.PASSWORD}"\n')
        as_root = os.geteuid() == 0
        if as_root:
            shutil.chown(folder, "nobody")
        with subprocess.Popen([program, "-q", *["-u", "nobody"] * as_root, "ini"], cwd=folder) as process:
            try:
                wait_until((folder / ".s.PGSQL.5432").exists, "PgBouncer listens")
                yield {mode: postgres.url_of(folder, mode) for mode in MODES}
            finally:
                process.kill()


def seen_by_others(url, clients=4):
    """What other clients find, with their transactions open together so that each has another server connection."""
    import psycopg

    others = [psycopg.connect(url) for _ in range(clients)]
    try:
        return [row for other in others for (row,) in other.execute(LEFT_BEHIND)]
    finally:
        for other in others:
            other.rollback()
            other.close()


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_bandit_migrates_and_is_shared_through_a_pooler_and_leaves_nothing_behind(pooler, mode, cli, state, replica):
    assert seen_by_others(pooler[mode]) == []
    cli("observe", ARMS[0], 1)
    cli("migrate", "--to", pooler[mode])
    other = replica("other", pooler[mode])
    cli("select", "--id", "one")
    cli("--state", other, "reward", "one", 1)
    assert cli("status", "--json").json["sessions"] == 2
    assert cli("audit", "--json").json["findings"] == []
    assert seen_by_others(pooler[mode]) == []


def test_settings_locks_and_statements_hold_for_us_and_for_no_other_client(pooler):
    address = Address(pooler["transaction"], "the URL")
    with closing(connect(address, "locks")) as ours, closing(connect(address, "locks")) as rival:
        for _ in range(8):  # psycopg would prepare a statement that is run this often
            with ours.transaction():
                assert ours.session("none") == []
                assert ours._db.rows("SHOW lock_timeout") == [("20s",)]
        assert ours.claim("audit")
        assert not rival.claim("audit")
        assert seen_by_others(address.url, 2) == []
        ours.close()
        assert rival.claim("audit")
    assert seen_by_others(address.url) == []


def test_statement_mode_is_refused_before_anything_is_written(pooler, cli, replica):
    import psycopg

    ran = cli("--state", replica("one", pooler["statement"], arms=ARMS), "status", status=74)
    assert "Set its pool_mode to transaction or session" in ran.err
    with psycopg.connect(pooler["statement"], autocommit=True) as other:
        assert other.execute(LEFT_BEHIND).fetchall() == []
        assert other.execute("SELECT to_regclass('selector_events')").fetchall() == [(None,)]


def test_a_url_that_the_pooler_rejects_is_not_called_an_outage(pooler, cli, replica):
    url = f"{pooler['transaction']}&options=-c%20work_mem%3D8MB"
    assert "unsupported startup parameter" in cli("--state", replica("one", url, arms=ARMS), "status", status=74).err
