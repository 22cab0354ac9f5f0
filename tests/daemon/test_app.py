import json
import re
from contextlib import closing
from itertools import product

from selector.daemon import app
from selector.daemon.metrics import Metrics
from selector.daemon.worker import Worker
from selector.operations.table import MAX_BODY, OPERATIONS
from selector.service.root import Root
from tests.support import ARMS, ask, connect, published, wait_until

AGENT_MAY = {"select", "reward", "observe", "void", "status", "log", "explain"}
AGENT_MAY |= {"plateau", "audit", "audit/reports", "export", "export/sessions", "finish", "overview", "summary"}
AGENT_MAY |= {"ungraded"}


def test_a_session_goes_round_over_the_socket_and_reaches_bandit_json(served):
    which = f"?bandit={served.name}"
    decision = ask(served.root, "POST", f"/v1/select{which}").json
    body = {"id": decision["id"], "grade": 0.7, "key": "k"}
    first, again = (ask(served.root, "POST", f"/v1/reward{which}", body).json for _ in range(2))
    assert first == again
    assert first["result"] == "graded"
    assert ask(served.root, "POST", f"/v1/reward{which}", {"id": decision["id"], "grade": 0.2}).status == 409
    assert ask(served.root, "GET", f"/v1/status{which}").json["arms"][decision["arm"]]["alpha"] == 1.7
    assert [event["type"] for event in ask(served.root, "GET", f"/v1/log{which}&limit=1").json["events"]] == ["graded"]
    wait_until(lambda: (served.folder / "bandit.json").exists() and published(served.folder)["sessions"], "published")
    assert published(served.folder)["arms"][decision["arm"]]["alpha"] == 1.7


BAD = [
    ("POST", "reward", '{"id": "s", "grade": NaN}', 400, "NaN"),
    ("POST", "reward", '{"id": "s", "grade": 1e999}', 400, "out of range"),
    ("POST", "reward", {"id": "s", "grade": 1.5}, 400, "outside [0, 1]"),
    ("POST", "reward", {"id": "s", "grade": 85}, 400, "send 0.85"),
    ("POST", "reward", {"id": "s", "grade": ""}, 400, "`grade`"),
    ("POST", "reward", {"id": "s", "grade": True}, 400, "`grade`"),
    ("POST", "reward", {"id": "s", "grade": None}, 400, "`grade`"),
    ("POST", "reward", {"id": "s", "grad": 1}, 400, "did you mean 'grade'"),
    ("POST", "reward", {"id": "t", "grade": 1}, 404, "no session has the id 't'"),
    ("POST", "observe", {"arms": ["codex:gpt5.4"], "grade": 1}, 404, "did you mean 'codex:gpt-5.4'"),
    ("POST", "select", '{"id": ', 400, "not valid JSON"),
    ("POST", "select", b'{"id": "\xff"}', 400, "not valid JSON"),
    ("POST", "select", "[" * 100_000, 400, "not valid JSON"),
    ("POST", "select", "[]", 400, "Expected `object`"),
    ("POST", "select", {"id": "x" * 257}, 400, "limit is 256"),
    ("POST", "select", {"context": {f"k{n}": "v" for n in range(17)}}, 400, "limit is 16"),
    ("POST", "select", " " * (MAX_BODY + 1), 413, "1 MiB"),
    ("POST", "select", [b" " * MAX_BODY, b" "], 413, "1 MiB"),
    ("POST", "select", {"exclude": ARMS}, 503, "no arm is available"),
    ("POST", "select?id=x", None, 400, "JSON body"),
    ("GET", "select", None, 405, "takes POST"),
    ("GET", "stats", None, 404, "did you mean '/v1/status'"),
    ("GET", "log?limit=many", None, 400, "`limit`"),
]


def test_bad_input_is_a_problem_document_that_names_the_cause_and_changes_nothing(served):
    def call(method, path, body=None):
        return ask(served.root, method, f"/v1/{path}{'&' if '?' in path else '?'}bandit={served.name}", body)

    call("POST", "select", {"id": "s"})
    before = call("GET", "log").json
    for method, path, body, status, cause in BAD:
        answer = call(method, path, body)
        assert (answer.status, answer.json["status"]) == (status, status), answer.json
        assert answer.headers["content-type"] == "application/problem+json"
        assert cause in answer.json["detail"]
    assert call("GET", "log").json == before


def test_a_body_that_is_cut_short_is_not_acted_on(served):
    body = json.dumps({"arms": ARMS[:1], "grade": 1}).encode()
    with closing(connect(served.root)) as connection:
        connection.request("POST", f"/v1/observe?bandit={served.name}", body, {"Content-Length": len(body) + 1})
    assert ask(served.root, "GET", f"/v1/status?bandit={served.name}").json["sessions"] == 0


def test_openapi_describes_every_route_and_its_references_resolve(served, monkeypatch):
    monkeypatch.setattr(app, "_with_shortcuts", lambda router, endpoints: router)
    document = ask(served.root, "GET", "/openapi.json").json
    routes = app.build(Worker(Root(served.root, print)), None, Metrics()).routes
    described = {(method.upper(), path) for path, methods in document["paths"].items() for method in methods}
    assert described == {(method, route.path) for route in routes for method in route.methods - {"HEAD"}}
    for path, schema in (("/v1/bandits", "Bandits"), ("/healthz", "Probe")):
        assert set(ask(served.root, "GET", path).json) == set(document["components"]["schemas"][schema]["required"])
    assert set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(document))) == set(
        document["components"]["schemas"]
    )
    assert document["components"]["schemas"]["Void"]["required"] == ["id", "reason"]


def test_tcp_answers_no_route_without_a_right_token(served):
    paths = [*(f"/v1/{name}" for name in OPERATIONS), "/openapi.json", "/nowhere"]
    for method, path in product(("GET", "POST"), paths):
        for token in (None, "wrong", served.token("admin")[:-1], "é" * 43):
            answer = ask(served.daemon.url, method, path, token=token)
            assert (answer.status, answer.headers["www-authenticate"]) == (401, "Bearer")


def test_the_agent_token_opens_only_sessions_and_reads_and_the_admin_token_all(served):
    def let_in(kind):
        paths = {name: f"/v1/{name}?bandit={served.name}" for name in OPERATIONS}
        statuses = {name: ask(served.daemon.url, "POST", paths[name], {}, served.token(kind)).status for name in paths}
        assert set(statuses.values()) <= {200, 400, 403}
        return {name for name, status in statuses.items() if status != 403}

    assert let_in("agent") == AGENT_MAY
    assert let_in("admin") == set(OPERATIONS)


def test_tokens_are_private_and_never_logged(served):
    for kind in ("agent", "admin"):
        ask(served.daemon.url, "POST", "/v1/recover", token=served.token(kind))
        assert (served.root / f"{kind}.token").stat().st_mode & 0o777 == 0o600
        assert served.token(kind) not in served.daemon.log_path.read_text()
