"""Matches the arm names and context values in an imported file to the bandit's, and handles the --names file."""

import json
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache

from selector.base import validation
from selector.base.errors import Refused
from selector.base.model_names import split_effort
from selector.base.names import split_arm

Facet = tuple[str, str]  # a key of the context, and its value


def match_arms(
    names: Collection[str], known: Mapping[str, str], given: Mapping[str, str], add: bool
) -> dict[str, str | None]:
    """Map each name to its arm, or to None if its rows are skipped. `known` maps every arm and alias to its arm."""
    by_spelling: dict[str, set[str]] = {}
    for name, arm in known.items():
        by_spelling.setdefault(folded(name), set()).add(arm)
    added: dict[str, str] = {}
    matched: dict[str, str | None] = {}
    for name in names:
        wanted = given.get(name, name)
        forms = (wanted,) if name in given else (wanted, *_without_prefixes(wanted))
        alike = next((by_spelling[form] for form in map(folded, forms) if form in by_spelling), set())
        matched[name] = known.get(wanted) or (next(iter(alike)) if len(alike) == 1 else None)
        if matched[name] is None and add:
            with suppress(Refused):
                matched[name] = added.setdefault(folded(wanted), validation.check_arm(wanted))
        elif matched[name] is None and given.get(name):
            raise Refused(
                f"--names leads to {validation.quoted(wanted)}, which is no arm{validation.suggest(wanted, known)}"
                " A new one needs --add-arms."
            )
    return matched


def arms_with_model(name: str, known: Mapping[str, str]) -> list[str]:
    """Return the arms that run the model of this name. `known` maps every arm and alias to its arm.

    >>> arms_with_model("openai/GPT-5.4", {arm: arm for arm in ("codex:gpt-5.4@high", "codex:gpt-5")})
    ['codex:gpt-5.4@high']
    """
    model, effort = _bare_model(name)
    found = {each: _bare_model(split_arm(each)[1] or "") for each in known}
    alike = [each for each in found if model and found[each][0] == model and effort in (None, found[each][1])]
    exact = [each for each in alike if found[each][1] == effort]
    is_one_harness = len({split_arm(known[each])[0] for each in alike}) == 1
    return sorted({known[each] for each in (exact if exact and is_one_harness else alike)})


@lru_cache(maxsize=2 * validation.MAX_ARMS)
def _bare_model(name: str) -> tuple[str, str | None]:
    return split_effort(folded(name).rpartition("/")[2].removeprefix("claude-"))


def folded(text: str) -> str:
    """Normalise case and character width, for comparing names."""
    return unicodedata.normalize("NFKC", text).casefold()


def usual_spellings(used: Mapping[Facet, int], known: Collection[Facet]) -> dict[Facet, str]:
    """Choose one spelling for context values that differ only in case: the bandit's, else the file's most common."""
    best: dict[Facet, str] = {}
    for key, value in [*sorted(known), *sorted(used, key=lambda facet: (-used[facet], facet[1].swapcase()))]:
        best.setdefault((key, folded(value)), value)
    return {(key, value): best[key, folded(value)] for key, value in used if (key, value) not in known}


def _without_prefixes(name: str) -> list[str]:
    """Return the name with its provider prefixes removed one by one, since logs often include them.

    >>> _without_prefixes("gptme:openrouter/anthropic/claude-opus-4-7")
    ['gptme:anthropic/claude-opus-4-7', 'gptme:claude-opus-4-7', 'gptme:opus-4-7']
    """
    harness, model = split_arm(name)
    if not (harness and model):
        return []
    parts = model.split("/")
    models = ["/".join(parts[n:]) for n in range(1, len(parts))] + [parts[-1].removeprefix("claude-")]
    return [f"{harness}:{each}" for each in models]


def read_names(source: str, written: Mapping[str, object]) -> dict[str, str]:
    for name, arm in written.items():
        if not isinstance(arm, str):
            raise Refused(
                f'{source}: {validation.quoted(name)} should be a line like "gptme:x/gpt-5.4" = "gptme:gpt-5.4"'
            )
    return {validation.clean_word(name): validation.clean_word(str(arm)) for name, arm in written.items()}


def render_names(matched: Mapping[str, str | None], rows: Mapping[str, int]) -> str:
    def toml(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    return "\n".join(f"{toml(name)} = {toml(matched[name] or '')}  # {rows[name]:,} graded" for name in sorted(matched))
