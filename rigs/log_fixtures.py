"""Keeping the logs of the local logs check as fixtures, with the harnesses' own texts and this machine left out."""

import json
import re
import sqlite3
import tomllib
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import tomlkit

from rigs.log_cases import DONE, PROMPT, TASK

_OWN_TEXTS = (PROMPT, TASK, DONE.text)
_WORD = re.compile(r"[\w./:<>@+\[\]-]{0,120}")  # an id, a name, a path or a time
_BULK = {
    *("shape", "state", "attachment", "rendered", "snapshot", "toolUseResult", "toolCalls", "timings", "params"),
    *("permission_profile", "thread_settings", "collaboration_mode", "internal_chat_message_metadata_passthrough"),
    *("item", "turn_attribution", "turn_token_usage", "thread_token_usage", "tools", "rate_limits"),
}
_ALL_KEPT = {"assistant", "user", "gemini", "token_count", "token_usage_record", "turn_context", "task_started"}
_ALL_KEPT |= {"session_meta", "cost-state", "task_complete", "queue-operation"}
_BESIDE = (".project_root", "config.toml", "subagent-meta.json")


def keep_logs(logs: list[Path], folder: Path, fixtures: Path) -> None:
    """Copy logs from the home in `folder` to `fixtures`, with the small files beside them that the readers use."""
    home = folder / "home"
    beside = {each / name for log in logs for each in log.parents[:2] for name in _BESIDE}
    for path in {*logs, *filter(Path.exists, beside)}:
        kept = fixtures / _moved(str(path.relative_to(home)), folder)
        kept.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".db":
            _keep_database(path, kept, folder)
        else:
            kept.write_text(_scrubbed(path, _moved(path.read_text(), folder)))


def _moved(text: str, folder: Path) -> str:
    return text.replace(str(folder), "/scratch").replace(re.sub(r"\W|_", "-", str(folder)), "-scratch")


def _scrubbed(path: Path, text: str) -> str:
    if path.suffix == ".toml":
        return tomlkit.dumps({"chat": _cut(tomllib.loads(text)["chat"])})
    if path.suffix == ".json":
        return json.dumps(_cut(json.loads(text)), indent=1) + "\n"
    if path.suffix != ".jsonl":
        return text
    kept, seen = [], Counter[str]()
    for record in map(json.loads, text.splitlines()):
        kind = record.get("payload", {}).get("type") or record.get("type") or record.get("role") or next(iter(record))
        seen[kind] += 1
        if kind in _ALL_KEPT or seen[kind] == 1:  # one line of any other kind is enough
            kept.append(json.dumps(_cut(record), separators=(",", ":")) + "\n")
    return "".join(kept)


def _cut(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item) for key, item in value.items() if key not in _BULK}
    if isinstance(value, list):
        return [_cut(item) for item in value]
    return "(cut)" if isinstance(value, str) and value not in _OWN_TEXTS and not _WORD.fullmatch(value) else value


def _keep_database(path: Path, kept: Path, folder: Path) -> None:
    """Keep the rows of opencode's sessions and messages, in tables with the same columns."""
    kept.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(kept)) as target, target:
        target.execute("PRAGMA page_size = 1024")
        for table in ("session", "message"):
            rows = source.execute(f"SELECT * FROM {table}")
            columns = [column[0] for column in rows.description]
            target.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            for row in rows:
                values = [_moved(value, folder) if isinstance(value, str) else value for value in row]
                values = [
                    json.dumps(_cut(json.loads(value))) if name == "data" else _cut(value)
                    for name, value in zip(columns, values, strict=True)
                ]
                target.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)
