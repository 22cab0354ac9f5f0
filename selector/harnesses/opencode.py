"""opencode, with `run --format json`. It does not say which model answered."""

import re
from collections.abc import Iterable

from selector.harnesses.preset import Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens
from selector.harnesses.transcript import Event, amount, dig, events, moment, word

_EDITORS = ("write", "edit", "patch", "apply_patch", "multiedit")
_DENIAL = re.compile(r"The user (?:rejected permission|has specified a rule)")
_LOGGED = re.compile(r'timestamp=(\S+) level=ERROR .*message="stream error" .*small=false .*?error\.error=(.*)')


def read(text: Iterable[str], reading: Reading) -> None:
    for event in events(text):
        kind = word(event, "type")
        is_error = bool(word(event, "error", "name"))
        reading.recognised |= kind in ("step_start", "step_finish", "text", "tool_use") or is_error
        if kind != "step_start":  # which also comes before a reply that fails
            reading.dated = moment(event, "timestamp") or reading.dated
        if kind in ("text", "tool_use", "reasoning"):
            reading.answered()
            reading.unfinished = True
            _tool(event.get("part"), reading)
        elif kind == "step_finish":
            reading.unfinished = word(event, "part", "reason") == "tool-calls" and not reading.denied
            _step(event.get("part"), reading)
        elif is_error and word(event, "error", "name") != "MessageAbortedError":  # which a time-out causes
            _error(event, reading)


def _tool(part: object, reading: Reading) -> None:
    tool, state = word(part, "tool"), dig(part, "state")
    reading.edited |= tool in _EDITORS and word(state, "status") == "completed"
    if tool == "task":
        reading.notes.add("opencode does not report the tokens of its subagents, so the cost leaves them out")
    elif _DENIAL.match(word(state, "error")):
        reading.denied.add(tool)
    elif tool == "invalid" and word(state, "input", "tool") in (*_EDITORS, "bash"):  # a denied tool is not offered
        wanted, offered = word(state, "input", "tool"), word(state, "input", "error").partition("Available tools:")[2]
        if offered and (wanted == "bash" or not any(editor in re.findall(r"\w+", offered) for editor in _EDITORS)):
            reading.denied.add(wanted)


def _step(part: object, reading: Reading) -> None:
    def count(*path: str) -> float:
        return amount(part, "tokens", *path) or 0.0

    tokens = Tokens(
        count("input"), count("cache", "read"), count("cache", "write"), count("output") + count("reasoning")
    )
    reading.worked |= any(tokens)
    reading.bill(word(part, "id") or len(reading.bills), Bill({"": tokens}, amount(part, "cost")))


def _error(event: Event, reading: Reading) -> None:
    name, data = word(event, "error", "name"), dig(event, "error", "data")
    said = " ".join(
        filter(None, (word(data, "message"), word(data, "responseBody"), "" if name == "APIError" else name))
    )
    reading.failed(said, amount(data, "statusCode"))
    wait = word(data, "responseHeaders", "retry-after")
    if reading.failure and re.fullmatch(r"[0-9]{3,9}", wait):  # it has waited out a shorter pause already, many times
        reading.failure = reading.failure._replace(resets=reading.written + int(wait))


def read_errors(text: Iterable[str], reading: Reading) -> None:
    """It may sleep for hours before a retry, and only its log says so."""
    for line in text:
        if (logged := _LOGGED.match(line[:4000])) and (moment(logged[1]) or 0.0) >= (reading.dated or 0.0):
            reading.failed(logged[2])


PRESET = Preset(
    name="opencode",
    command="opencode run -m {model} --format json --print-logs --log-level ERROR",
    read=read,
    read_errors=read_errors,
    modes={
        "edit": Options(env={"OPENCODE_PERMISSION": '{"bash":"deny","external_directory":"deny"}'}),
        "full": Options(("--auto",)),
    },
    mode_flags=("--auto",),
    effort=Options(("--variant", "{effort}")),
    droppings=(".opencode/*",),
)
