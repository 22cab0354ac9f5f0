"""The MCP server: five tools with which an orchestrating agent picks arms and reports how they did.

The tools have the names of the commands, so that an error whose fix is `selector void ...` also names the tool. None
takes a folder, a bandit or a URL, and none can replace a grade, whatever the token would allow.
"""

import json
import logging
import time
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, Protocol

import anyio
import anyio.to_thread
import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from msgspec import UNSET, Meta, UnsetType

from selector import __version__
from selector.base.errors import Conflict, NotFound, Refused, SelectorError, TaskSettled
from selector.base.times import iso, parse_deadline
from selector.base.validation import quoted, suggest
from selector.client.outbox import Body, Posted
from selector.model.events import VoidReason
from selector.operations.messages import Reply, Request
from selector.operations.table import OPERATIONS, Operation

MAX_ARMS_SHOWN = 30

_INSTRUCTIONS = """\
selector picks the arm (a coding harness and a model) for each task that you delegate, and learns from the results.
Call select, run the task on that arm yourself, check the work, and call reward. After an outage, call void instead.
To escalate from cheap arms to strong ones, repeat this with one task id until select answers "settled"."""
_NO_AMENDING = "These tools cannot amend what is on the record. If it is wrong, give that command to the user."
_KEPT = "It is on disk, and a later call delivers it. Do not report it again."


class ToolCaller(Protocol):
    """The bandit, for the length of one tool call. `notes` collects the warnings of that call."""

    notes: list[str]

    def read(self, operation: str, /, **fields: Any) -> Body: ...

    def change(self, operation: str, /, **fields: Any) -> Body: ...

    def post(self, ending: Body, keep_refused: bool = True) -> Posted: ...

    def addressed(self, line: str) -> str: ...


_SessionId = Annotated[str, Meta(description="The id that select returned. It is not the task's id.")]
_Cost = Annotated[float, Meta(description="What the session cost, in dollars. Leave it out if unknown; never guess.")]
_Context = Annotated[
    dict[str, str | int | float | bool],
    Meta(
        description='A few attributes that many tasks share, such as {"category": "bugfix", "repo": "api"}. Keep to'
        " the same keys and values from task to task, and leave out the task's own text."
    ),
]


class SelectArguments(Request):
    """Pick the arm (harness, model and effort) for one session. It launches nothing: run exactly that arm yourself,
    then end the session with reward or void. Call it only when you are about to run, since each call opens a session.
    If the reply has a "cap", stop the session once it has cost that many dollars.

    To escalate, give a task id, and call again with the same id after each reward or void. Start each attempt from
    the same state of the work. When the reply has "settled": true, there is no arm: stop, and see "solved".
    """

    task: Annotated[str, Meta(description="An id that no other task has had, such as acme/api#812.")] | UnsetType = (
        UNSET
    )
    rungs: Annotated[int, Meta(description="The most graded attempts at the task. Needs task.")] | UnsetType = UNSET
    context: _Context | UnsetType = UNSET
    only: (
        Annotated[list[str], Meta(description="The arms, harnesses or pools you can run, if not all.")] | UnsetType
    ) = UNSET
    exclude: Annotated[list[str], Meta(description="Arms, harnesses or pools not to pick.")] | UnsetType = UNSET


class RewardArguments(Request):
    """Report how a session did, once its work has been checked. Report failures too, with a grade of 0. Go by tests or
    a review, and not by the arm's own claim. If an outage kept the arm from trying, call void instead.

    A grade is final, and the same report again counts once. Signals may be added later, and a cost may come first.
    """

    id: _SessionId
    grade: Annotated[float, Meta(description="From 0 (failed) to 1 (solved).")] | UnsetType = UNSET
    signals: (
        Annotated[
            dict[str, float],
            Meta(description='Parts of the grade, each from 0 to 1, such as {"tests": 1}. status lists the names.'),
        ]
        | UnsetType
    ) = UNSET
    cost: _Cost | UnsetType = UNSET


class VoidArguments(Request):
    """End a session with no grade, because the arm had no fair try. It does not count against the arm, and uses none
    of a task's attempts. Never void work that was bad, ran out of time or failed its tests: reward that with 0.
    """

    id: _SessionId
    reason: Annotated[
        VoidReason,
        Meta(
            description="rate-limit: a limit or no credit. auth: a refused key or login. crash: the harness or the API"
            " failed. denied: it lacked a permission. not-run: you did not run this arm. cancelled: it was stopped."
            " bad-grade: the check itself broke."
        ),
    ]
    until: (
        Annotated[str, Meta(description="When the outage ends, if the provider said: an ISO time, or such as 2h.")]
        | UnsetType
    ) = UNSET
    cost: _Cost | UnsetType = UNSET


class StatusArguments(Request):
    """List the arms, likeliest pick first, with each one's expected grade, mean cost in dollars and any outage. Also
    gives the budgets, the usual ladders and the names of the signals. To choose an arm, call select and not this.
    """

    context: _Context | UnsetType = UNSET


class SummaryArguments(Request):
    """Say what was solved, spent and saved in a period, what changed, and what the user might do."""

    since: Annotated[str, Meta(description="A duration such as 30d, or a date. The default is 7d.")] | UnsetType = UNSET
    against: Annotated[str, Meta(description="The arm to compare with, if not the strongest.")] | UnsetType = UNSET


def _select(bandit: ToolCaller, fields: Body) -> Body:
    try:
        decision = bandit.change("select", **fields | {"only": fields.get("only") or None})
    except TaskSettled as end:
        return {"settled": True, "solved": end.reason == "solved", "reason": end.reason, "why": str(end)}
    reply = _some(decision, "id", "arm", "harness", "model", "effort", "task", "rung", "cap")
    return reply | ({"settled": False, "plan": decision["plan"]["text"]} if decision.get("plan") else {})


def _reward(bandit: ToolCaller, fields: Body) -> Body:
    if not ("grade" in fields or "cost" in fields or fields.get("signals")):
        raise Refused("no result was given; add a grade from 0 to 1, signals or a cost")
    return _end_session(bandit, fields)


def _void(bandit: ToolCaller, fields: Body) -> Body:
    if "until" in fields:  # a duration counts from now, and not from when the outbox delivers it
        fields = fields | {"until": iso(parse_deadline(fields["until"], time.time()))}
    return _end_session(bandit, fields)


def _end_session(bandit: ToolCaller, ending: Body) -> Body:
    OPERATIONS["finish"].convert(ending)  # refuse bad input now, while the model is there to correct it
    try:
        posted = bandit.post(ending, keep_refused=False)
    except NotFound as error:
        raise NotFound(f"{error}\nFor `id`, give the id that select returned, and not the task's.") from None
    except Refused as error:
        if type(error) in (Refused, Conflict):
            raise
        # The token was refused, or another server answered. The result is sound, and the model can fix neither.
        posted = bandit.post(ending)
    if posted.receipt is None:
        return {"id": ending["id"], "result": "kept", "why": f"{_KEPT} The cause: {posted.error}"}
    return _some(posted.receipt, "id", "result", "grade", "signals", "resting")


def _status(bandit: ToolCaller, fields: Body) -> Body:
    status = bandit.read("status", **fields)
    active = [(name, arm) for name, arm in status["arms"].items() if arm["state"] == "active"]
    active.sort(key=lambda pair: -pair[1]["chance"])
    if len(active) > MAX_ARMS_SHOWN:
        bandit.notes.append(f"only the {MAX_ARMS_SHOWN} likeliest of {len(active):,} arms are shown")
    reply = _some(status, "stopped", "sessions", "pending") | {
        "arms": {name: _arm_in_brief(arm) for name, arm in active[:MAX_ARMS_SHOWN]},
        "budgets": [_budget_in_brief(budget) for budget in status["budgets"]],
        "ladders": [_some(each, "context") | {"plan": each["plan"]["text"]} for each in status.get("ladders", ())],
        "signals": status.get("grade"),
    }
    return _some(reply, *reply)


def _budget_in_brief(budget: Body) -> Body:
    return _some(
        budget | {"reserved": budget.get("reserved") or None}, "period", "limit", "spent", "reserved", "resets"
    )


def _arm_in_brief(arm: Body) -> Body:
    belief = arm["belief"] or arm
    figures = {"grade": round(belief["mean"], 2), "interval": [round(end, 2) for end in belief["interval"]]}
    return figures | {"graded": arm["rewards"]} | _some(arm, "cost", "resting", "barred")


def _summary(bandit: ToolCaller, fields: Body) -> Body:
    lines = bandit.read("summary", **fields)["lines"]
    for line in lines:
        line["command_for_the_user"] = line["command"] and bandit.addressed(line["command"])
    return {"lines": [_some(line, "topic", "text", "command_for_the_user") for line in lines]}


def _some(body: Mapping[str, Any], *names: str) -> Body:
    """Return these fields, rounded and without the empty ones, since the model pays for every token.

    >>> _some({"a": 0, "b": None, "c": [], "d": 0.123456, "e": 1}, "a", "b", "c", "d")
    {'a': 0, 'd': 0.1235}
    """
    present = {name: body[name] for name in names if body.get(name) not in (None, [], {})}
    return {name: round(value, 4) if isinstance(value, float) else value for name, value in present.items()}


class AgentTool(NamedTuple):
    arguments: type[Request]  # its docstring is the tool's description
    run: Callable[[ToolCaller, Body], Body]
    reads_only: bool = False


_TOOLS = {
    "select": AgentTool(SelectArguments, _select),
    "reward": AgentTool(RewardArguments, _reward),
    "void": AgentTool(VoidArguments, _void),
    "status": AgentTool(StatusArguments, _status, reads_only=True),
    "summary": AgentTool(SummaryArguments, _summary, reads_only=True),
}


def _listing(name: str, tool: AgentTool) -> types.Tool:
    (schema,) = msgspec.json.schema_components([tool.arguments])[1].values()
    del schema["title"]
    for field in schema["properties"].values():
        if "enum" in field:
            field["type"] = "string"  # JSON Schema does not need this, but some model APIs do
    hints = types.ToolAnnotations(read_only_hint=tool.reads_only, destructive_hint=False, open_world_hint=False)
    description = " ".join(schema.pop("description").split())
    return types.Tool(name=name, description=description, input_schema=schema, annotations=hints)


def _run(bandit: ToolCaller, name: str, arguments: Body) -> Body:
    if (tool := _TOOLS.get(name)) is None:
        raise Refused(f"there is no tool {quoted(name)}{suggest(name, _TOOLS)}")
    # Models write null for an argument that they leave out, and sometimes quote a number.
    given = {key: value for key, value in arguments.items() if value is not None}
    request = Operation(name, tool.arguments, Reply, None).convert(given, strict=False)
    return tool.run(bandit, msgspec.to_builtins(request))


def _answer(bandit: ToolCaller, name: str, arguments: Body) -> types.CallToolResult:
    """Run a tool. A failure is a result too, because a client need not show a protocol error to the model."""
    try:
        reply = _run(bandit, name, arguments)
    except SelectorError as error:
        return _failure(str(error), *[_NO_AMENDING] * ("--amend" in str(error)), *bandit.notes)
    except Exception as fault:
        logging.getLogger("selector").exception("the tool %s failed", name)
        return _failure(f"an internal error in selector itself ({type(fault).__name__}); please report it")
    if bandit.notes:
        reply["warnings"] = bandit.notes + [_NO_AMENDING] * any("--amend" in note for note in bandit.notes)
    text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=reply)


def _failure(*lines: str) -> types.CallToolResult:
    text = "\n".join(lines).encode(errors="replace").decode()  # a folder's name need not be valid Unicode
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def make_server(connect: Callable[[], ToolCaller]) -> Server[Any]:
    """Return the server. It connects anew for each call, so it holds no lock and no open file in between."""

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listing(name, tool) for name, tool in _TOOLS.items()])

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await anyio.to_thread.run_sync(_answer, connect(), params.name, params.arguments or {})

    return Server(
        "selector", version=__version__, instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


def serve_stdio(server: Server[Any]) -> None:
    """Serve until stdin closes. Meanwhile the SDK sends whatever else is printed, by a hook too, to stderr."""

    async def serve() -> None:
        async with stdio_server() as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())

    anyio.run(serve)
