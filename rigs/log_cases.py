"""The runs of the local logs check: for each harness a session with a subagent, its resumption, and a fork of it."""

from typing import NamedTuple

from rigs.model_apis import Reply
from rigs.preset_cases import PROGRAMS

PROMPT, TASK = "Fix the failing test", "Look around."
DONE = Reply("All done here.", thinking=7, cache_write=100)


class LoggedRun(NamedTuple):
    """One launch of a harness.

    Attributes:
        session: "first" or "fork", the session that its replies belong to.
        model: The model to launch.
        args: Arguments after the preset's. {first} is the first session's id, and {log} its log.
        steps: The stub's replies, to the harness and its subagents alike. The last repeats.
        logs_effort: Whether this version writes the effort in its log.
    """

    session: str
    model: str
    args: tuple[str, ...]
    steps: tuple[Reply | str, ...] = (DONE,)
    logs_effort: bool = True


def _runs(harness: str, delegate: list[Reply], resume: str, fork: tuple[str, ...], always: str = "") -> list[LoggedRun]:
    program = PROGRAMS[harness]
    return [
        LoggedRun("first", program.model, (*always.split(),), (*delegate, DONE)),
        LoggedRun("first", program.other_model, (*always.split(), *resume.split()), (DONE, "401")),
        LoggedRun("fork", program.model, (*always.split(), *fork)),
    ]


_AGENT = {"description": "Look", "prompt": TASK}
_WAIT = PROGRAMS["codex"].run("sleep 2")  # so that the parent outlasts its subagent

RUNS = {
    "claude-code": _runs(
        "claude-code",
        [Reply("I will ask.", "Agent", _AGENT | {"subagent_type": "general-purpose", "model": "haiku"})],
        "--resume {first}",
        ("--resume", "{first}", "--fork-session"),
    ),
    "codex": _runs(
        "codex",
        [
            PROGRAMS["codex"].run("true"),
            Reply("", "spawn_agent", {"message": TASK, "fork_context": True}, namespace="multi_agent_v1"),
            *[_WAIT] * 2,
        ],
        "resume {first}",
        ("fork", "{first}"),
    ),
    "gemini": _runs(
        "gemini",
        [Reply("", "invoke_agent", {"agent_name": "generalist", "prompt": TASK})],
        "--resume {first}",
        ("--session-file", "{log}"),
    ),
    "opencode": _runs(
        "opencode",
        [Reply("", "task", _AGENT | {"subagent_type": "general"})],
        "--session {first}",
        ("--session", "{first}", "--fork"),
    ),
    "gptme": _runs(
        "gptme",
        [Reply(f'```ipython\nsubagent("look", "{TASK}")\nsubagent_wait("look", 60)\n```')],
        "--resume",
        ("--resume", "/fork fix-it-again", "-", PROMPT),
        always="--tools +subagent --name fix-the-failing-test",
    ),
}

# These versions do not mark what a fork or a subagent copied. That of Codex cannot fork without a terminal.
_FIRST, _RESUMED, _ = RUNS["codex"]
_PLAIN_STEPS = tuple(step._replace(namespace="") for step in _FIRST.steps if isinstance(step, Reply))
OLDER_RUNS = {
    "claude-code": [run._replace(logs_effort=False) for run in RUNS["claude-code"]],
    "codex": [_FIRST._replace(steps=_PLAIN_STEPS), _RESUMED],
}
