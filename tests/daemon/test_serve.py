import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from selector import Selector
from selector.service.creation import init
from tests.support import ARMS, ask, connect, published, wait_until


def test_sigterm_lets_a_call_under_way_finish(state, start_daemon):
    daemon, body = start_daemon(state), json.dumps({"arms": ARMS[:1], "grade": 1}).encode()
    with closing(connect(state)) as connection:
        connection.request("POST", "/v1/observe", body[:5], {"Content-Length": len(body)})
        ask(state, "GET", "/v1/status")  # by its answer, the daemon has read the first call's head
        daemon.process.terminate()
        wait_until(lambda: daemon.logged("draining"), "it drains")
        connection.send(body[5:])
        assert connection.getresponse().status == 200
    assert daemon.process.wait(timeout=30) == 0
    assert published(state)["sessions"] == 1
    assert not any((state / name).exists() for name in ("selector.sock", "daemon.pid"))


def test_a_second_daemon_refuses_and_names_the_first(served, start_daemon):
    second = start_daemon(served.root, wait=False)
    assert second.process.wait(timeout=30) == 75
    assert f"pid {served.daemon.process.pid}" in second.log_path.read_text()
    assert ask(served.root, "GET", "/v1/status").status == 200


def test_a_daemon_with_nothing_sound_to_serve_says_what_to_do(state, start_daemon, cli):
    cli("status")
    (state / "ledger.db").unlink()
    daemon = start_daemon(state, wait=False)
    assert daemon.process.wait(timeout=30) == 74
    assert "recover --from json" in daemon.log_path.read_text()


def test_calls_that_meet_a_daemon_starting_stopping_or_dying_go_through_once(home, start_daemon):
    # The folder is too deep for a socket's address, so this covers the way round that limit too.
    state, over = init(home / ("deep" * 30), None, {"arms": ARMS}), threading.Event()

    def sessions():
        selector, count = Selector.open(state), 0
        while not over.wait(0.01):
            selector.reward(selector.select().id, 1)
            selector.observe(ARMS[0], 1)
            count += 1
        return count

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(sessions) for _ in range(3)]
        try:
            for how in (signal.SIGKILL, signal.SIGTERM):
                daemon = start_daemon(state)
                wait_until(lambda up=daemon: len(up.logged("graded")) > 10, "calls go through the daemon")
                daemon.stop(how)
                mark = published(state)["sessions"] + 10
                wait_until(lambda mark=mark: published(state)["sessions"] > mark, "calls go on without it")
        finally:
            over.set()
    rounds, status = sum(caller.result() for caller in callers), Selector.open(state).status()
    assert (status.sessions, status.pending) == (2 * rounds, 0)
    assert sum(arm.selections for arm in status.arms.values()) == rounds


def test_the_daemon_expires_a_session_unasked_and_a_late_grade_still_counts(served, cli):
    (served.folder / "selector.toml").write_text('arms = ["a"]\nexpire_after = "1s"\n')
    cli("select", "--id", served.name)
    wait_until(lambda: any(entry["id"] == served.name for entry in served.daemon.logged("expired")), "it expires")
    shift = cli("reward", served.name, 1, "--json").json["arms"]["a"]
    assert [(side["alpha"], side["beta"]) for side in (shift["before"], shift["after"])] == [(1, 1), (2, 1)]
