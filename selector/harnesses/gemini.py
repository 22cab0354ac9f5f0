"""The preset for Gemini CLI, run with `-o stream-json`, or with `-o json`, which prints a single document."""

import re
from collections.abc import Iterable, Mapping

from selector.harnesses.failures import Cause
from selector.harnesses.logs.gemini import LOGS, home
from selector.harnesses.preset import DEFAULT_EXITS, Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens
from selector.harnesses.transcript import Event, events, get_dict, get_number, get_path, get_str, get_time, log_events

_EDIT_TOOLS = ("write_file", "replace")
# A call to any other unknown tool is the model's mistake, not a denial.
_NEED_PERMISSION = (*_EDIT_TOOLS, "run_shell_command", "web_fetch")
_DENIALS = ("tool_not_registered", "policy_violation", "permission_denied", "path_not_in_workspace")
_NOT_OUTAGES = ("FatalTurnLimitedError", "FatalToolExecutionError", "FatalCancellationError")
# gemini exits with the HTTP status of the failed call, and the operating system keeps only the low byte.
_STATUSES: dict[int, Cause] = {401: "auth", 403: "auth", 402: "rate-limit", 429: "rate-limit"}
_STATUSES |= dict.fromkeys((404, 408, 500, 502, 503, 504, 529), "crash")


def read(text: Iterable[str], reading: Reading) -> None:
    tools: dict[str, str] = {}
    reading.answers_include_helpers = True
    for event in events(text):
        kind = get_str(event, "type")
        is_final = kind in ("result", "") and bool(event.keys() & {"stats", "error"})
        reading.recognised |= is_final or kind == "init"
        reading.last_event_at = get_time(event, "timestamp") or reading.last_event_at
        if kind == "tool_use" or get_str(event, "role") == "assistant" or (is_final and get_str(event, "response")):
            reading.record_answer()
            reading.unfinished = True
        reading.session = get_str(event, "session_id") or reading.session
        if kind == "tool_use":
            tools[get_str(event, "tool_id")] = get_str(event, "tool_name")
        elif kind == "tool_result":
            _tool_result(event, tools.pop(get_str(event, "tool_id"), ""), reading)
        elif kind == "error" and get_str(event, "severity") == "error" and "API Error" in get_str(event, "message"):
            reading.record_failure(get_str(event, "message"))
        elif is_final:
            _final_event(event, reading)


def _tool_result(event: Event, tool: str, reading: Reading) -> None:
    reading.edited |= tool in _EDIT_TOOLS and get_str(event, "status") == "success"
    if get_str(event, "error", "type") in _DENIALS and tool in (*_NEED_PERMISSION, ""):
        reading.denied.add(tool)


def _final_event(event: Event, reading: Reading) -> None:
    reading.unfinished = False
    by_model = {model: _tokens(used) for model, used in get_dict(event, "stats", "models").items()}
    usage = by_model if any(map(sum, by_model.values())) else {"": _tokens(event.get("stats"))}
    reading.record_bill("total", Bill(usage))
    reading.answers |= {model: round(sum(tokens)) for model, tokens in by_model.items()}
    name = get_str(event, "error", "type")
    if (event.get("error") or get_str(event, "status") == "error") and name not in _NOT_OUTAGES:
        code, message = get_number(event, "error", "code") or 0, get_str(event, "error", "message")
        reading.record_failure(
            f"{message} ({name})" if name not in ("", "Error") else message, code if code >= 400 else None
        )


def _tokens(used: object) -> Tokens:
    """Return the token counts in a usage record. Thinking tokens are billed as output, but appear only in the total."""
    counts = get_path(used, "tokens") or used

    def count(*keys: str) -> float:
        return next((found for key in keys if (found := get_number(counts, key))), 0.0)

    sent, output = count("input_tokens", "prompt", "input"), count("output_tokens", "candidates", "output")
    total = count("total_tokens", "total")
    sent = sent or max(total - output, 0.0)
    return Tokens(sent, count("cached"), 0.0, max(total - sent, output)).without_cached()


def read_errors(text: Iterable[str], reading: Reading) -> None:
    """Record a failure if gemini was stopped while it was retrying. It reports retries only on stderr."""
    for line in text if reading.errors_came_last else ():
        if re.match(r"Attempt \d+ failed", line):
            reading.record_failure(line)


def read_log(reading: Reading, env: Mapping[str, str]) -> None:
    """Read the token counts from gemini's session log if there are none, since a stopped session prints no totals."""
    if reading.bills or not re.fullmatch(r"[\w-]{8,80}", reading.session):
        return
    for event in log_events(home(env), f"*/chats/session-*-{reading.session[:8]}.jsonl"):
        if event.get("tokens"):
            reading.record_bill(get_str(event, "id"), Bill({get_str(event, "model"): _tokens(event)}))


PRESET = Preset(
    name="gemini",
    # `-o json` prints nothing until the end, so a timeout would hide the work done.
    command="gemini -m {model} -o stream-json",
    interactive="gemini -m {model}",
    interactive_prompt=("--prompt-interactive={prompt}",),
    logs=LOGS,
    read=read,
    read_errors=read_errors,
    read_log=read_log,
    exits={**DEFAULT_EXITS, **{status % 256: cause for status, cause in _STATUSES.items()}, 41: "auth", 55: "denied"},
    modes={
        "edit": Options(("--skip-trust", "--approval-mode", "auto_edit")),
        "full": Options(("--skip-trust", "--approval-mode", "yolo")),
    },
    mode_flags=("--approval-mode", "--yolo", "-y"),
    writes_by_default=False,
    generated_files=(".gemini/*",),
)
