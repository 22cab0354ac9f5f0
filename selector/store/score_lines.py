"""Writes the [published.NAME] tables of selector.toml line by line.

tomlkit takes quadratic time to fill a table, and puts new keys below the comment that introduces the next one.
"""

import json
import re
import textwrap
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_COMMENT = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|[^#"'])*?(\s*#.*)""")


def with_scores(text: str, published: Mapping[str, Mapping[str, Any]]) -> str:
    """Return the TOML with these tables in it, or as it was if it spells them in an unusual way."""
    if not published:
        return text
    with suppress(tomllib.TOMLDecodeError):
        before, lines = tomllib.loads(text), text.rstrip("\n").split("\n")
        old = before.get("published", {})
        if not isinstance(old, dict) or not (
            changed := [name for name in published if published[name] != old.get(name)]
        ):
            return text
        for name in changed:
            lines = _with_table(lines, name, published[name])
        if tomllib.loads(edited := "\n".join(lines) + "\n") == before | {"published": {**old, **published}}:
            return edited
    return text


def with_comments(content: bytes, comments: Mapping[str, str]) -> bytes:
    """Put each comment below the header that `with_scores` wrote for its table."""
    newline = "\r\n" if b"\r\n" in content else "\n"
    for name, comment in comments.items():
        lines = textwrap.wrap(comment, 118, break_long_words=False, break_on_hyphens=False)
        header = _header(name) + newline
        content = content.replace(header.encode(), (header + "".join(f"# {line}{newline}" for line in lines)).encode())
    return content


def _header(name: str) -> str:
    return f"[published.{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else _quoted(name)}]"


def _with_table(lines: list[str], name: str, scores: Mapping[str, Any]) -> list[str]:
    headers = [n for n, line in enumerate(lines) if line.lstrip().startswith("[")]
    start = next((n for n in headers if tomllib.loads(lines[n]) == {"published": {name: {}}}), None)
    if start is None:
        return [*lines, "", _header(name), *_body([], scores)]
    end = next((n for n in headers if n > start), len(lines))
    return [*lines[: start + 1], *_body(lines[start + 1 : end], scores), *lines[end:]]


def _body(lines: list[str], scores: Mapping[str, Any]) -> list[str]:
    """Edit a table's lines. An entry that stays keeps its place and comment, and new ones follow the last entry."""
    new, kept, end = dict(scores), list[str](), 0
    for line in lines:
        if not (entry := tomllib.loads(line)):
            kept.append(line)
            continue
        [(name, was)] = entry.items()
        if name in new:
            comment = found[1] if "#" in line and (found := _COMMENT.fullmatch(line)) else ""
            score = new.pop(name)
            kept.append(line if score == was else _line(name, score) + comment)
        end = len(kept)
    return [*kept[:end], *(_line(name, score) for name, score in new.items()), *kept[end:]]


def _line(name: str, score: Any) -> str:
    if isinstance(score, Mapping):
        return f"{_quoted(name)} = {{ {', '.join(f'{key} = {value}' for key, value in score.items())} }}"
    return f"{_quoted(name)} = {score}"


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
