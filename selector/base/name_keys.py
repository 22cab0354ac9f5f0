"""Reduces the name of an arm or a model to a key that is the same however a leaderboard or a provider spells it."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from selector.base.model_names import EFFORTS, bare_name, split_effort
from selector.base.names import split_arm

_VENDORS = frozenset(
    ("anthropic", "openai", "google", "meta", "xai", "alibaba", "moonshot", "moonshotai", "zai", "zhipu", "nvidia")
)
_BRACKETED_EFFORT = re.compile(
    rf"[(\[] ?(?:(?:reasoning|thinking|effort)[ _:=]*)*({'|'.join(EFFORTS)})(?: (?:reasoning|thinking|effort))* ?[)\]]"
)
# Only after a version, and never "max": mistral-medium and gpt-5.1-codex-max are models.
_TRAILING_EFFORT = re.compile(r"(?<=\d)(\D*?)[- _](minimal|low|medium|high|xhigh)(?:[- _](?:reasoning|effort))*$")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(rf"(?<=[-@])(?:20\d\d[-.]?[01]\d[-.]?[0-3]\d|(?:[01]\d|{_MONTH})-20\d\d)(?![^-:@\[])")
_STAMP = re.compile(r"-(0\d\d|[01]\d[0-3]\d|2[3-9][01]\d)$")  # a revision, a month and day, or a year and month
_TAG = re.compile(r"(?:\d+x)?\d+(?:\.\d+)?b\b|(?:latest|free|cloud)\b")  # what follows the colon in qwen3:32b
_INNER_COLON = re.compile(r"[^:]*(?:/|\([^):]*:|-v\d:\d+(?![^@]))")  # after a provider, in brackets, or in -v1:0
_TOKEN = re.compile(r"(?<![^\W\d_])\d+b(?![^\W\d_])|[^\W\d_]+|\d+")  # a size, a word or a number


class ModelKey(NamedTuple):
    """A model's words, and apart from them its version, since claude-4.5-opus is claude-opus-4-5."""

    words: tuple[str, ...]
    version: tuple[str, ...]  # the numbers, with the single letters among them, as in 4o and k2


class NameKey(NamedTuple):
    harness: str | None
    model: ModelKey
    effort: str | None


def name_key(name: str) -> NameKey:
    """Return the key of an arm's name, or of a model's.

    >>> name_key("Claude Code:Claude 4.5 Opus (high)") == name_key("claude-code:claude-opus-4-5-20251101@high")
    True
    >>> name_key("ollama/qwen3:32b")
    NameKey(harness=None, model=ModelKey(words=('qwen', '32b'), version=('3',)), effort=None)
    """
    return _parse(name)[0]


def release_of(name: str) -> str:
    """Return the digits of the date or revision that the key leaves out, if the name has one.

    >>> release_of("gpt-4o-2024-08-06"), release_of("kimi-k2-0905"), release_of("gpt-5.4")
    ('20240806', '0905', '')
    """
    return _parse(name)[1]


@lru_cache(maxsize=2**15)
def _parse(name: str) -> tuple[NameKey, str]:
    harness, model = _split_harness(unicodedata.normalize("NFKC", name).casefold().strip())
    model, effort = _split_any_effort(model)
    model, release = _split_release(re.sub(r"[\s_(),\u2010-\u2015-]+", "-", model).strip("-"))
    return NameKey(harness and _harness_key(harness), _model_key(model), effort), release


def _split_harness(name: str) -> tuple[str | None, str]:
    """Split at the first colon, unless that colon belongs to a model's name."""
    harness, model = split_arm(name)
    if not (harness and model) or _INNER_COLON.match(name) or _TAG.match(model):
        return None, name
    return (None if harness in _VENDORS else harness), model.strip()


def _split_any_effort(model: str) -> tuple[str, str | None]:
    if found := _BRACKETED_EFFORT.search(model):
        return f"{model[: found.start()]} {model[found.end() :]}", found[1]
    if found := _TRAILING_EFFORT.search(model):
        return model[: found.end(1)], found[2]
    return split_effort(model)


def _split_release(model: str) -> tuple[str, str]:
    model = model.rpartition("/")[2] or model
    if found := _DATE.search(model):
        return model[: found.start() - 1] + model[found.end() :], re.sub(r"\W", "", found[0])
    if not (found := _STAMP.search(model)):
        return model, ""
    # Without a version before it, the number is all that tells model-001 from model-002.
    stem = model[: found.start()]
    return (stem, found[1]) if re.search(r"\d", stem) else (f"{stem}.{found[1]}", "")


def _harness_key(harness: str) -> str:
    return re.sub(r"[\W_]+cli\s*$|[\W_]", "", harness) or harness


def _model_key(model: str) -> ModelKey:
    tokens = _TOKEN.findall(bare_name(model).replace("+", "-plus"))
    if len(tokens) > 1 and tokens[0] in _VENDORS:
        del tokens[0]
    words = [token for token in tokens if len(token) > 1 and not token.isdigit() and token != "claude"]
    version = [token for token in tokens if len(token) == 1 or token.isdigit()]
    if len(version) > 1 and version[-1] == "0" and version[-2].isdigit():
        del version[-1]  # gemini-3.0-pro is gemini-3-pro
    return ModelKey(tuple(words), tuple(version)) if words or version else ModelKey((model,), ())
