"""Validates the names, numbers and contexts that callers send. Each error message says how to fix the input."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping

from selector.base.errors import Refused

MAX_NAME = 256
MAX_NOTE = 1000
MAX_ARMS = 5000
MAX_CONTEXT_KEYS = 16
MAX_COST = 1e6
MAX_METRICS = 16
MAX_METRIC = 1e15

_BANDIT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def quoted(value: object) -> str:
    """Format a user's value for a message, escaped and truncated."""
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a message suffix that suggests the closest known word, or lists a few if none is close."""
    from difflib import get_close_matches

    word = word[:MAX_NAME]  # matching is slow on long text
    by_fold = {name.casefold(): name for name in known}
    if near := get_close_matches(word.casefold(), by_fold, n=1, cutoff=0.6):
        return f"; did you mean {by_fold[near[0]]!r}?"
    some = get_close_matches(word.casefold(), by_fold, n=8, cutoff=0)
    return f"; the nearest known are {', '.join(repr(by_fold[name]) for name in some)}." if some else "."


def check_text(what: str, text: str, limit: int = MAX_NAME) -> str:
    """Refuse text that is empty, over the limit, or could garble a terminal or a log."""
    if not text.strip():
        raise Refused(f"{what} is empty; if it comes from a shell variable, check that the variable is set")
    if len(text) > limit:
        raise Refused(f"{what} has {len(text):,} characters, and the limit is {limit:,}; shorten it")
    if not text.isprintable() and any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in text):
        raise Refused(f"{what} {quoted(text)} contains a control character or invalid UTF-8; remove it")
    return text


def check_arm(name: str) -> str:
    check_text("the arm's name", name)
    if name != name.strip():
        raise Refused(f"the arm's name {quoted(name)} starts or ends with a space; remove it")
    if name.startswith(":") or name.endswith(":"):
        raise Refused(f"the arm {quoted(name)} lacks a harness or a model; write harness:model, or a plain name")
    return name


def check_worth(what: str, worth: float) -> float:
    if not 0.001 <= worth <= 1e9:
        raise Refused(f"{what} {worth:g} is out of range; give the dollars that a solved task is worth, such as 20")
    return worth


def check_bandit(name: str) -> str:
    if not _BANDIT_NAME.fullmatch(name):
        raise Refused(f"{quoted(name)} cannot name a bandit; use up to 64 letters, digits, '-' and '_'")
    return name


def check_grade(grade: float) -> float:
    if 0 <= grade <= 1:
        return grade
    if math.isfinite(grade) and 10 < grade <= 100:
        raise Refused(f"the grade {grade:g} is outside [0, 1]; if it is a percentage, send {grade / 100:g}")
    raise Refused(f"the grade {grade!r} is outside [0, 1]; send a number from 0 to 1, or void the session")


def check_cost(cost: float | None) -> None:
    if cost is not None and not 0 <= cost <= MAX_COST:
        raise Refused(f"the cost {cost!r} is outside 0 to {MAX_COST:,.0f} dollars; leave it out if it is unknown")


def check_metric(name: str, value: float) -> None:
    if check_text("a metric's name", name) != name.strip() or name == "cost":
        raise Refused(
            f"{quoted(name)} cannot name a metric; cost has --cost and cost_weight, and no name ends in a space"
        )
    if not abs(value) <= MAX_METRIC:
        raise Refused(f"{value!r} is not a valid value for the metric {name}; give a number within ±{MAX_METRIC:.0e}")


def check_metrics(metrics: Mapping[str, float]) -> None:
    if len(metrics) > MAX_METRICS:
        raise Refused(f"the session has {len(metrics)} metrics, and the limit is {MAX_METRICS}; send fewer")
    for name, value in metrics.items():
        check_metric(name, value)


def check_rate(rate: float) -> float:
    if not 0 < rate <= 1:
        raise Refused(f"the rate {rate!r} is outside (0, 1]; it is the share of evidence kept, such as 0.99")
    return rate


def check_probability(probability: float) -> float:
    if not 1e-100 < probability <= 1 + 1e-9:
        raise Refused(
            f"the probability {probability!r} is outside (0, 1]; give the probability with which that arm was picked"
        )
    return probability


def clean_word(text: str) -> str:
    """Normalise a context key or value, so that invisible differences do not split its evidence."""
    return unicodedata.normalize("NFC", text.strip())


def check_context_size(context: Mapping[str, object]) -> None:
    if len(context) > MAX_CONTEXT_KEYS:
        raise Refused(f"the context has {len(context)} keys, and the limit is {MAX_CONTEXT_KEYS}; send fewer")


def _context_text(value: str | int | float | bool | None) -> str:
    """Convert a context value to the text it would have after JSON or a table: 3.0 is "3", and NaN is missing."""
    if isinstance(value, str):
        return clean_word(value)
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return ""
    return str(value).lower().removesuffix(".0")


def clean_context(context: Mapping[str, str | int | float | bool | None]) -> dict[str, str]:
    """Validate a context and return it as text, sorted by key. An empty value is kept, to mark its key as absent."""
    if not context:
        return {}
    check_context_size(context)
    cleaned: dict[str, str] = {}
    for key, value in context.items():
        key = check_text("a context key", clean_word(key))
        text = _context_text(value)
        if cleaned.setdefault(key, text and check_text(f"the context's {key}", text)) != text:
            raise Refused(f"the context gives {key!r} two values; keep one")
    return dict(sorted(cleaned.items())) if len(cleaned) > 1 else cleaned
