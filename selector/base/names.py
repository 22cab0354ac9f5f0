"""Parses and formats arm names and context keys."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

Context = dict[str, str]

_ESCAPES = str.maketrans({"%": "%25", ",": "%2C", "=": "%3D"})


def split_arm(arm: str) -> tuple[str | None, str | None]:
    """Split an arm's name into harness and model at the first colon. A plain name has neither.

    >>> split_arm("gptme:ollama/qwen3:32b")
    ('gptme', 'ollama/qwen3:32b')
    """
    harness, colon, model = arm.partition(":")
    return (harness, model) if colon else (None, None)


def harness_of(arm: str) -> str:
    """Return the arm's harness. An arm with a plain name is its own harness."""
    return split_arm(arm)[0] or arm


def context_key(context: Mapping[str, str]) -> str:
    """Return the canonical string for a context, which does not depend on the order of its keys.

    >>> context_key({"repo": "a,b", "category": "code"})
    'category=code,repo=a%2Cb'
    """
    return _join_pairs(*context.items()) if context else ""


@lru_cache(maxsize=4096)
def _join_pairs(*pairs: tuple[str, str]) -> str:
    return ",".join(f"{name.translate(_ESCAPES)}={value.translate(_ESCAPES)}" for name, value in sorted(pairs))


def facets_of(key: str) -> list[str]:
    """Split a context key into its facets, which are its key=value pairs."""
    return key.split(",") if key else []


def key_of(facet: str) -> str:
    """Return the key of a key=value pair, still escaped."""
    return facet.partition("=")[0]


def most_common(weights: Mapping[str, float], limit: int) -> list[str]:
    """Return the names with the largest weights. Ties go by name, so that the order of insertion does not matter."""
    return sorted(weights, key=lambda name: (-round(weights[name], 9), name))[:limit]


def overlay(context: Mapping[str, str], changes: Mapping[str, str]) -> Context:
    """Return a copy of the context with the changes applied. An empty value removes its key."""
    return {key: value for key, value in sorted({**context, **changes}.items()) if value}


def parse_context_key(key: str) -> Context:
    """
    >>> parse_context_key('category=code,repo=a%2Cb')
    {'category': 'code', 'repo': 'a,b'}
    """
    pairs = (pair.partition("=") for pair in key.split(",") if pair)
    return {unquote(name): unquote(value) for name, _, value in pairs}
