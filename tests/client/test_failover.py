"""A stand-in for a sick replica comes first in the list, and a real daemon second."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from selector import NotFound, Refused, Selector, StorageFailed, TryLater
from selector.base.errors import Unauthenticated, Unreachable
from selector.client import remote
from selector.client.outbox import Outbox


class Sick(BaseHTTPRequestHandler):
    """Answers with the server's `error`. With none it is ready, and hangs for good on its first call."""

    def do_GET(self):
        if self.server.calls and not self.server.error:
            self.server.over.wait()
        else:
            self.answer(200, {})

    def do_POST(self):
        self.server.calls.append(self.rfile.read(int(self.headers["Content-Length"])))
        if error := self.server.error:
            self.answer(error.http_status, error.problem())
        else:
            self.server.over.wait()

    def answer(self, status, content):
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


@pytest.fixture
def sick(monkeypatch):
    monkeypatch.setattr(remote, "_FIRST_WAIT", 0.3)
    with ThreadingHTTPServer(("127.0.0.1", 0), Sick) as server:
        server.calls, server.error, server.over = [], None, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def client(sick, served):
    return Selector.connect([sick.url, served.daemon.url], served.token("agent"), bandit=served.name)


@pytest.mark.parametrize("call", ["select", "log"])
@pytest.mark.parametrize("error", [None, Unreachable("no database"), StorageFailed("no space"), Unauthenticated("no")])
def test_a_call_moves_on_from_a_replica_that_hangs_or_cannot_serve_it(sick, served, error, call):
    sick.error = error
    assert getattr(client(sick, served), call)().warnings == []
    assert len(set(sick.calls)) == 1


@pytest.mark.parametrize("status", [200, 404])
def test_another_program_at_a_replicas_address_is_passed_over_and_never_believed(sick, served, status):
    sick.error = SimpleNamespace(http_status=status, problem=lambda: {"hello": "world"})
    assert client(sick, served).select().warnings == []
    with pytest.raises(Refused, match=f"{sick.url} was HTTP {status}"):
        Selector.connect(sick.url, "token").reward("id", 1)


def test_a_host_name_with_an_empty_label_is_refused():
    with pytest.raises(Refused, match="should look like"):
        Selector.connect("http://a..invalid:1", "token")


def test_later_calls_stay_with_the_replica_that_answered(sick, served, monkeypatch):
    monkeypatch.setattr(remote, "_FIRST_WAIT", 10)
    sick.error, selector = Unreachable("no database"), client(sick, served)
    selector.reward(selector.select().id, 1)
    assert len(sick.calls) == 1


@pytest.mark.parametrize("error", [NotFound("no such session"), TryLater("the budget is spent")])
def test_the_bandits_own_refusal_is_final(sick, served, error):
    sick.error = error
    with pytest.raises(type(error), match=str(error)):
        client(sick, served).select()


def test_a_kept_ending_is_delivered_to_any_list_that_shares_a_replica(tmp_path):
    def down(request):
        raise TryLater("down")

    Outbox(tmp_path, "http://a,http://b", None).post({"key": "k", "id": "s"}, down)
    for urls, delivered in ((None, 0), ("http://c", 0), ("http://c,http://b/", 1)):
        assert len(list(Outbox(tmp_path, urls, None).deliver(lambda request: {"result": "graded"}))) == delivered
