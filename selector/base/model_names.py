"""Parses model names: splits off the reasoning effort, and tells whether two spellings mean the same model."""

import re

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

# What a provider adds to a model's name: a path or a region in front, and a date, a tag or a context size behind.
_PROVIDER_PREFIX = re.compile(r"^.*/|^(?:[a-z]+\.)?anthropic\.")
_PROVIDER_SUFFIX = re.compile(
    r"(?:@.*|\[\w+\]|:(?:free|nitro|floor|exacto|latest)|-v\d:\d|-20\d\d-?\d\d-?\d\d|-(?:0\d\d)"
    r"|-(?:latest|customtools)|-preview(?:-\d\d-\d+)?)+$"
)
_ANY_MODEL = ("auto", "default", "best", "opusplan")


def split_effort(model: str) -> tuple[str, str | None]:
    """Split a name into model and effort. Only a known word counts as an effort, since providers use `@` too.

    >>> split_effort("gpt-5.4@high"), split_effort("claude-sonnet-4@20250514")
    (('gpt-5.4', 'high'), ('claude-sonnet-4@20250514', None))
    """
    name, _, effort = model.rpartition("@")
    return (name, effort) if name and effort in EFFORTS else (model, None)


def provider_of(model: str) -> str | None:
    """
    >>> provider_of("openrouter/z-ai/glm-5"), provider_of("gpt-5.4")
    ('openrouter', None)
    """
    return model.partition("/")[0] if "/" in model else None


def bare_name(model: str) -> str:
    """Return the name in lower case, without the prefixes and suffixes that providers add.

    >>> bare_name("us.anthropic.claude-opus-4-7-20260416-v1:0"), bare_name("openrouter/z-ai/GLM-5@z-ai")
    ('claude-opus-4-7', 'glm-5')
    """
    return _PROVIDER_SUFFIX.sub("", _PROVIDER_PREFIX.sub("", model[:300].casefold()))


def same_model(one: str, other: str) -> bool:
    """
    >>> same_model("sonnet-4.5", "anthropic/claude-sonnet-4-5-20250929"), same_model("gpt-5.4", "gpt-5.4-mini")
    (True, False)
    """
    return _name_parts(one) == _name_parts(other)


def answers_to(asked: str, served: str) -> bool:
    """Whether the model `served` satisfies a request for `asked`, which may name only a model family.

    >>> answers_to("opus", "claude-opus-4-7"), answers_to("opus", "claude-sonnet-4-6")
    (True, False)
    """
    words = _name_parts(asked)
    if not words or words[0] in _ANY_MODEL:
        return True
    is_family = not any(word.isdigit() for word in words)
    return set(words) <= set(_name_parts(served)) if is_family else same_model(asked, served)


def _name_parts(model: str) -> list[str]:
    words = [word for word in re.findall(r"[^\W\d_]+|\d+", bare_name(model)) if word != "claude"]
    return words[:-1] if words[-1:] == ["0"] else words  # claude-sonnet-4-0 is claude-sonnet-4
