"""Claude Code, with `--output-format stream-json` or `json`."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from selector.harnesses.failures import Failure, diagnose
from selector.harnesses.preset import Options, Preset
from selector.harnesses.reading import Bill, Reading, Tokens
from selector.harnesses.transcript import Event, amount, dig, events, items, moment, table, word

_SANDBOX = '{"sandbox":{"enabled":true,"autoAllowBashIfSandboxed":true,"allowUnsandboxedCommands":false}}'
_USAGE = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_MODEL_USAGE = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_ACCOUNT_WINDOWS = ("five_hour", "seven_day")  # the others are one model's
# All that it prints of a failure when it is run without --output-format.
_NOTICE = re.compile(
    r"You.ve hit your [\w -]{0,20}limit|Claude (?:AI )?usage limit reached|[\w-]+ limit reached . resets|API Error: "
    r"|Credit balance is too low|Invalid API key|Not logged in|Failed to authenticate"
)


def read(text: Iterable[str], reading: Reading) -> None:
    lines = filter(None, text)
    start = list(islice(lines, 2))
    if len(start) == 1 and _NOTICE.match(start[0]):
        reading.failed(start[0])
    session = _Session(reading)
    for event in events(chain(start, lines)):
        session.take(event)


def read_errors(text: Iterable[str], reading: Reading) -> None:
    for line in text:
        if line.startswith("--dangerously-skip-permissions cannot be used"):
            reading.failure = Failure("denied", line)


class _Session:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._made_up = False  # the last message was claude's wording of a failed call
        self._edits: set[str] = set()  # the ids of calls that edit files
        self._totalled: set[object] = set()  # the replies that a result has accounted for

    def take(self, event: Event) -> None:
        reading, kind, subtype = self.reading, word(event, "type"), word(event, "subtype")
        reading.recognised |= kind in ("system", "assistant", "result", "rate_limit_event")
        reading.dated = moment(event, "timestamp") or reading.dated
        if kind == "assistant":
            self._message(event)
        elif kind == "user":
            results = [block for block in items(event, "message", "content") if not dig(block, "is_error")]
            reading.edited |= any(word(block, "tool_use_id") in self._edits for block in results)
        elif kind == "rate_limit_event":
            self._limit(event.get("rate_limit_info", event))
        elif kind == "result":
            self._total(event)
            self._result(event)
        elif subtype == "permission_denied":
            reading.denied.add(word(event, "tool_name"))
        elif subtype == "api_retry" and word(event, "error"):
            self._fail(word(event, "error"), amount(event, "error_status"))

    def _message(self, event: Event) -> None:
        reading, model, content = self.reading, word(event, "message", "model"), items(event, "message", "content")
        is_main = not event.get("parent_tool_use_id")
        if model == "<synthetic>" or event.get("error"):
            self._made_up = True
            said = " ".join([*(word(block, "text") for block in content), _error_names(event)]).strip()
            if word(event, "error") or (said and _NOTICE.match(said)):
                self._fail(said, amount(event, "api_error_status"))
            elif not reading.worked:  # a 401 may show in the made-up model alone
                reading.failure = reading.failure or Failure("auth", said)
            return
        if is_main or not reading.failure:  # a subagent may go on after the main conversation has failed
            self._made_up, reading.unfinished = False, True
            reading.answered()
        self._edits.update(word(block, "id") for block in content if word(block, "name") in _EDITORS)
        key = "reply", word(event, "message", "id") or len(reading.bills)
        if key not in self._totalled:  # each block of a message repeats its usage, and subagents' blocks alternate
            reading.answers[model] += is_main and key not in reading.bills
            reading.bill(key, Bill({model: Tokens.under(dig(event, "message", "usage"), *_USAGE)}))

    def _limit(self, limit: object) -> None:
        reading, window = self.reading, word(limit, "rateLimitType")
        for name, use in ({window: limit} | table(limit, "unifiedWindows")).items():
            if name in _ACCOUNT_WINDOWS:
                reading.quota(name, amount(use, "utilization"), amount(use, "resetsAt"))
        if word(limit, "status") == "rejected" and not dig(limit, "isUsingOverage"):
            whole_account = window in (*_ACCOUNT_WINDOWS, "overage", "")
            reading.failure = Failure("rate-limit", window, whole_account, amount(limit, "resetsAt"))

    def _fail(self, text: str, status: float | None) -> None:
        """claude reports one failure up to three times, and the first, a rate_limit_event, knows the most."""
        earlier, latest = self.reading.failure, diagnose(text, status, self.reading.written)
        if earlier and earlier.resets and latest.cause in ("rate-limit", "crash"):
            latest = earlier._replace(text=latest.text)
        self.reading.failure = earlier if earlier and latest.vague else latest

    def _total(self, event: Event) -> None:
        """A result has the totals so far. modelUsage covers subagents too, where usage does not."""
        reading, by_model = self.reading, table(event, "modelUsage")
        usage = {model: Tokens.under(used, *_MODEL_USAGE) for model, used in by_model.items()}
        blind = any(word(used, "costBasis") == "unknown" for used in by_model.values())
        total = Bill(usage or {"": Tokens.under(event.get("usage"), *_USAGE)}, amount(event, "total_cost_usd"))
        key = "total", word(event, "session_id")
        replies = {each: bill for each, bill in reading.bills.items() if isinstance(each, tuple) and "reply" in each}
        before = reading.bills.get(key, Bill({}))
        if total.tokens > before.tokens or (total.cost or 0.0) > (before.cost or 0.0):
            if total.tokens < before.tokens + sum(bill.tokens for bill in replies.values()):
                total = total._replace(usage=dict(_summed([before, *replies.values()])))
            self._totalled.update(replies)
            for each in replies:
                del reading.bills[each]
        reading.bill(key, total._replace(priced_blind=blind))

    def _result(self, event: Event) -> None:
        reading, subtype, status = self.reading, word(event, "subtype"), amount(event, "api_error_status")
        reading.unfinished = False
        reading.denied.update(word(denial, "tool_name") for denial in items(event, "permission_denials"))
        said = " ".join([word(event, "result"), *map(str, items(event, "errors")), _error_names(event)]).strip()
        if subtype.startswith("error_max_"):  # it ran out of turns, or of the dollars that the user gave it
            reading.worked = True
        elif word(event, "terminal_reason").startswith("aborted"):  # as by a time-out
            return
        elif event.get("is_error") or subtype.startswith("error"):
            if status or not reading.failure:
                self._fail(said or (reading.failure.text if reading.failure else ""), status)
        elif self._made_up:
            reading.failure = reading.failure or (None if reading.worked else Failure("crash", said))
        elif reading.worked or not reading.failure:
            reading.answered()


def _error_names(event: Event) -> str:
    names = dict.fromkeys(word(event, key) for key in ("error", "api_error", "api_error_type"))
    return f"({', '.join(known)})" if (known := [name for name in names if name not in ("", "unknown")]) else ""


def _summed(bills: list[Bill]) -> Iterator[tuple[str, Tokens]]:
    for model in dict.fromkeys(model for bill in bills for model in bill.usage):
        yield model, Tokens(*map(sum, zip(*(bill.usage.get(model, Tokens()) for bill in bills), strict=True)))


PRESET = Preset(
    name="claude-code",
    command="claude -p --model {model} --output-format stream-json --verbose",
    read=read,
    read_errors=read_errors,
    modes={
        "edit": Options(("--permission-mode", "acceptEdits", "--settings", _SANDBOX)),
        "full": Options(("--permission-mode", "bypassPermissions")),
    },
    mode_flags=("--permission-mode", "--dangerously-skip-permissions"),
    effort=Options(("--effort", "{effort}")),
    efforts=("low", "medium", "high", "xhigh", "max"),
    droppings=(".claude/*",),
)
