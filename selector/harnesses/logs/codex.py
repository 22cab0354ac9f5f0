"""Reads Codex's logs: a `rollout-*.jsonl` for each thread, below `sessions` and `archived_sessions`."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache, partial
from operator import sub
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from selector.base.wording import counted
from selector.harnesses.local_logs import LogScan
from selector.harnesses.logs.conversation import Conversation, LoggedReply
from selector.harnesses.logs.files import FileLayout, walk
from selector.harnesses.logs.records import Amount, RecordReader, user_home
from selector.harnesses.reading import Tokens
from selector.harnesses.transcript import get_path, get_str

_NEEDED = ("session_meta", "turn_context", "token_usage_record", "event_msg")
_UNNEEDED = {
    *("response_item", "compacted", "world_state", "dynamic_tools_updated", "realtime_item", "security_risk_score"),
    *("inter_agent_communication", "inter_agent_communication_metadata"),
}
_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")  # a UUID of version 7, which sorts by time
_REPLAY_SECONDS = 1.0  # a fork writes its parent's history faster than a model answers; the last resort


class _CodexUsage(Struct):
    input_tokens: Amount
    output_tokens: Amount  # with the reasoning
    cached_input_tokens: Amount = None
    cache_write_input_tokens: Amount = None

    def tokens(self) -> Tokens:
        counts = self.input_tokens, self.cached_input_tokens, self.cache_write_input_tokens, self.output_tokens
        return Tokens(*(count or 0.0 for count in counts))


class _CodexCounters(Struct):
    total_token_usage: _CodexUsage
    last_token_usage: _CodexUsage | None = None


class _CodexPayload(Struct):
    """The fields that are read from any of the needed kinds of line."""

    type: str = ""
    id: str | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    source: Any = None
    cwd: str | None = None
    turn_id: str | None = None
    model: str | None = None
    effort: str | None = None
    info: _CodexCounters | None = None
    usage: _CodexUsage | None = None

    @property
    def parent(self) -> str | None:
        """The thread that this one is a subagent of: "" if that is not given, and None if it is no subagent."""
        subagent = get_path(self.source, "subagent")
        return self.parent_thread_id or (get_str(subagent, "thread_spawn", "parent_thread_id") if subagent else None)


class _CodexEvent(Struct):
    type: str = ""


class _CodexLine(Struct):
    type: str
    timestamp: datetime
    payload: Raw


_LINE, _EVENT, _PAYLOAD = Decoder(_CodexLine), Decoder(_CodexEvent), Decoder(_CodexPayload)


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or user_home(env) / ".codex")


def _find(folder: Path, reader: RecordReader) -> list[Path]:
    paths = [path for name in ("sessions", "archived_sessions") for path in walk(folder / name, reader)]
    if compressed := sum(path.name.endswith(".jsonl.zst") and not path.with_suffix("").exists() for path in paths):
        reader.warn(folder, f"has {counted(compressed, 'compressed log')}, left out until `unzstd` unpacks them")
    return [path for path in paths if path.match("rollout-*.jsonl")]


def _payloads(path: Path, reader: RecordReader) -> Iterator[tuple[str, float, _CodexPayload]]:
    """Yield the kind, the time and the payload of each line that is needed."""
    for line in reader.records(path, _LINE):
        if line.type in _UNNEEDED:
            continue
        if line.type not in _NEEDED:
            reader.skip()
            continue
        text = bytes(line.payload)
        event = reader.decode(text, _EVENT) if line.type == "event_msg" else _CodexEvent(line.type)
        is_needed = event and event.type in (*_NEEDED, "task_started", "token_count", "task_complete")
        if event and is_needed and (payload := reader.decode(text, _PAYLOAD)):
            yield event.type, line.timestamp.timestamp(), payload


def _identify(path: Path, reader: RecordReader) -> tuple[str, str | None]:
    kind, _, first = next(_payloads(path, reader), ("", 0.0, _CodexPayload()))
    return (first.id, first.parent) if kind == "session_meta" and first.id else (path.stem[-36:], None)


@lru_cache(maxsize=1)
def _logs_by_thread(reader: RecordReader) -> dict[str, Path]:
    quiet = RecordReader(reader.harness, LogScan(reader.scan.env))
    return {_identify(path, quiet)[0]: path for path in _find(home(reader.scan.env), quiet)}


@lru_cache(maxsize=8)
def _totals_of(reader: RecordReader, thread: str) -> dict[Tokens, float]:
    """Return each running total in a thread's log with its first time, or none if the log is gone."""
    totals: dict[Tokens, float] = {}
    if path := _logs_by_thread(reader).get(thread):
        for _, at, payload in _payloads(path, RecordReader(reader.harness, LogScan(reader.scan.env))):
            if payload.info:
                totals.setdefault(payload.info.total_token_usage.tokens(), at)
    return totals


class _Rollout:
    """The state of the parser of one thread's log.

    Newer versions write a record of each reply's usage. All versions write running totals, which a fork inherits and
    which are written again when nothing was used, so those count only in a turn that has no records.
    """

    def __init__(self, conversation: Conversation, totals_of: Callable[[str], Mapping[Tokens, float]]) -> None:
        self.conversation, self.totals_of = conversation, totals_of
        self.meta, self.context, self.opened_at = _CodexPayload(), _CodexPayload(), 0.0
        self.turn: str | None = None
        self.total: Tokens | None = None
        self.recorded: list[LoggedReply] = []
        self.counted: list[LoggedReply] = []
        self.replies: list[LoggedReply] = []

    def handle(self, kind: str, at: float, payload: _CodexPayload) -> None:
        if kind == "session_meta" and not self.opened_at:
            self.meta, self.opened_at = payload, at
        elif kind == "session_meta" and payload.id != self.meta.id:  # a parent's, which begins the copied history
            self.meta.forked_from_id = self.meta.forked_from_id or payload.id
        elif kind == "task_started":
            self.end_turn()
        elif kind == "turn_context":
            self.context = payload
        self.turn = payload.turn_id or self.turn
        self.conversation.note_time(at)
        self.conversation.folder = self.conversation.folder or payload.cwd or ""
        if payload.usage and not self._is_replayed(at):
            self.recorded.append(self._reply(at, payload.usage.tokens())._replace(served=payload.model or ""))
        elif payload.info and any(used := self._increase(payload.info)) and not self._is_replayed(at, self.total):
            self.counted.append(self._reply(at, used))

    def end_turn(self) -> None:
        self.replies += self.recorded or self.counted
        self.recorded, self.counted = [], []

    def _increase(self, counters: _CodexCounters) -> Tokens:
        before, self.total = self.total, counters.total_token_usage.tokens()
        last = (counters.last_token_usage or counters.total_token_usage).tokens()
        if before is None and not self._has_parent:
            return self.total
        if before is None and (counters.last_token_usage or not (before := self._inherited(self.total))):
            return last
        increase = Tokens(*map(sub, self.total, before))
        has_restarted = min(increase) < 0 or (counters.last_token_usage and last == self.total != before)
        return last if has_restarted else increase

    @property
    def _has_parent(self) -> bool:
        return bool(self.meta.forked_from_id) or self.meta.parent is not None

    def _parents_totals(self) -> Mapping[Tokens, float]:
        parent = self.meta.forked_from_id or self.meta.parent
        return self.totals_of(parent) if parent else {}

    def _inherited(self, first: Tokens) -> Tokens | None:
        """Return the total that a fork began with, if it went on from there and did not write it again."""
        totals = self._parents_totals() if self.meta.forked_from_id else {}
        earlier = [total for total, at in totals.items() if at <= self.opened_at]
        return earlier[-1] if earlier and first not in totals else None

    def _is_replayed(self, at: float, total: Tokens | None = None) -> bool:
        """Whether the current turn is a parent's, which a fork or a subagent wrote again under new times."""
        if not self._has_parent:
            return False
        if _ORDERED_ID.match(turn := self.turn or "") and _ORDERED_ID.match(thread := self.meta.id or ""):
            return turn < thread
        if total and (totals := self._parents_totals()):
            return total in totals and not (self.replies or self.counted)
        return at - self.opened_at < _REPLAY_SECONDS

    def _reply(self, at: float, used: Tokens) -> LoggedReply:
        is_main = self.meta.parent is None
        return LoggedReply(at, self.context.model or "", self.context.effort, used.without_cached(), is_main)


def _read(path: Path, conversation: Conversation, reader: RecordReader) -> None:
    rollout = _Rollout(conversation, partial(_totals_of, reader))
    for kind, at, payload in _payloads(path, reader):
        rollout.handle(kind, at, payload)
    rollout.end_turn()
    for number, reply in enumerate(rollout.replies):  # a log that is in both folders then counts once
        conversation.add((path.name, number), reply)


LOGS = FileLayout(harness="codex", home=home, find=_find, identify=_identify, read=_read).logs
