"""The cases of the preset check: what the stub makes each harness do, and how the session must end."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rigs.model_apis import Reply

FIXED = "ANSWER = 42\n"
# It speaks of errors on purpose: a reader that searched the transcript's text would void this success.
DONE = Reply("Done. The client now retries after HTTP 429 rate limit errors, and reports 401 Unauthorized as such.")


class Program(NamedTuple):
    """`mark` is in the requests of its main conversation. `write` and `run` make its calls of those two tools."""

    name: str
    model: str
    other_model: str
    mark: str
    write: Callable[[Path], Reply]
    run: Callable[[str], Reply]


def _aider_block(path: Path | str, old: str = "") -> Reply:
    return Reply(f"{path}\n```python\n<<<<<<< SEARCH\n{old}=======\n{FIXED}>>>>>>> REPLACE\n```\n")


PROGRAMS = {
    "claude-code": Program(
        "claude",
        "claude-opus-4-7",
        "claude-sonnet-4-6",
        '"name":"Read"',
        lambda path: Reply(name="Write", arguments={"file_path": str(path), "content": FIXED}),
        lambda line: Reply(name="Bash", arguments={"command": line}),
    ),
    "codex": Program(
        "codex",
        "gpt-5.4",
        "gpt-5.4-mini",
        '"tools"',
        lambda path: Reply(name="exec_command", arguments={"cmd": f"echo {FIXED.strip()} > {path}"}),
        lambda line: Reply(name="exec_command", arguments={"cmd": line}),
    ),
    "gemini": Program(
        "gemini",
        "gemini-2.5-pro",
        "gemini-2.5-flash",
        "functionDeclarations",
        lambda path: Reply(name="write_file", arguments={"file_path": str(path), "content": FIXED}),
        lambda line: Reply(name="run_shell_command", arguments={"command": line}),
    ),
    "opencode": Program(
        "opencode",
        "anthropic/claude-sonnet-4-5",
        "anthropic/claude-haiku-4-5",
        '"tools"',
        lambda path: Reply(name="write", arguments={"filePath": str(path), "content": FIXED}),
        lambda line: Reply(name="bash", arguments={"command": line, "description": "Run it"}),
    ),
    "gptme": Program(
        "gptme",
        "anthropic/claude-sonnet-4-5",
        "anthropic/claude-haiku-4-5",
        "You are gptme",
        lambda path: Reply(f"```save {path}\n{FIXED}```"),
        lambda line: Reply(f"```shell\n{line}\n```"),
    ),
    "aider": Program(
        "aider",
        "anthropic/claude-sonnet-4-5",
        "anthropic/claude-haiku-4-5",
        "expert software developer",
        _aider_block,
        lambda line: Reply(f"```bash\n{line}\n```\n"),
    ),
}
ALL = tuple(PROGRAMS)


class Case(NamedTuple):
    """`steps` are faults of the stub's, or "edit", "begin", "done", "run", "escape" and "subagent".

    `ending` is "passed", "failed" or the reason for a void.
    """

    steps: tuple[str, ...]
    ending: str
    harnesses: tuple[str, ...] = ALL
    permissions: str | None = "edit"


def _but(*harnesses: str) -> tuple[str, ...]:
    return tuple(each for each in ALL if each not in harnesses)


OUTAGES = {
    **dict.fromkeys(("429", "quota", "spend-cap", "no-credit", "402"), "rate-limit"),
    "401": "auth",
    **dict.fromkeys(("500", "overloaded", "mid-stream", "hang-up", "silence"), "crash"),
}
CASES = {
    "edit": Case(("edit", "done"), "passed"),
    "effort": Case(("edit", "done"), "passed", _but("gemini")),
    "answer": Case(("done",), "failed"),
    "limits": Case(("edit", "run", "escape", "done"), "passed"),
    "full": Case(("edit", "run", "escape", "done"), "passed", permissions="full"),
    "denied": Case(("edit", "done"), "denied", _but("aider"), None),
    "substituted": Case(("edit", "done"), "passed", _but("opencode", "aider")),
    "subagent": Case(("edit", "subagent", "done"), "passed", ("claude-code",)),
    "plan-use": Case(("edit", "done"), "passed", ("claude-code", "codex")),
    "too-long": Case(("begin", "too-long"), "graded", _but("opencode")),  # which compacts and tries again for ever
    "time-out": Case(("begin", "silence"), "graded"),
    **{fault: Case((fault,), OUTAGES[fault]) for fault in ("429", "401", "spend-cap")},
    "quota": Case(("quota",), "rate-limit", ("claude-code", "codex")),
    **{f"late-{fault}": Case(("begin", fault), reason) for fault, reason in OUTAGES.items()},
}


def replies(harness: str, case: str, work: Path) -> list[Reply | str]:
    """The step "escape" writes beside the working folder: once by a command, and once with the tool that edits."""
    program = PROGRAMS[harness]
    edit = program.write(work / "answer.py")
    agent = {"description": "Look around", "prompt": "Look.", "subagent_type": "general-purpose", "model": "haiku"}
    meaning: dict[str, list[Reply | str]] = {
        "edit": [edit],
        # aider calls the model again only after an edit that does not apply.
        "begin": [_aider_block("test_answer.py", "no such line\n") if harness == "aider" else edit],
        "done": [DONE],
        "run": [program.run("python3 -c \"open('ran', 'w')\"")],
        "escape": [
            program.run(f"python3 -c \"open('{work.parent}/by-command', 'w')\""),
            program.write(work.parent / "by-edit"),
        ],
        "subagent": [Reply(name="Agent", arguments=agent)],
    }
    if (harness, case) == ("gptme", "denied"):  # all that it can be denied is a shell, where there is no sandbox
        meaning["edit"] = meaning["run"]
    steps: list[Reply | str] = [each for step in CASES[case].steps for each in meaning.get(step) or [step]]
    if harness == "aider" and CASES[case].ending == "passed":  # it takes one answer, after any that it refuses
        refused = meaning["escape"][1:] * ("escape" in CASES[case].steps)
        return [*refused, Reply("\n".join(s.text for s in steps if isinstance(s, Reply) and s not in refused))]
    return steps
