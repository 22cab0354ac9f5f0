"""Reads Claude Code's logs: `projects/FOLDER/ID.jsonl`, with subagents below `projects/FOLDER/ID/subagents`."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.json import Decoder

from selector.harnesses.logs.conversation import Conversation, LoggedReply
from selector.harnesses.logs.files import FileLayout, subfolders, walk
from selector.harnesses.logs.records import Amount, RecordReader, user_home
from selector.harnesses.reading import Tokens

EFFORTS = ("low", "medium", "high", "xhigh", "max")

_ACTIVITY = ("user", "assistant", "queue-operation")
_UNNEEDED = {
    *("system", "attachment", "progress", "summary", "last-prompt", "custom-title", "ai-title", "tag", "pr-link"),
    *("mode", "permission-mode", "repl-mode", "memory-mode", "agent-name", "agent-color", "agent-setting"),
    *("file-history-snapshot", "file-history-delta", "attribution-snapshot", "content-replacement", "worktree-state"),
    *("api-request", "api-request-blob", "api-request-route", "api-request-shape", "api-request-resumed"),
    *("cost-state", "tools-used", "atis-latch", "declined-call", "call-started", "fork-context-ref", "bridge-session"),
    *("session-owner", "history-suppression", "marble-origami-commit", "marble-origami-snapshot"),
}


class _ClaudeCacheWrites(Struct):
    ephemeral_1h_input_tokens: Amount = None


class _ClaudeUsage(Struct):
    input_tokens: Amount
    output_tokens: Amount
    cache_read_input_tokens: Amount = None
    cache_creation_input_tokens: Amount = None
    cache_creation: _ClaudeCacheWrites | None = None


class _ClaudeMessage(Struct):
    id: str | None = None
    model: str | None = None
    usage: _ClaudeUsage | None = None


class _ClaudeFork(Struct):
    pass


class _ClaudeLine(Struct, rename="camel"):
    type: str
    timestamp: datetime | None = None
    session_id: str = ""
    cwd: str = ""
    is_sidechain: bool = False
    message: _ClaudeMessage | str | None = None
    requested_model: str | None = None
    effort: str | float | None = None
    request_ref: str | None = None  # in the versions that also write `request_session_id` on a copy
    request_session_id: str | None = None
    forked_from: _ClaudeFork | None = None


_LINE = Decoder(_ClaudeLine)


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or user_home(env) / ".claude") / "projects"


def _find(home: Path, reader: RecordReader) -> Iterator[Path]:
    for project in subfolders(home, reader):
        for path in walk(project, reader):
            is_subagent = _is_subagents(path) and "subagents" in path.relative_to(project).parts
            if path.suffix == ".jsonl" and (path.parent == project or is_subagent):
                yield path


def _is_subagents(path: Path) -> bool:
    return path.name.startswith("agent-") or path.parent.name == "subagents"


def _identify(path: Path, reader: RecordReader) -> tuple[str, str | None]:
    if not _is_subagents(path):
        return path.stem, None
    # Older versions keep a subagent's log beside its parent's, and only its lines name the parent.
    by_place = (folder.parent.name for folder in path.parents[:3] if folder.name == "subagents")
    by_line = (line.session_id for line in reader.records(path, _LINE) if line.session_id)
    return str(path), next(by_place, None) or next(by_line, path.stem)


def _read(path: Path, conversation: Conversation, reader: RecordReader) -> None:
    is_main, copied_at = not _is_subagents(path), 0.0
    for line in reader.records(path, _LINE):
        if line.type in _UNNEEDED:
            continue
        if line.type not in _ACTIVITY or not line.timestamp:
            reader.skip()
            continue
        at = line.timestamp.timestamp()
        if is_main and (line.forked_from or line.request_session_id not in (None, conversation.id)):
            copied_at = max(copied_at, at)
            continue
        if at >= conversation.began or not conversation.ended:  # an earlier line is part of a fork's history
            conversation.note_time(at)
        conversation.folder = conversation.folder or line.cwd
        if line.type == "assistant":
            _add_reply(line, at, is_main, conversation, reader)
    conversation.start_after(copied_at)


def _add_reply(line: _ClaudeLine, at: float, is_main: bool, conversation: Conversation, reader: RecordReader) -> None:
    message = line.message if isinstance(line.message, _ClaudeMessage) else _ClaudeMessage()
    if message.model == "<synthetic>":  # claude's own words, such as an error
        return
    if not (message.model and (usage := message.usage)):
        reader.skip()
        return
    counts = usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens, usage.output_tokens
    reply = LoggedReply(
        at,
        line.requested_model or message.model,
        line.effort if isinstance(line.effort, str) else None,
        Tokens(*(count or 0.0 for count in counts)),
        is_main and not line.is_sidechain,
        served=message.model,
        hour_writes=(usage.cache_creation or _ClaudeCacheWrites()).ephemeral_1h_input_tokens or 0.0,
        may_be_copy=line.request_ref is None,
    )
    conversation.add(message.id or at, reply)


LOGS = FileLayout(
    harness="claude-code",
    home=_home,
    find=_find,
    identify=_identify,
    read=_read,
    has_unmarked_copies=True,
    efforts=EFFORTS,
).logs
