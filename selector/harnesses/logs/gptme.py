"""Reads gptme's logs: `logs/NAME/conversation.jsonl`, whose times are local, and the branches beside it."""

import os
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.json import Decoder

from selector.base.model_names import answers_to, same_model
from selector.harnesses.local_logs import LogScan
from selector.harnesses.logs.conversation import Conversation, LoggedReply
from selector.harnesses.logs.files import FileLayout, is_file, subfolders, walk
from selector.harnesses.logs.records import Amount, RecordReader, user_home
from selector.harnesses.reading import Tokens
from selector.harnesses.transcript import get_str

_MAIN_LOG, _SUBAGENT_FILE = "conversation.jsonl", "subagent-meta.json"
_CLOCK_SLACK = 2.0  # seconds by which a file's time may lag the clock


class _GptmeUsage(Struct):
    input_tokens: Amount = None
    cache_read_tokens: Amount = None
    cache_creation_tokens: Amount = None
    output_tokens: Amount = None


class _GptmeMetadata(_GptmeUsage):
    """Older versions put the counts here, and not under `usage`."""

    usage: _GptmeUsage | None = None
    cost: Amount = None
    model: str = ""
    input_log_model: str = ""  # with its provider, which `model` may lack
    served_model: str = ""
    reasoning_effort: str | None = None


class _GptmeMessage(Struct):
    role: str
    timestamp: datetime
    metadata: _GptmeMetadata | None = None


class _GptmeSubagent(Struct):
    parent_logdir: str | None = None


_MESSAGE, _SUBAGENT = Decoder(_GptmeMessage), Decoder(_GptmeSubagent)


def _home(env: Mapping[str, str]) -> Path:
    if logs := env.get("GPTME_LOGS_HOME"):
        return Path(logs)
    data = Path(env.get("XDG_DATA_HOME") or user_home(env) / ".local/share") / "gptme"
    if sys.platform == "darwin" and not env.get("XDG_DATA_HOME") and not os.access(data, os.F_OK):
        data = user_home(env) / "Library/Application Support/gptme"
    return data / "logs"


def _session_id(name: str) -> str:
    """Hash a conversation's name, which may say what it is about."""
    return sha256(os.fsencode(name)).hexdigest()[:24]


def _find(home: Path, reader: RecordReader) -> Iterator[Path]:
    for folder in subfolders(home, reader):
        if is_file(folder / _MAIN_LOG, reader):
            yield folder / _MAIN_LOG
            # A reply that was undone or edited is kept in a branch, and it was paid for.
            branches = walk(folder / "branches", reader)
            yield from (path for path in branches if path.suffix == ".jsonl" and path.parent.name == "branches")


def _folder_of(path: Path) -> Path:
    return path.parent if path.name == _MAIN_LOG else path.parents[1]


def _identify(path: Path, reader: RecordReader) -> tuple[str, str | None]:
    folder = _folder_of(path)
    subagent = reader.document(folder / _SUBAGENT_FILE, _SUBAGENT)  # a main conversation has no such file
    parent = _session_id(Path(subagent.parent_logdir).name) if subagent and subagent.parent_logdir else None
    return _session_id(folder.name), parent


def _read(path: Path, conversation: Conversation, reader: RecordReader) -> None:
    folder, settings = _folder_of(path), None
    is_main = _session_id(folder.name) == conversation.id
    with suppress(OSError, ValueError):
        settings = tomllib.loads((folder / "config.toml").read_text("utf-8")).get("chat")
    workspace = get_str(settings, "workspace")
    if workspace == "~" or workspace.startswith("~/"):
        workspace = str(user_home(reader.scan.env) / workspace[2:])
    conversation.folder = conversation.folder or workspace
    at_once = Counter[float]()
    for message in reader.records(path, _MESSAGE):
        if message.role not in ("system", "user", "assistant"):
            reader.skip()
            continue
        at = message.timestamp.timestamp()
        if is_main and (at >= conversation.began or not conversation.ended):
            conversation.note_time(at)
        if message.role == "assistant":
            reply = _reply(at, message.metadata or _GptmeMetadata(), get_str(settings, "model"), is_main)
            # A reply has no id but its time, and one in whole seconds may be another reply's too.
            at_once[at] += 1
            conversation.add((at, at_once[at]), reply._replace(may_be_copy=bool(message.timestamp.microsecond)))


def _reply(at: float, metadata: _GptmeMetadata, configured: str, is_main: bool) -> LoggedReply:
    model, usage = metadata.input_log_model or metadata.model or configured, metadata.usage or metadata
    if "/" not in model and same_model(model, configured):
        model = configured
    elif "/" not in model and model.startswith("claude-"):  # the only provider that gptme leaves out
        model = f"anthropic/{model}"
    counts = usage.input_tokens, usage.cache_read_tokens, usage.cache_creation_tokens, usage.output_tokens
    tokens = Tokens(*(count or 0.0 for count in counts))
    reply = LoggedReply(at, model, metadata.reasoning_effort, tokens, is_main, cost=metadata.cost)
    # If another model answered, gptme still uses the price of the requested one.
    is_substitute = metadata.served_model and not answers_to(model, metadata.served_model)
    return reply._replace(served=metadata.served_model, cost=None) if is_substitute else reply


def session_with(when: float, env: Mapping[str, str]) -> str:
    """Return the id of the session that logged a message at this very microsecond, or "" if none did."""
    reader = RecordReader("gptme", LogScan(env))
    for path in (folder / _MAIN_LOG for folder in subfolders(_home(env), reader)):
        with suppress(OSError):
            times = (message.timestamp.timestamp() for message in reader.records(path, _MESSAGE))
            if path.stat().st_mtime >= when - _CLOCK_SLACK and when in times:
                id, parent = _identify(path, reader)
                return parent or id
    return ""


LOGS = FileLayout(
    harness="gptme", home=_home, find=_find, identify=_identify, read=_read, has_unmarked_copies=True
).logs
