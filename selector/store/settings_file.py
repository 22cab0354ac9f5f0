"""Reads selector.toml with errors that name the line, and rewrites it without losing the user's comments."""

import os
import re
import tomllib
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from selector.base.errors import Refused
from selector.base.text import decode
from selector.config.fields import BadSetting
from selector.config.settings import Written
from selector.store.score_lines import with_scores

_CHUNK_BYTES = 2**16
MAX_BYTES = 2**21
LEDGER_KEY = "ledger"  # its URL may hold a password, so it never goes into an event or a message

# Characters that get into text pasted from a web page or a word processor, with a hint for each.
_PASTED = {
    "[“”‘’„]": "; use straight quotes",
    r"[\u00a0\u2000-\u200b\u202f\u3000]": "; it holds a no-break or invisible space, so type its spaces again",
    r"^\s*(```|~~~)": "; remove the lines that fence the code",
}

_TEMPLATE = """\
# Edits take effect at once. A bad one is reported, and the last good settings stay.

# harness:model, or a plain name. An arm taken off this list is retired, and keeps its evidence.
arms = []

# "one-of": one arm a session. "many-of": several are active at once. It cannot change later.
kind = ""

policy = ""

# The scope is "per-arm", "global", "time" (with half_life = "30d" for the rate) or "none".
decay = {}

# What one dollar is worth, in solved tasks: 0.05 says that a solved task is worth $20. With 0, cost does not count.
cost_weight = -1

# What `selector run` lets a harness do. "edit": change the working folder, and run commands only in a sandbox.
# "full": anything, without asking. With no such line, each harness keeps its own default.
permissions = ""

# `selector run` deletes older transcripts. "forever" keeps them all.
keep_transcripts = ""
"""


def read(path: Path) -> bytes | None:
    """Return the file's bytes, or None if it does not exist."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        # Every commit reads this file. A file object would double the time, and read(MAX_BYTES) allocate that much.
        content = b""
        while len(content) <= MAX_BYTES and (more := os.read(descriptor, _CHUNK_BYTES)):
            content += more
        return content
    finally:
        os.close(descriptor)


def parse(path: Path, content: bytes) -> Written:
    if len(content) > MAX_BYTES:
        raise Refused(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB; is it the right file?")
    text = _text(content)
    try:
        written = tomllib.loads(text)
    except RecursionError:
        raise Refused(f"{path} nests its values too deeply; no setting needs more than four levels") from None
    except ValueError as error:
        found = re.search(r" \(at line (\d+), column \d+\)", str(error))
        lines = text.rstrip().split("\n")
        number = min(int(found[1]), len(lines)) if found else len(lines)
        line = lines[number - 1].strip()
        hint = next((hint for pattern, hint in _PASTED.items() if re.search(pattern, lines[number - 1])), "")
        problem = str(error).split(" (at ")[0]
        # The message reaches every caller as a warning, and commands often hold secrets.
        shown = "" if _may_hold_a_secret(lines[:number]) else f" in {line[:80]!r}"
        raise Refused(f"{path}, line {number}: not valid TOML ({problem}){shown}{hint}") from None
    if any(map(_holds_ledger_url, written.values())):
        raise Refused(f"{path} has `{LEDGER_KEY}` inside a table; move that line above the first [header]")
    return written


def _holds_ledger_url(table: object) -> bool:
    if not isinstance(table, dict):
        return False
    return "://" in str(table.get(LEDGER_KEY)) or any(map(_holds_ledger_url, table.values()))


def _may_hold_a_secret(lines: list[str]) -> bool:
    """Whether the last line may hold a secret: it is in an audit or harness table, or sets a command or a ledger."""
    header = next((line for line in reversed(lines) if re.match(r"\s*\[", line)), "")
    setting = next((line for line in reversed(lines) if re.match(r"\s*[\w.]+\s*=", line)), "")
    return bool(re.search(r"audit|harnesses|webhook|command|\benv\b|ledger|postgres", header + setting + lines[-1]))


def located(path: Path, content: bytes, error: BadSetting) -> Refused:
    """Return the error with the file name and the line number of its key."""
    lines, number = _text(content).split("\n"), 0
    for key in error.path:
        pattern = re.compile(rf"""^[^#]*?(?<![\w:-])["']?{re.escape(key)}["']?\s*[=.\]]""")
        number = next((n for n in range(max(number, 1), len(lines) + 1) if pattern.search(lines[n - 1])), number)
    return Refused(f"{path}{f', line {number}' if number else ''}: {error}")


def render(written: Written, content: bytes | None = None) -> bytes:
    """Render `written` as TOML, changing `content` as little as possible, or starting from the template."""
    import tomlkit

    if content is None:
        template = "\n\n".join(part for part in _TEMPLATE.split("\n\n") if tomllib.loads(part).keys() <= written.keys())
        others = {key: value for key, value in written.items() if key != "published"}
        return _patched(_patched(template.rstrip() + "\n", others, headers=2), written, headers=2).encode()
    # Where the user wrote dotted keys, a new [header] among them would swallow the keys below it.
    for headers in (2, 1, 0):
        with suppress(tomlkit.exceptions.TOMLKitError, KeyError, ValueError):
            text = _patched(_text(content), written, headers)
            if tomllib.loads(text) == written:
                return (text.replace("\n", "\r\n") if "\r\n" in decode(content) else text).encode()
    # tomlkit can fail on tables that are split across a file. The comments then move, but none is lost.
    earlier = "".join(f"# {line}\n" for line in _text(content).split("\n") if "#" in line)
    return render(written) + (f"\n# The comments of the earlier file:\n{earlier}".encode() if earlier else b"")


def _text(content: bytes) -> str:
    return re.sub(r"\r\n?", "\n", decode(content))


def _patched(text: str, written: Written, headers: int) -> str:
    """Edit the TOML text to match `written`. New tables get a [header] down to `headers` levels, then go inline."""
    import tomlkit

    text = with_scores(text, written.get("published", {}))
    if tomllib.loads(text) == written:
        return text
    document = tomlkit.parse(text)
    _patch(document, written, headers)
    return tomlkit.dumps(document)


def _patch(table: MutableMapping[str, Any], wanted: Mapping[str, Any], headers: int) -> None:
    for key in [key for key in table if key not in wanted]:
        del table[key]
    for key, value in wanted.items():
        old = table.get(key)
        if old == value:
            continue
        if isinstance(value, list) and isinstance(old, list):
            _patch_list(old, value)
        elif isinstance(value, dict) and isinstance(old, MutableMapping) and not _is_inline(old):
            _patch(old, value, headers - 1)
        elif isinstance(value, dict) and headers > 0 and key != "decay" and old is None:
            table[key] = _with_header(value, headers)
        else:
            table[key] = _inline(value)


def _with_header(wanted: Mapping[str, Any], headers: int) -> Any:
    import tomlkit

    table = tomlkit.table()
    _patch(table, wanted, headers - 1)
    return table


def _patch_list(items: Any, wanted: list[Any]) -> None:
    if not items:
        items.multiline(True)
    keep = set(wanted)
    for index in reversed(range(len(items))):
        if items[index] not in keep:
            del items[index]
    have = set(items)
    for index, item in enumerate(wanted):
        if item not in have:
            items.insert(index, item)


def _is_inline(table: object) -> bool:
    from tomlkit.items import InlineTable

    return isinstance(table, InlineTable)


def _inline(value: Any) -> Any:
    import tomlkit

    def as_toml(item: Any) -> str:
        if not isinstance(item, dict):
            return str(tomlkit.item(item).as_string())
        return "{ " + ", ".join(f"{tomlkit.key(key).as_string()} = {as_toml(item[key])}" for key in item) + " }"

    return tomlkit.value(as_toml(value))
