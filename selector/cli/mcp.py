"""`selector mcp`: serve the bandit to an orchestrating agent."""

import os
import signal
from functools import partial

from selector.base.errors import NO_ROOM, Refused, StorageFailed
from selector.cli.common import Target, command


class ToolTarget(Target):
    """The target of one tool call. Like a new command, it delivers the outbox first. What it says goes to the model."""

    def __init__(self, options: Target) -> None:
        vars(self).update(vars(options))
        self.notes: list[str] = []

    def say(self, line: str) -> None:
        self.notes.append(line.removeprefix("warning: "))


@command("mcp")
def mcp_command(target: Target) -> None:
    """Serve MCP on stdin and stdout, for an agent that delegates tasks.

    Its tools are select, reward, void, status and summary. They reach only the bandit that --state, --bandit and --url
    name here, and cannot change its arms or settings, or amend a grade.

    Add `selector mcp` to the client as a stdio server, and have the client wait for it: set "alwaysLoad": true in
    Claude Code, or required = true in Codex.
    """
    try:
        from selector.integrations.mcp import make_server, serve_stdio
    except ImportError as error:
        from selector.store.installation import install_command

        fix = install_command("mcp>=2")
        raise Refused(f"`selector mcp` needs version 2 of the MCP SDK ({error}); run: {fix}") from None
    if os.isatty(0):
        target.say("selector: waiting for an MCP client on stdin. `selector mcp --help` shows how to add it to one.")
    for stop in (signal.SIGTERM, signal.SIGHUP):  # unwinding would wait for the thread that reads stdin
        if callable(signal.getsignal(stop)):
            signal.signal(stop, signal.SIG_DFL)
    try:
        serve_stdio(make_server(partial(ToolTarget, target)))
    except ExceptionGroup as group:  # the SDK writes to its own copy of stdout, in a task group
        cause: Exception = group
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, OSError) and cause.errno in NO_ROOM:
            message = f"cannot write to stdout: {cause.strerror}. The last call may have been committed."
            raise StorageFailed(message) from None
        if not isinstance(cause, BrokenPipeError):
            raise
