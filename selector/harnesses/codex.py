"""The preset for Codex, run with `exec --json`.

Its event stream omits the commands that its sandbox blocked, the tokens of a failed turn, and the quota. Those are read
from its own session log.
"""

import re
from collections.abc import Iterable, Mapping
from operator import sub

from selector.harnesses.logs.codex import LOGS, home
from selector.harnesses.preset import Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens
from selector.harnesses.transcript import Event, events, get_number, get_path, get_str, log_events

_USAGE = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
_REROUTED = re.compile(r"model rerouted: \S+ -> (\S+)")
_SANDBOX_DENIAL = re.compile(r"Read-only file system|^bwrap: |^approval request failed|^patch rejected", re.MULTILINE)
_PATCH, _SHELL = "apply_patch", "shell"


def read(text: Iterable[str], reading: Reading) -> None:
    turn, has_failed = 0, False
    for event in events(text):
        kind = get_str(event, "type")
        reading.recognised |= kind.startswith(("thread.", "turn.", "item."))
        if kind == "thread.started":
            reading.session, turn, has_failed = get_str(event, "thread_id"), 0, False
        elif kind == "turn.started":
            turn, has_failed = turn + 1, False
        elif kind.startswith("item."):
            _item(event.get("item"), kind == "item.started", reading)
        elif kind == "turn.completed":
            if not has_failed:
                reading.record_answer()
            reading.unfinished = False
            _record_turn(reading, turn, Tokens.from_keys(event.get("usage"), *_USAGE))
        elif kind in ("turn.failed", "error"):  # these events have a message but no error code
            reading.record_failure(get_str(event, "error", "message") or get_str(event, "message"))
            reading.unfinished, has_failed = False, kind == "turn.failed"


def _item(item: object, started: bool, reading: Reading) -> None:
    kind, status = get_str(item, "type"), get_str(item, "status")
    if kind == "error":
        if rerouted := _REROUTED.match(get_str(item, "message")):
            reading.answers[rerouted[1]] += 1
        return
    reading.worked = reading.unfinished = True
    if started or kind in ("agent_message", "reasoning"):
        reading.record_answer()  # other items prove nothing, since they also complete when a turn fails
    if kind == "file_change":
        reading.edited |= status == "completed"
        if status in ("failed", "declined"):
            reading.denied.add(_PATCH)
    elif kind == "collab_tool_call":
        reading.notes.add("codex does not report the tokens of its subagents, so the cost leaves them out")
    elif status == "declined" or (status == "failed" and _SANDBOX_DENIAL.search(get_str(item, "aggregated_output"))):
        reading.denied.add(_SHELL)


def _record_turn(reading: Reading, turn: int, tokens: Tokens) -> None:
    reading.record_bill((reading.session, turn), Bill({next(iter(reading.answers), ""): tokens.without_cached()}))


def read_errors(text: Iterable[str], reading: Reading) -> None:
    if any(line.startswith("Not inside a trusted directory") for line in text):
        reading.denied.add("this folder")


def read_log(reading: Reading, env: Mapping[str, str]) -> None:
    """Add the sandbox denials, the quota and any missing tokens from Codex's session log.

    The log of a resumed session includes its earlier turns, so only the last turn is counted.
    """
    if not re.fullmatch(r"[\w-]{8,80}", reading.session):
        return
    before, total, blocked, sandbox = Tokens(), Tokens(), set[str](), ""
    for event in log_events(home(env), f"sessions/*/*/*/rollout-*{reading.session}.jsonl"):
        payload = event.get("payload")
        kind = get_str(payload, "type") or get_str(event, "type")
        if kind == "task_started":
            before, blocked = total, set()
        elif kind == "turn_context":
            sandbox = get_str(payload, "sandbox_policy", "type")
        elif kind == "token_count":
            total = max(total, Tokens.from_keys(get_path(payload, "info", "total_token_usage"), *_USAGE))
            _quotas(event, reading)
        elif kind.endswith("call_output") and _SANDBOX_DENIAL.search(output := get_str(payload, "output")):
            blocked |= set() if "exited with code 0\n" in output else {_SHELL}
    reading.read_only = sandbox == "read-only"
    if sandbox and not reading.read_only:  # if writing is allowed, a failed patch was invalid and not denied
        reading.denied.discard(_PATCH)
    reading.denied |= blocked
    if not reading.bills:
        _record_turn(reading, 0, Tokens(*(max(count, 0.0) for count in map(sub, total, before))))


def _quotas(event: Event, reading: Reading) -> None:
    limits = get_path(event, "payload", "rate_limits")
    # Other limit ids each apply to one model.
    for name in ("primary", "secondary") if get_str(limits, "limit_id") in ("", "codex") else ():
        if (percent := get_number(limits, name, "used_percent")) is not None:
            reading.record_quota(name, percent / 100, get_number(limits, name, "resets_at"))


PRESET = Preset(
    name="codex",
    command="codex exec -m {model} --json -",
    interactive="codex -m {model}",
    interactive_prompt=("--", "{prompt}"),
    logs=LOGS,
    read=read,
    read_errors=read_errors,
    read_log=read_log,
    modes={
        "edit": Options(("-s", "workspace-write", "--skip-git-repo-check")),
        "full": Options(("--dangerously-bypass-approvals-and-sandbox",)),
    },
    mode_flags=(
        *("-s", "--sandbox", "--full-auto", "--approve-for-me"),
        *("--yolo", "--dangerously-bypass-approvals-and-sandbox"),
    ),
    effort=Options(("-c", "model_reasoning_effort={effort}")),
    generated_files=(".codex", ".codex/*"),
)
