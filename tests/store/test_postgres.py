"""What a shared ledger adds to the contract of test_ledger.py."""

import threading
import traceback
from contextlib import closing, suppress

import pytest

from rigs.postgres import PASSWORD
from selector.base.errors import SelectorError, StorageFailed, Unreachable
from selector.model.events import Expired
from selector.service.location import connect
from selector.store.address import Address


def opened(url, bandit=None):
    return closing(connect(Address(url, "the URL"), bandit))


def append_one(ledger, session="s"):
    with ledger.transaction():
        ledger.append([Expired(seq=len(list(ledger.events())) + 1, id=session)])


def test_writers_that_start_together_take_turns_and_leave_no_gap(database):
    def write(name):
        with opened(database.url) as ledger:
            for _ in range(15):
                append_one(ledger, name)

    writers = [threading.Thread(target=write, args=(name,)) for name in "abc"]
    for step in (threading.Thread.start, threading.Thread.join):
        for writer in writers:
            step(writer)
    with opened(database.url) as ledger, opened(database.url, "another") as another:
        assert [len(ledger.session(name)) for name in "abc"] == [15] * 3
        assert [*another.events(), *another.session("a"), *ledger.session("a\0")] == []


def test_a_writer_that_hangs_loses_the_lock_and_its_writes(database):
    impatient = f"{database.url}%20-c%20idle_in_transaction_session_timeout%3D200"
    with opened(impatient) as hung, opened(database.url) as other:

        def hang():
            with hung.transaction():
                hung.append([Expired(seq=1, id="hung")])
                append_one(other, "other")

        with pytest.raises(Unreachable):
            hang()
        assert [event.id for event in other.events()] == ["other"]


def test_commits_are_synchronous_whatever_the_server_is_set_to(database):
    from selector.store.database import Database

    with closing(Database(Address(f"{database.url}%20-c%20synchronous_commit%3Doff", "the URL"))) as connection:
        assert connection.rows("SHOW synchronous_commit") == [("on",)]


def test_a_missing_event_and_a_later_format_are_named(database):
    with opened(database.url) as ledger:
        append_one(ledger)
        append_one(ledger)
        database.execute("DELETE FROM selector_events WHERE seq = 1")
        with pytest.raises(StorageFailed, match="event 1 is missing"):
            list(ledger.events())
        with pytest.raises(StorageFailed, match="1 of its 2 events"):
            ledger.verify()
    database.execute("UPDATE selector_format SET format = 3")
    with pytest.raises(StorageFailed, match="upgrade selector"):
        opened(database.url)


@pytest.mark.parametrize(
    ("url", "exit_code"),
    [
        ("postgresql://rig:s3cret@/postgres?host={server}&port=5432", 74),
        ("postgresql://rig@/postgres?host={server}&port=5432&password=s3cret", 74),
        ("postgresql://rig:s3cret@/postgres?host={nowhere}", 75),
        ("postgresql://rig:a@s3cret@/postgres?host={nowhere}", 2),
        ("postgresql://rig:s3cret/b@/postgres?host={nowhere}", 2),
        ("postgresql://rig:s3cret%zz@/postgres?host={nowhere}", 2),
        ("postgresql://rig:s3cret/postgres?host={nowhere}", 2),
        ("postgresql://rig@/postgres?host={nowhere}&password=a&s3cret", 2),
        ("postgresql://rig@/postgres&password=s3cret?host={server}&port=5432", 2),
        ("postgresql://rig@/postgres;Password=s3cret?host={server}&port=5432", 2),
        ("postgresql://rig@/postgres?host={nowhere}%26password%3Ds3cret", 2),
        ("postgresql://rig%3As3cret:x@/postgres?host={server}&port=5432", 2),
        ("host={nowhere} password=s3cret", 2),
    ],
)
def test_no_failure_shows_the_password(database, tmp_path, url, exit_code):
    url = url.format(server=database.server.folder, nowhere=tmp_path)
    with pytest.raises(SelectorError) as failure:
        opened(url)
    told = "".join(traceback.format_exception(failure.value))
    assert (failure.value.exit_code, "s3cret" in told, PASSWORD in told) == (exit_code, False, False)


@pytest.mark.parametrize("place", ["db/x", "db:5433/x", "a:1,b:2/x", "[::1]:5432/x", "[2001:db8::a]/x"])
def test_an_address_shows_only_where_it_leads(place):
    assert str(Address(f"postgres://me:s3cret@{place}?password=s3cret&sslmode=require", "")) == f"postgresql://{place}"


def test_a_server_that_takes_no_writes_is_passed_over(database):
    with opened(database.url) as ledger:
        append_one(ledger)
    with pytest.raises(Unreachable, match="read-only"):
        opened(f"{database.url}%20-c%20default_transaction_read_only%3Don")


def test_a_misspelled_option_is_not_taken_for_an_outage(database):
    with pytest.raises(StorageFailed, match="sslmode"):
        opened(f"{database.url}&sslmode=requier")


def test_a_database_of_format_1_opens_and_is_marked_by_its_first_write_that_lasts(database):
    connect(Address(database.url, "the URL"), None).close()
    database.execute("UPDATE selector_format SET format = 1")
    with opened(database.url) as ledger:
        with suppress(KeyError), ledger.transaction():
            ledger.append([Expired(seq=1, id="s")])
            raise KeyError
        assert ledger._db.rows("SELECT format FROM selector_format") == [(1,)]
        append_one(ledger)
        assert ledger._db.rows("SELECT format FROM selector_format") == [(2,)]
