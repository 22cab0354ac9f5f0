"""The preset for Claude Code, run with `--output-format stream-json` or `json`."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from selector.harnesses.failures import Failure, diagnose
from selector.harnesses.logs.claude_code import EFFORTS, LOGS
from selector.harnesses.preset import Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens
from selector.harnesses.transcript import Event, events, get_dict, get_list, get_number, get_path, get_str, get_time

_SANDBOX = '{"sandbox":{"enabled":true,"autoAllowBashIfSandboxed":true,"allowUnsandboxedCommands":false}}'
_USAGE = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_MODEL_USAGE = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
_EDIT_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_ACCOUNT_WINDOWS = ("five_hour", "seven_day")  # the other windows each apply to one model
# Without --output-format, one of these notices is all that claude prints about a failure.
_NOTICE = re.compile(
    r"You.ve hit your [\w -]{0,20}limit|Claude (?:AI )?usage limit reached|[\w-]+ limit reached . resets|API Error: "
    r"|Credit balance is too low|Invalid API key|Not logged in|Failed to authenticate"
)


def read(text: Iterable[str], reading: Reading) -> None:
    lines = filter(None, text)
    start = list(islice(lines, 2))
    if len(start) == 1 and _NOTICE.match(start[0]):
        reading.record_failure(start[0])
    session = _Session(reading)
    for event in events(chain(start, lines)):
        session.handle(event)


def read_errors(text: Iterable[str], reading: Reading) -> None:
    for line in text:
        if line.startswith("--dangerously-skip-permissions cannot be used"):
            reading.failure = Failure("denied", line)


class _Session:
    """The state of the parser, which updates a `Reading` one event at a time."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._last_was_synthetic = False  # the last message was claude's own description of a failed call
        self._edits: set[str] = set()  # the ids of calls that edit files
        self._counted_replies: set[object] = set()  # the replies that a result's totals already include

    def handle(self, event: Event) -> None:
        reading, kind, subtype = self.reading, get_str(event, "type"), get_str(event, "subtype")
        reading.recognised |= kind in ("system", "assistant", "result", "rate_limit_event")
        reading.last_event_at = get_time(event, "timestamp") or reading.last_event_at
        reading.session = get_str(event, "session_id") or reading.session
        if kind == "assistant":
            self._message(event)
        elif kind == "user":
            results = [block for block in get_list(event, "message", "content") if not get_path(block, "is_error")]
            reading.edited |= any(get_str(block, "tool_use_id") in self._edits for block in results)
        elif kind == "rate_limit_event":
            self._rate_limit(event.get("rate_limit_info", event))
        elif kind == "result":
            self._total(event)
            self._result(event)
        elif subtype == "permission_denied":
            reading.denied.add(get_str(event, "tool_name"))
        elif subtype == "api_retry" and get_str(event, "error"):
            self._fail(get_str(event, "error"), get_number(event, "error_status"))

    def _message(self, event: Event) -> None:
        reading, model, content = (
            self.reading,
            get_str(event, "message", "model"),
            get_list(event, "message", "content"),
        )
        is_main = not event.get("parent_tool_use_id")
        if model == "<synthetic>" or event.get("error"):
            self._last_was_synthetic = True
            message = " ".join([*(get_str(block, "text") for block in content), _error_names(event)]).strip()
            if get_str(event, "error") or (message and _NOTICE.match(message)):
                self._fail(message, get_number(event, "api_error_status"))
            elif not reading.worked:  # the synthetic model name may be the only sign of a 401
                reading.failure = reading.failure or Failure("auth", message)
            return
        if is_main or not reading.failure:  # a subagent may continue after the main conversation has failed
            self._last_was_synthetic, reading.unfinished = False, True
            reading.record_answer()
        self._edits.update(get_str(block, "id") for block in content if get_str(block, "name") in _EDIT_TOOLS)
        key = "reply", get_str(event, "message", "id") or len(reading.bills)
        # Each block of a message repeats its usage, and the blocks of subagents are interleaved.
        if key not in self._counted_replies:
            reading.answers[model] += is_main and key not in reading.bills
            reading.record_bill(key, Bill({model: Tokens.from_keys(get_path(event, "message", "usage"), *_USAGE)}))

    def _rate_limit(self, limit: object) -> None:
        reading, window = self.reading, get_str(limit, "rateLimitType")
        for name, use in ({window: limit} | get_dict(limit, "unifiedWindows")).items():
            if name in _ACCOUNT_WINDOWS:
                reading.record_quota(name, get_number(use, "utilization"), get_number(use, "resetsAt"))
        if get_str(limit, "status") == "rejected" and not get_path(limit, "isUsingOverage"):
            whole_account = window in (*_ACCOUNT_WINDOWS, "overage", "")
            reading.failure = Failure("rate-limit", window, whole_account, get_number(limit, "resetsAt"))

    def _fail(self, text: str, status: float | None) -> None:
        """Record a failure, merging it with earlier reports of it.

        claude reports one failure up to three times, and the first report, a rate_limit_event, has the most detail.
        """
        earlier, latest = self.reading.failure, diagnose(text, status, self.reading.written_at)
        if earlier and earlier.resets and latest.cause in ("rate-limit", "crash"):
            latest = earlier._replace(text=latest.text)
        self.reading.failure = earlier if earlier and latest.unclassified else latest

    def _total(self, event: Event) -> None:
        """Record the running totals in a result event. `modelUsage` includes subagents, but `usage` does not."""
        reading, by_model = self.reading, get_dict(event, "modelUsage")
        usage = {model: Tokens.from_keys(used, *_MODEL_USAGE) for model, used in by_model.items()}
        price_unknown = any(get_str(used, "costBasis") == "unknown" for used in by_model.values())
        total = Bill(usage or {"": Tokens.from_keys(event.get("usage"), *_USAGE)}, get_number(event, "total_cost_usd"))
        key = "total", get_str(event, "session_id")
        replies = {each: bill for each, bill in reading.bills.items() if isinstance(each, tuple) and "reply" in each}
        before = reading.bills.get(key, Bill({}))
        if total.tokens > before.tokens or (total.cost or 0.0) > (before.cost or 0.0):
            if total.tokens < before.tokens + sum(bill.tokens for bill in replies.values()):
                total = total._replace(usage=dict(_tokens_by_model([before, *replies.values()])))
            self._counted_replies.update(replies)
            for each in replies:
                del reading.bills[each]
        reading.record_bill(key, total._replace(price_unknown=price_unknown))

    def _result(self, event: Event) -> None:
        reading, subtype, status = self.reading, get_str(event, "subtype"), get_number(event, "api_error_status")
        reading.unfinished = False
        reading.denied.update(get_str(denial, "tool_name") for denial in get_list(event, "permission_denials"))
        message = " ".join(
            [get_str(event, "result"), *map(str, get_list(event, "errors")), _error_names(event)]
        ).strip()
        if subtype.startswith("error_max_"):  # it reached the limit on turns or dollars that the user set
            reading.worked = True
        elif get_str(event, "terminal_reason").startswith("aborted"):  # for example by a timeout
            return
        elif event.get("is_error") or subtype.startswith("error"):
            if status or not reading.failure:
                self._fail(message or (reading.failure.text if reading.failure else ""), status)
        elif self._last_was_synthetic:
            reading.failure = reading.failure or (None if reading.worked else Failure("crash", message))
        elif reading.worked or not reading.failure:
            reading.record_answer()


def _error_names(event: Event) -> str:
    names = dict.fromkeys(get_str(event, key) for key in ("error", "api_error", "api_error_type"))
    return f"({', '.join(known)})" if (known := [name for name in names if name not in ("", "unknown")]) else ""


def _tokens_by_model(bills: list[Bill]) -> Iterator[tuple[str, Tokens]]:
    for model in dict.fromkeys(model for bill in bills for model in bill.usage):
        yield model, Tokens(*map(sum, zip(*(bill.usage.get(model, Tokens()) for bill in bills), strict=True)))


PRESET = Preset(
    name="claude-code",
    command="claude -p --model {model} --output-format stream-json --verbose",
    interactive="claude --model {model}",
    interactive_prompt=("--", "{prompt}"),
    logs=LOGS,
    read=read,
    read_errors=read_errors,
    modes={
        "edit": Options(("--permission-mode", "acceptEdits", "--settings", _SANDBOX)),
        "full": Options(("--permission-mode", "bypassPermissions")),
    },
    mode_flags=("--permission-mode", "--dangerously-skip-permissions"),
    effort=Options(("--effort", "{effort}")),
    efforts=EFFORTS,
    cap_flag="--max-budget-usd",
    generated_files=(".claude/*",),
)
