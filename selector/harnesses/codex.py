"""Codex, with `exec --json`.

Its stream leaves out the commands that its sandbox stopped, the tokens of a turn that failed, and the quota. Its own
log of the session has those.
"""

import re
from collections.abc import Iterable, Mapping
from operator import sub
from pathlib import Path

from selector.harnesses.preset import Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens
from selector.harnesses.transcript import Event, amount, dig, events, log_events, word

_USAGE = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
_REROUTED = re.compile(r"model rerouted: \S+ -> (\S+)")
_STOPPED = re.compile(r"Read-only file system|^bwrap: |^approval request failed|^patch rejected", re.MULTILINE)
_PATCH, _SHELL = "apply_patch", "shell"


def read(text: Iterable[str], reading: Reading) -> None:
    turn, has_failed = 0, False
    for event in events(text):
        kind = word(event, "type")
        reading.recognised |= kind.startswith(("thread.", "turn.", "item."))
        if kind == "thread.started":
            reading.session, turn, has_failed = word(event, "thread_id"), 0, False
        elif kind == "turn.started":
            turn, has_failed = turn + 1, False
        elif kind.startswith("item."):
            _item(event.get("item"), kind == "item.started", reading)
        elif kind == "turn.completed":
            if not has_failed:
                reading.answered()
            reading.unfinished = False
            _bill(reading, turn, Tokens.under(event.get("usage"), *_USAGE))
        elif kind in ("turn.failed", "error"):  # which has no code, only a sentence
            reading.failed(word(event, "error", "message") or word(event, "message"))
            reading.unfinished, has_failed = False, kind == "turn.failed"


def _item(item: object, started: bool, reading: Reading) -> None:
    kind, status = word(item, "type"), word(item, "status")
    if kind == "error":
        if rerouted := _REROUTED.match(word(item, "message")):
            reading.answers[rerouted[1]] += 1
        return
    reading.worked = reading.unfinished = True
    if started or kind in ("agent_message", "reasoning"):
        reading.answered()  # other items are also closed when a turn fails
    if kind == "file_change":
        reading.edited |= status == "completed"
        if status in ("failed", "declined"):
            reading.denied.add(_PATCH)
    elif kind == "collab_tool_call":
        reading.notes.add("codex does not report the tokens of its subagents, so the cost leaves them out")
    elif status == "declined" or (status == "failed" and _STOPPED.search(word(item, "aggregated_output"))):
        reading.denied.add(_SHELL)


def _bill(reading: Reading, turn: int, tokens: Tokens) -> None:
    reading.bill((reading.session, turn), Bill({next(iter(reading.answers), ""): tokens.without_cached()}))


def read_errors(text: Iterable[str], reading: Reading) -> None:
    if any(line.startswith("Not inside a trusted directory") for line in text):
        reading.denied.add("this folder")


def read_log(reading: Reading, env: Mapping[str, str]) -> None:
    """A resumed session's log holds its earlier turns too, so only the last turn counts."""
    if not re.fullmatch(r"[\w-]{8,80}", reading.session):
        return
    home = Path(env.get("CODEX_HOME") or Path(env.get("HOME", "/")) / ".codex")
    before, total, stopped, sandbox = Tokens(), Tokens(), set[str](), ""
    for event in log_events(home, f"sessions/*/*/*/rollout-*{reading.session}.jsonl"):
        payload = event.get("payload")
        kind = word(payload, "type") or word(event, "type")
        if kind == "task_started":
            before, stopped = total, set()
        elif kind == "turn_context":
            sandbox = word(payload, "sandbox_policy", "type")
        elif kind == "token_count":
            total = max(total, Tokens.under(dig(payload, "info", "total_token_usage"), *_USAGE))
            _quotas(event, reading)
        elif kind.endswith("call_output") and _STOPPED.search(output := word(payload, "output")):
            stopped |= set() if "exited with code 0\n" in output else {_SHELL}
    reading.read_only = sandbox == "read-only"
    if sandbox and not reading.read_only:  # where it may write, a patch that failed was a bad patch
        reading.denied.discard(_PATCH)
    reading.denied |= stopped
    if not reading.bills:
        _bill(reading, 0, Tokens(*(max(count, 0.0) for count in map(sub, total, before))))


def _quotas(event: Event, reading: Reading) -> None:
    limits = dig(event, "payload", "rate_limits")
    for name in ("primary", "secondary") if word(limits, "limit_id") in ("", "codex") else ():  # others are one model's
        if (percent := amount(limits, name, "used_percent")) is not None:
            reading.quota(name, percent / 100, amount(limits, name, "resets_at"))


PRESET = Preset(
    name="codex",
    command="codex exec -m {model} --json -",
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
    droppings=(".codex", ".codex/*"),
)
