"""Gemini CLI, with `-o stream-json`, or the one document of `-o json`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from selector.harnesses.failures import Cause
from selector.harnesses.preset import USUAL_EXITS, Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens
from selector.harnesses.transcript import Event, amount, dig, events, log_events, moment, table, word

_EDITORS = ("write_file", "replace")
_NEED_PERMISSION = (*_EDITORS, "run_shell_command", "web_fetch")  # a call of any other unknown tool is a model's slip
_DENIALS = ("tool_not_registered", "policy_violation", "permission_denied", "path_not_in_workspace")
_NO_OUTAGES = ("FatalTurnLimitedError", "FatalToolExecutionError", "FatalCancellationError")
# It exits with the HTTP status of the failed call, of which the system keeps the low byte.
_STATUSES: dict[int, Cause] = {401: "auth", 403: "auth", 402: "rate-limit", 429: "rate-limit"}
_STATUSES |= dict.fromkeys((404, 408, 500, 502, 503, 504, 529), "crash")


def read(text: Iterable[str], reading: Reading) -> None:
    tools: dict[str, str] = {}
    reading.answers_include_helpers = True
    for event in events(text):
        kind = word(event, "type")
        closing = kind in ("result", "") and bool(event.keys() & {"stats", "error"})
        reading.recognised |= closing or kind == "init"
        reading.dated = moment(event, "timestamp") or reading.dated
        if kind == "tool_use" or word(event, "role") == "assistant" or (closing and word(event, "response")):
            reading.answered()
            reading.unfinished = True
        if kind == "init":
            reading.session = word(event, "session_id")
        elif kind == "tool_use":
            tools[word(event, "tool_id")] = word(event, "tool_name")
        elif kind == "tool_result":
            _tool_result(event, tools.pop(word(event, "tool_id"), ""), reading)
        elif kind == "error" and word(event, "severity") == "error" and "API Error" in word(event, "message"):
            reading.failed(word(event, "message"))
        elif closing:
            _closing(event, reading)


def _tool_result(event: Event, tool: str, reading: Reading) -> None:
    reading.edited |= tool in _EDITORS and word(event, "status") == "success"
    if word(event, "error", "type") in _DENIALS and tool in (*_NEED_PERMISSION, ""):
        reading.denied.add(tool)


def _closing(event: Event, reading: Reading) -> None:
    reading.unfinished = False
    by_model = {model: _tokens(used) for model, used in table(event, "stats", "models").items()}
    usage = by_model if any(map(sum, by_model.values())) else {"": _tokens(event.get("stats"))}
    reading.bill("total", Bill(usage))
    reading.answers |= {model: round(sum(tokens)) for model, tokens in by_model.items()}
    name = word(event, "error", "type")
    if (event.get("error") or word(event, "status") == "error") and name not in _NO_OUTAGES:
        code, said = amount(event, "error", "code") or 0, word(event, "error", "message")
        reading.failed(f"{said} ({name})" if name not in ("", "Error") else said, code if code >= 400 else None)


def _tokens(used: object) -> Tokens:
    """Thoughts are billed as output, and show only in the total."""
    counts = dig(used, "tokens") or used

    def count(*keys: str) -> float:
        return next((found for key in keys if (found := amount(counts, key))), 0.0)

    sent, output = count("input_tokens", "prompt", "input"), count("output_tokens", "candidates", "output")
    total = count("total_tokens", "total")
    sent = sent or max(total - output, 0.0)
    return Tokens(sent, count("cached"), 0.0, max(total - sent, output)).without_cached()


def read_errors(text: Iterable[str], reading: Reading) -> None:
    """It tells of its retries on stderr alone, which matters if it is ended during them."""
    for line in text if reading.errors_came_last else ():
        if re.match(r"Attempt \d+ failed", line):
            reading.failed(line)


def read_log(reading: Reading, env: Mapping[str, str]) -> None:
    """A session that is ended prints no totals."""
    if reading.bills or not re.fullmatch(r"[\w-]{8,80}", reading.session):
        return
    home = Path(env.get("GEMINI_CLI_HOME") or env.get("HOME", "/"))
    for event in log_events(home, f".gemini/tmp/*/chats/session-*-{reading.session[:8]}.jsonl"):
        if event.get("tokens"):
            reading.bill(word(event, "id"), Bill({word(event, "model"): _tokens(event)}))


PRESET = Preset(
    name="gemini",
    command="gemini -m {model} -o stream-json",  # `-o json` prints nothing until the end, so a time-out would hide work
    read=read,
    read_errors=read_errors,
    read_log=read_log,
    exits={**USUAL_EXITS, **{status % 256: cause for status, cause in _STATUSES.items()}, 41: "auth", 55: "denied"},
    modes={
        "edit": Options(("--skip-trust", "--approval-mode", "auto_edit")),
        "full": Options(("--skip-trust", "--approval-mode", "yolo")),
    },
    mode_flags=("--approval-mode", "--yolo", "-y"),
    writes_by_default=False,
    droppings=(".gemini/*",),
)
