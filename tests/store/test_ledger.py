"""The contract in selector/store/ledger.py, held against every ledger."""

from contextlib import closing, suppress

import pytest

from selector.model.events import Audited, Expired, Reset
from selector.model.state import State
from selector.service.location import connect
from selector.store import sqlite
from selector.store.address import Address
from selector.store.ledger import StoredReply
from selector.store.memory import MemoryLedger


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def ledger(request, tmp_path):
    if request.param == "postgres":
        made = connect(Address(request.getfixturevalue("database").url, "the URL"), None)
    else:
        sqlite.create(tmp_path / "ledger.db")
        made = MemoryLedger() if request.param == "memory" else sqlite.SqliteLedger(tmp_path / "ledger.db")
    with closing(made):
        yield made


def fill(ledger, count):
    events = [
        Expired(seq=n, at=n / 3, id=f"s{n % 7}") if n % 5 else Reset(seq=n, arms=["é"]) for n in range(1, count + 1)
    ]
    with ledger.transaction():
        ledger.append(events)
    return events


def test_a_new_ledger_holds_nothing(ledger):
    assert [*ledger.events(), *ledger.latest(), *ledger.session("s1")] == []
    assert (ledger.receipt("k"), ledger.snapshot()) == (None, None)


def test_events_come_back_whole_and_in_order_across_pages(ledger):
    events = fill(ledger, 1203)
    for after in (0, 499, 500, 1203, 2000):
        assert list(ledger.events(after)) == events[after:]
    assert list(ledger.latest()) == events[::-1]


@pytest.mark.parametrize(("before", "count"), [(-(10**30), 0), (0, 0), (1, 0), (2, 1), (20, 19), (10**30, 20)])
def test_latest_gives_those_below_any_number(ledger, before, count):
    events = fill(ledger, 20)
    assert list(ledger.latest(before)) == events[:count][::-1]


@pytest.mark.parametrize("types", [(Reset,), (Expired,), (Reset, Expired), (Audited,), (Audited, Reset)])
def test_latest_gives_only_the_types_asked_for(ledger, types):
    events = fill(ledger, 803)
    for before in (None, -1, 1, 5, 6, 401, 10**30):
        wanted = [event for event in events if isinstance(event, types) and (before is None or event.seq < before)]
        assert list(ledger.latest(before, types)) == wanted[::-1]


def test_an_event_of_no_session_is_taken_back_with_its_transaction(ledger):
    events = fill(ledger, 5)
    with suppress(KeyboardInterrupt), ledger.transaction():
        ledger.append([extra := Reset(seq=6, arms=["a"])])
        assert list(ledger.latest(types=(Reset,))) == [extra, events[4]]
        raise KeyboardInterrupt
    later = Expired(seq=6, id="s")
    with ledger.transaction():
        ledger.append([later])
    assert list(ledger.latest(types=(Reset,))) == [events[4]]


def test_a_session_is_found_by_its_exact_id(ledger):
    fill(ledger, 30)
    assert [event.seq for event in ledger.session("s1")] == [1, 8, 22, 29]
    assert [*ledger.session("S1"), *ledger.session("s%")] == []


def test_many_sessions_are_found_at_once_after_any_event(ledger):
    events = fill(ledger, 30)
    ids = ["s2", *(f"none{n}" for n in range(600)), "s1"]
    assert list(ledger.sessions(ids, 8)) == [events[seq - 1] for seq in (9, 16, 22, 23, 29)]
    assert list(ledger.sessions([], 0)) == []


def test_a_transaction_sees_its_own_writes_and_an_error_takes_them_all_back(ledger):
    events, extra = fill(ledger, 3), Expired(seq=4, id="s1")

    def fail():
        with ledger.transaction():
            ledger.append([extra])
            ledger.add_receipt("k", StoredReply(b"digest", b"{}"))
            ledger.offer_snapshot(State(seq=1000))
            assert list(ledger.session("s1")) == [events[0], extra]
            assert ledger.receipt("k") == (b"digest", b"{}")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (list(ledger.events()), list(ledger.session("s1"))) == (events, events[:1])
    assert (ledger.receipt("k"), ledger.snapshot()) == (None, None)
    with ledger.transaction():
        ledger.append([extra])
        ledger.add_receipt("k", StoredReply(b"other", b"[]"))
    assert (next(ledger.latest()), ledger.receipt("k")) == (extra, (b"other", b"[]"))
