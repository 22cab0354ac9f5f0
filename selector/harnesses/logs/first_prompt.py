"""Finds the first thing that the user typed in a session, to remind them of it. It is shown, and never stored."""

from collections.abc import Iterator
from glob import escape
from itertools import islice
from pathlib import Path

from selector.harnesses.transcript import Event, get_path, get_str, log_events

_RECORDS = 200  # how far into a log it is looked for
_FROM_THE_HARNESS = ("<", "# AGENTS.md")  # instructions and reminders that are sent in the user's name


def first_prompt(path: Path) -> str:
    events = islice(log_events(path.parent, escape(path.name)), _RECORDS)
    texts = (text.strip() for event in events for text in _typed(event))
    return next((text for text in texts if text and not text.startswith(_FROM_THE_HARNESS)), "")


def _typed(event: Event) -> Iterator[str]:
    """Yield the texts of a user's message. The harnesses differ only in where they put its role and content."""
    kind = get_str(event, "type")
    message = event.get("payload") or (event.get("message") if kind == "user" else None) or event
    if "user" in (kind, get_str(message, "role")) and not event.get("isMeta"):
        content = get_path(message, "content")
        for block in content if isinstance(content, list) else [{"text": content}]:
            yield get_str(block, "text")
    elif get_str(message, "type") == "user_message":
        yield get_str(message, "message")
