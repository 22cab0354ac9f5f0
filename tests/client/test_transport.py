import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock, Timeout

from selector import Selector, TryLater
from selector.client.direct import Direct
from selector.service.lock import Lock
from tests.support import ARMS, published


@pytest.mark.parametrize(
    "sent", [b"", b"HTTP/1.1 200 OK\r\ncontent-length: 9", b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{"]
)
def test_a_call_that_was_committed_but_not_answered_counts_once(state, sent):
    def commit_and_die(listener):
        with listener, listener.accept()[0] as connection:
            assert Direct(state, None).try_call("observe", connection.recv(9999).partition(b"\r\n\r\n")[2], False)
            connection.sendall(sent)

    with ThreadPoolExecutor() as pool:
        daemon = pool.submit(commit_and_die, socket.create_server(str(state / "selector.sock"), family=socket.AF_UNIX))
        assert Selector.open(state).observe(ARMS[0], 1).result == "graded"
        daemon.result()
    assert published(state)["sessions"] == 1


def test_a_lock_that_stays_held_is_try_later(state, cli):
    lock = Lock(state / "selector.lock")
    assert lock.try_acquire()
    with pytest.raises(TryLater, match="its lock is held"):
        Selector.open(state, timeout=0.05).select()
    cli("select", "--timeout", 0, status=75)
    lock.release()
    assert cli("status", "--json").json["pending"] == 0


def test_the_lock_and_that_of_the_first_release_exclude_each_other_even_after_its_file_was_replaced(state):
    older, lock = FileLock(state / "selector.lock", blocking=False), Lock(state / "selector.lock")
    for _ in range(2):
        assert lock.try_acquire()
        with pytest.raises(Timeout):
            older.acquire()
        lock.release()
        (state / "selector.lock").unlink()
        with older:
            assert not lock.try_acquire()


def test_an_open_block_holds_no_lock_between_calls_and_sees_what_others_did(state, cli):
    with Selector.open(state) as selector:
        decision = selector.select()
        cli("reward", decision.id, 1, "--timeout", 0)
        assert selector.reward(decision.id, 1).result == "unchanged"
