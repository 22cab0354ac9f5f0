"""The preset for opencode, run with `run --format json`. It does not report which model answered."""

import re
from collections.abc import Iterable

from selector.harnesses.logs.opencode import LOGS
from selector.harnesses.preset import Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens
from selector.harnesses.transcript import Event, events, get_number, get_path, get_str, get_time

_EDIT_TOOLS = ("write", "edit", "patch", "apply_patch", "multiedit")
_DENIAL = re.compile(r"The user (?:rejected permission|has specified a rule)")
_LOGGED_ERROR = re.compile(r'timestamp=(\S+) level=ERROR .*message="stream error" .*small=false .*?error\.error=(.*)')


def read(text: Iterable[str], reading: Reading) -> None:
    for event in events(text):
        kind = get_str(event, "type")
        is_error = bool(get_str(event, "error", "name"))
        reading.recognised |= kind in ("step_start", "step_finish", "text", "tool_use") or is_error
        reading.session = reading.session or get_str(event, "sessionID")
        if kind != "step_start":  # this event also precedes a reply that fails
            reading.last_event_at = get_time(event, "timestamp") or reading.last_event_at
        if kind in ("text", "tool_use", "reasoning"):
            reading.record_answer()
            reading.unfinished = True
            _tool(event.get("part"), reading)
        elif kind == "step_finish":
            reading.unfinished = get_str(event, "part", "reason") == "tool-calls" and not reading.denied
            _step(event.get("part"), reading)
        elif is_error and get_str(event, "error", "name") != "MessageAbortedError":  # a timeout causes that error
            _error(event, reading)


def _tool(part: object, reading: Reading) -> None:
    tool, state = get_str(part, "tool"), get_path(part, "state")
    reading.edited |= tool in _EDIT_TOOLS and get_str(state, "status") == "completed"
    if tool == "task":
        reading.notes.add("opencode does not report the tokens of its subagents, so the cost leaves them out")
    elif _DENIAL.match(get_str(state, "error")):
        reading.denied.add(tool)
    # A denied tool is not offered to the model.
    elif tool == "invalid" and get_str(state, "input", "tool") in (*_EDIT_TOOLS, "bash"):
        wanted, offered = (
            get_str(state, "input", "tool"),
            get_str(state, "input", "error").partition("Available tools:")[2],
        )
        if offered and (wanted == "bash" or not any(editor in re.findall(r"\w+", offered) for editor in _EDIT_TOOLS)):
            reading.denied.add(wanted)


def _step(part: object, reading: Reading) -> None:
    def count(*path: str) -> float:
        return get_number(part, "tokens", *path) or 0.0

    tokens = Tokens(
        count("input"), count("cache", "read"), count("cache", "write"), count("output") + count("reasoning")
    )
    reading.worked |= any(tokens)
    reading.record_bill(get_str(part, "id") or len(reading.bills), Bill({"": tokens}, get_number(part, "cost")))


def _error(event: Event, reading: Reading) -> None:
    name, data = get_str(event, "error", "name"), get_path(event, "error", "data")
    message = " ".join(
        filter(None, (get_str(data, "message"), get_str(data, "responseBody"), "" if name == "APIError" else name))
    )
    reading.record_failure(message, get_number(data, "statusCode"))
    wait = get_str(data, "responseHeaders", "retry-after")
    # opencode has already retried many times after any shorter wait.
    if reading.failure and re.fullmatch(r"[0-9]{3,9}", wait):
        reading.failure = reading.failure._replace(resets=reading.written_at + int(wait))


def read_errors(text: Iterable[str], reading: Reading) -> None:
    """Record a stream error from opencode's log. It may sleep for hours before a retry, and only the log shows it."""
    for line in text:
        if (logged := _LOGGED_ERROR.match(line[:4000])) and (get_time(logged[1]) or 0.0) >= (
            reading.last_event_at or 0.0
        ):
            reading.record_failure(logged[2])


PRESET = Preset(
    name="opencode",
    command="opencode run -m {model} --format json --print-logs --log-level ERROR",
    interactive="opencode -m {model}",
    interactive_prompt=("--prompt={prompt}",),
    # Only `opencode run` has --variant, so the effort goes in the settings of the agent that opencode starts with.
    interactive_effort=Options(
        env={"OPENCODE_CONFIG_CONTENT": '{"agent": {"build": {"model": "{model}", "variant": "{effort}"}}}'}
    ),
    logs=LOGS,
    read=read,
    read_errors=read_errors,
    modes={
        "edit": Options(env={"OPENCODE_PERMISSION": '{"bash":"deny","external_directory":"deny"}'}),
        "full": Options(("--auto",)),
    },
    mode_flags=("--auto",),
    effort=Options(("--variant", "{effort}")),
    generated_files=(".opencode/*",),
)
