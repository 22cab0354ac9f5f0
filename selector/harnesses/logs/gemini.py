"""Reads Gemini CLI's logs: `tmp/PROJECT/chats/session-*.jsonl`, with subagents in `chats/ID`.

Older versions write each chat as one `.json` document, with the same fields.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct, field
from msgspec.json import Decoder

from selector.harnesses.logs.conversation import Conversation, LoggedReply
from selector.harnesses.logs.files import FileLayout, subfolders, walk
from selector.harnesses.logs.records import Amount, RecordReader, user_home
from selector.harnesses.reading import Tokens

_MESSAGES = ("user", "gemini", "info", "error", "warning")


class _GeminiUsage(Struct):
    input: Amount
    output: Amount
    cached: Amount = None
    thoughts: Amount = None
    tool: Amount = None
    total: Amount = None

    def tokens(self) -> Tokens:
        sent, cached = (self.input or 0.0) + (self.tool or 0.0), self.cached or 0.0
        output = (self.output or 0.0) + (self.thoughts or 0.0)
        tokens = Tokens(sent, cached, 0.0, output)
        return tokens if self.total == sum(tokens) else tokens.without_cached()  # the total shows if input has them


class _GeminiEdit(Struct):
    pass


class _GeminiRecord(Struct, rename="camel"):
    """A chat's header, a message, or a change to either. An edit or a rewind gives no tokens back."""

    session_id: str = ""
    start_time: datetime | None = None
    kind: str | None = None
    messages: "list[_GeminiRecord]" = []
    id: str = ""
    type: str = ""
    timestamp: datetime | None = None
    model: str | None = None
    tokens: _GeminiUsage | None = None
    update: "_GeminiRecord | None" = field(default=None, name="$set")
    patch: _GeminiEdit | None = field(default=None, name="$patch")
    rewind: str | None = field(default=None, name="$rewindTo")


_RECORD = Decoder(_GeminiRecord)


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or user_home(env)) / ".gemini/tmp"


def _find(folder: Path, reader: RecordReader) -> Iterator[Path]:
    for project in subfolders(folder, reader):
        yield from (path for path in walk(project / "chats", reader) if path.suffix in (".json", ".jsonl"))


def _records(path: Path, reader: RecordReader) -> Iterator[_GeminiRecord]:
    is_document = path.suffix == ".json"
    for record in filter(None, [reader.document(path, _RECORD)]) if is_document else reader.records(path, _RECORD):
        yield record
        yield from (record.update or record).messages


def _identify(path: Path, reader: RecordReader) -> tuple[str, str | None]:
    id = next(_records(path, reader), _GeminiRecord()).session_id or path.stem
    return id, None if path.parent.name == "chats" else path.parent.name


def _read(path: Path, conversation: Conversation, reader: RecordReader) -> None:
    is_main, started = path.parent.name == "chats", 0.0
    with suppress(OSError, ValueError):
        conversation.folder = conversation.folder or (path.parents[1] / ".project_root").read_text("utf-8").strip()
    for record in _records(path, reader):
        if record.start_time:
            conversation.note_time(started := record.start_time.timestamp())
            is_main &= record.kind != "subagent"
        elif record.type in _MESSAGES and record.timestamp:
            if (at := record.timestamp.timestamp()) < started:  # `--session-file` copied it from another session
                continue
            conversation.note_time(at)
            if record.tokens:
                reply = LoggedReply(at, record.model or "", None, record.tokens.tokens(), is_main)
                conversation.add(record.id or (at, reply.tokens), reply)
        elif not (record.session_id or record.update or record.patch or record.rewind):
            reader.skip()


LOGS = FileLayout(harness="gemini", home=home, find=_find, identify=_identify, read=_read).logs
