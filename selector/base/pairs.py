"""Reads a context from KEY=VALUE texts, as the command line and a URL's query give it."""

from collections.abc import Iterable

from selector.base.errors import Refused


def split_pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise Refused(f"the context {text[:80]!r} has no '='; write KEY=VALUE, such as category=code")
    return key, value


def parse_pairs(texts: Iterable[str]) -> dict[str, str]:
    context: dict[str, str] = {}
    for key, value in map(split_pair, texts):
        if context.setdefault(key, value) != value:
            raise Refused(f"the context gives {key!r} two values; keep one")
    return context
