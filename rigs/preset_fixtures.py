"""Keeping what a harness printed in the preset check as a fixture, with its own prompts and this machine left out."""

import json
import re
from pathlib import Path
from typing import Any

_LONGEST_TEXT, _LONGEST_LIST = 400, 3
_ERROR_LINE = re.compile(r"· (ERROR|WARNING  .*transient)|Attempt \d|timestamp=.*stream error")
_LOG_LINE = re.compile(r'"type":"(turn_context|task_started|token_count|function_call_output)"|"tokens":')
_UNREAD = (
    *("tools", "skills", "plugins", "slash_commands", "terminal_slash_commands", "capabilities", "agents"),
    *("subagent_stats", "model_usage_since_last_result", "memory_paths", "timings", "tool_use_result", "toolCalls"),
)


def keep_fixture(stem: Path, report: dict[str, Any], version: str, folder: Path) -> None:
    """`.out` is stdout, `.err` the errors on stderr, `.log` the harness's own log, and `.json` how it ended."""
    transcript = Path(report["transcript"])
    logs = [*folder.glob("home/.codex/sessions/*/*/*/*.jsonl"), *folder.glob("home/.gemini/tmp/*/chats/*.jsonl")]
    is_log_read = stem.name.startswith("codex") or stem.name.endswith(("silence", "time-out"))
    streams = {
        ".out": transcript.read_text().splitlines(),
        ".err": _errors(transcript.with_suffix(".err").read_text().splitlines()),
        ".log": [line for log in logs[:is_log_read] for line in log.read_text().splitlines() if _LOG_LINE.search(line)],
    }
    for suffix, lines in streams.items():
        stem.with_suffix(suffix).unlink(missing_ok=True)
        if lines or suffix == ".out":
            text = "".join(f"{_shortened(line.rstrip())}\n" for line in lines)
            for path in (str(folder), re.sub(r"\W|_", "-", str(folder))):  # claude also spells it with dashes
                text = text.replace(path, "/scratch")
            stem.with_suffix(suffix).write_text(text)
    facts = {name: report[name] for name in ("exit_code", "timed_out", "changed")}
    written = {suffix: transcript.with_suffix(suffix).stat().st_mtime for suffix in (".out", ".err")}
    stem.with_suffix(".json").write_text(json.dumps({"version": version, **facts, "written": written}) + "\n")


def _errors(lines: list[str]) -> list[str]:
    """With the lines that they are wrapped over, and without tracebacks."""
    kept, is_wanted = [], False
    for line in lines:
        is_wanted = bool(_ERROR_LINE.match(line)) or (is_wanted and line.startswith(" " * 11))
        is_wanted &= not line.startswith("· ERROR      at") and "Traceback" not in line
        kept += [line] * is_wanted
    return kept


def _shortened(line: str) -> str:
    """Without long texts and lists, which are the harness's own prompts and tools, and no part of its ending."""

    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cut(item) for key, item in value.items() if key not in _UNREAD}
        if isinstance(value, list):
            return [cut(item) for item in value[:_LONGEST_LIST]]
        is_prompt = isinstance(value, str) and (len(value) > _LONGEST_TEXT or value.startswith("<system>"))
        return "(cut)" if is_prompt else value

    try:
        return json.dumps(cut(json.loads(line)), ensure_ascii=False, separators=(",", ":"))
    except ValueError:
        return "(cut)" if len(line) > _LONGEST_TEXT or line.startswith("HTTPSConnectionPool") else line
