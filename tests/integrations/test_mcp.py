import json
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal

from rigs import model_stub
from selector.cli.common import Target
from selector.cli.mcp import ToolTarget
from selector.service.creation import init
from selector.store.installation import install_command
from tests.support import ARMS, REPO, SELECTOR

A, B, C = ARMS


class Agent:
    """The SDK's client, for tests that are not async."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def result(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def __call__(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def error(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result.content
        return result.content[0].text


@contextmanager
def agent_of(server, **options):
    from mcp import Client  # here, so that only the worker that runs these tests pays for the import

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, **options)) as client:
        yield Agent(portal, client)


pytestmark = pytest.mark.xdist_group("mcp")


@pytest.fixture
def connect():
    """Connects to a server in this process, which has these options of the command line."""
    from selector.integrations.mcp import make_server

    def start(**options):
        vars(target := Target()).update(options)
        return stack.enter_context(agent_of(make_server(partial(ToolTarget, target))))

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("mode", ["legacy", pytest.param("auto", marks=pytest.mark.long)])
def test_a_ladder_over_stdio_with_a_command_between_its_calls(home, cli, mode):
    from mcp import StdioServerParameters, stdio_client

    init(home, "night", {"arms": ARMS, "ladder": {"pin": [B, A]}, "cost_weight": 0.05})
    words = [*SELECTOR[1:], "mcp", "--state", str(home), "--bandit", "night"]
    stdio = stdio_client(StdioServerParameters(command=SELECTOR[0], args=words, cwd=REPO), errlog=sys.__stderr__)
    with agent_of(stdio, mode=mode) as agent:
        first = agent("select", task="t", context={"category": "code"})
        assert (first["harness"], first["model"], first["rung"], first["settled"]) == ("codex", "gpt-5.4", 1, False)
        assert cli("status", "--bandit", "night", "--timeout", 0, "--json").json["pending"] == 1
        assert agent("reward", id=first["id"], grade=0, cost=0.25) == {"id": first["id"], "result": "graded"}
        second = agent("select", task="t")
        assert "send 0.85" in agent.error("reward", id=second["id"], grade=85)
        agent("reward", id=second["id"], grade=1, cost=2)
        end = agent("select", task="t")
        assert (end["settled"], end["solved"], "arm" in end, A in end["why"]) == (True, True, False, True)
        arms = agent("status")["arms"]
        assert (arms[B]["cost"], arms[B]["graded"], arms[A]["grade"] > arms[B]["grade"]) == (0.25, 1, True)
        assert "1 of 1 task solved" in agent("summary")["lines"][0]["text"]


def test_the_tools_are_described_as_in_the_manual_and_give_no_more_rights(connect):
    agent = connect()
    tools = agent.portal.call(agent.client.list_tools).tools
    rows = re.findall(r"(?m)^\| `(\w+)` \| (.*?) \|", (REPO / "docs/how-to/mcp.md").read_text())
    assert {tool.name: list(tool.input_schema["properties"]) for tool in tools} == {
        "select": ["task", "rungs", "context", "only", "exclude"],
        "reward": ["id", "grade", "signals", "cost"],
        "void": ["id", "reason", "until", "cost"],
        "status": ["context"],
        "summary": ["since", "against"],
    }
    for tool, (name, cell) in zip(tools, rows, strict=True):
        fields = tool.input_schema["properties"]
        assert (tool.name, list(fields)) == (name, re.findall(r"`(\w+)`", cell))
        assert all(field["description"] and field["type"] for field in fields.values())
        assert tool.annotations.read_only_hint == (name in ("status", "summary"))


def test_mistakes_reach_the_model_with_their_fix_and_change_nothing(state, cli, connect):
    agent = connect()
    done, waiting = agent("select")["id"], agent("select", task="t")["id"]
    agent("reward", id=done, grade=0)
    before = cli("log", "--json").json
    for tool, arguments, fix in [
        ("rewards", {}, "did you mean 'reward'"),
        ("select", {"tsak": "t"}, "did you mean 'task'"),
        ("select", {"state": "/elsewhere"}, "no field 'state'"),
        ("select", {"only": A}, "Expected `array`, got `str` - at `only`"),
        ("select", {"only": ["codex:gpt5.4"]}, f"did you mean '{B}'"),
        ("select", {"rungs": 2}, "give the task's id too"),
        ("select", {"task": "t"}, f"void {waiting} --reason cancelled"),
        ("reward", {"grade": 1}, "missing required field `id`"),
        ("reward", {"id": waiting}, "add a grade"),
        ("reward", {"id": waiting, "grade": "NaN"}, "outside [0, 1]"),
        ("reward", {"id": waiting, "grade": True}, "Expected `float`"),
        ("reward", {"id": "t", "grade": 1}, "give the id that select returned"),
        ("reward", {"id": done, "grade": 1}, "cannot amend"),
        ("reward", {"id": done, "grade": 1, "amend": True}, "no field 'amend'"),
        ("void", {"id": done, "reason": "crash"}, "cannot amend"),
        ("void", {"id": waiting, "reason": "rate_limit"}, "did you mean 'rate-limit'"),
        ("void", {"id": waiting, "reason": "crash", "until": "soon"}, "'soon'"),
        ("summary", {"record": True}, "no field 'record'"),
    ]:
        assert fix in agent.error(tool, **arguments)
    assert cli("log", "--json").json == before
    assert not (state / "outbox.d").exists()


def test_a_bandit_that_is_made_after_the_server_started_is_found(home, connect):
    agent = connect()
    assert "selector init" in agent.error("status")
    init(home, None, {"arms": [f"h:m{number}" for number in range(40)]})
    status = agent("status")
    assert (len(status["arms"]), status["warnings"]) == (30, ["only the 30 likeliest of 40 arms are shown"])


def test_a_cost_then_signals_as_models_write_them(home, connect):
    init(home, None, {"arms": [A], "grade": {"tests": 0.75, "review": 0.25}})
    agent = connect()
    session = agent("select", task=None, only=[], context={"size": 3})["id"]
    assert agent("reward", id=session, grade=None, cost="1.5")["result"] == "pending"
    assert agent("reward", id=session, signals={"tests": 1})["grade"] == 1
    assert agent("reward", id=session, signals={"review": 0})["grade"] == 0.75
    assert "cannot amend" in agent.error("reward", id=session, signals={"review": 1})
    for _ in range(2):
        assert "did you mean 'tests'" in agent("reward", id=session, signals={"test": 1})["warnings"][0]
    status = agent("status")
    assert (status["signals"], status["arms"][A]["cost"]) == ({"tests": 0.75, "review": 0.25}, 1.5)


def test_an_outage_rests_the_arm_and_uses_no_rung(state, connect):
    agent = connect()
    first = agent("select", task="t", rungs=1, only=[A])
    assert A in agent("void", id=first["id"], reason="rate-limit", until="2h")["resting"][0]
    assert [name for name, arm in agent("status")["arms"].items() if "resting" in arm] == [A]
    second = agent("select", task="t")
    assert (second["rung"], second["arm"] != A) == (1, True)
    agent("reward", id=second["id"], grade=0)
    end = agent("select", task="t")
    assert (end["settled"], end["solved"], end["reason"]) == (True, False, "out-of-rungs")


def test_a_result_is_kept_while_the_daemon_is_down_and_bad_input_is_not(home, connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        agent = connect(url=f"http://127.0.0.1:{closed.getsockname()[1]}", timeout=0)
        assert "outside [0, 1]" in agent.error("reward", id="s", grade=2)
        assert "no daemon answered" in agent.error("select")
        assert agent("void", id="s", reason="rate-limit", until="2h")["result"] == "kept"
    (entry,) = (home / "outbox.d").iterdir()
    until = datetime.fromisoformat(json.loads(entry.read_text())["request"]["until"])
    assert until.timestamp() == pytest.approx(time.time() + 7200, abs=60)


def test_a_result_is_kept_if_a_proxy_answers_404_in_place_of_the_daemon(home, connect):
    with model_stub.serving(model_stub.Play([], "")) as other:
        assert connect(url=other.url)("reward", id="s", grade=1)["result"] == "kept"
    assert len(list((home / "outbox.d").iterdir())) == 1


def test_a_result_outlasts_a_wrong_token_and_the_next_call_delivers_it(served, connect, monkeypatch):
    agent = connect(url=served.daemon.url)
    monkeypatch.setenv("SELECTOR_TOKEN", served.token("agent"))
    session = agent("select", only=[A])["id"]
    monkeypatch.setenv("SELECTOR_TOKEN", "wrong")
    kept = agent("reward", id=session, grade=1)
    assert (kept["result"], "$SELECTOR_TOKEN" in kept["why"]) == ("kept", True)
    monkeypatch.setenv("SELECTOR_TOKEN", served.token("agent"))
    status = agent("status")
    assert (status["arms"][A]["graded"], "delivered" in status["warnings"][0]) == (1, True)
    assert "warnings" not in agent("status")


def test_calls_at_once_all_count_and_leave_no_file_open(state, connect):
    import psutil

    agent = connect()
    picks = [agent.portal.start_task_soon(agent.client.call_tool, "select", {}) for _ in range(8)]
    assert len({pick.result().structured_content["id"] for pick in picks}) == agent("status")["pending"] == 8
    assert [file.path for file in psutil.Process().open_files() if file.path.startswith(str(state))] == []


def test_without_the_extra_it_says_how_to_add_it(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "selector.integrations.mcp", raising=False)
    monkeypatch.setitem(sys.modules, "mcp", None)
    ran = cli("mcp", status=2)
    assert (ran.out, f"run: {install_command('mcp>=2')}" in ran.err) == ("", True)


@pytest.mark.long
def test_stdout_has_only_the_protocol_and_the_end_of_stdin_ends_the_server(state):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    call = {"name": "select", "arguments": {"task": "warns of cost_weight"}}
    pipe, replies = subprocess.PIPE, []
    with subprocess.Popen([*SELECTOR, "mcp"], stdin=pipe, stdout=pipe, text=True) as server:
        for number, (method, params) in enumerate([("initialize", hello), ("tools/call", call)]):
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            replies.append(json.loads(server.stdout.readline()))
        assert (server.communicate(timeout=30)[0], server.returncode) == ("", 0)
    assert "cost_weight" in replies[1]["result"]["structuredContent"]["warnings"][0]


def test_the_agent_is_told_its_cap_and_what_is_reserved(home, connect):
    init(home, None, {"arms": ARMS, "budget": {"daily": 8, "session": 5}})
    agent = connect()
    assert agent("select")["cap"] == 5
    assert agent("status")["budgets"][0]["reserved"] == 5
    assert "no room for a session of $5.00" in agent.error("select")
