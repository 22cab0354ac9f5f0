"""Finds the published scores that were probably meant for an arm but do not match it, and warns of them."""

from collections.abc import Collection, Iterator, Mapping

from selector.base.name_keys import ModelKey, name_key
from selector.base.validation import quoted
from selector.base.wording import listed
from selector.config.settings import Settings
from selector.model.published import Match, matched_scores

# A name with one of these words more is another model, and not another spelling.
_TIERS = frozenset(("mini", "nano", "lite", "flash", "pro", "max", "plus", "air", "codex", "coder", "turbo", "next"))
_SHORTEST_WITH_A_TYPO = 3  # letters
_REMEMBERED = 16

_Clue = tuple[str, str, str]  # a kind of likeness, a version's digits, and the rest of the name

# Every `status` asks, and settings never change in place. Holding them keeps their id from being used again.
_warnings_by_id: dict[int, tuple[Settings, list[str]]] = {}


def published_warnings(settings: Settings) -> list[str]:
    """Return one warning for each table that has near misses, or that matches no active arm."""
    if not settings.published:
        return []
    if (known := _warnings_by_id.get(id(settings))) is None:
        if len(_warnings_by_id) >= _REMEMBERED:
            _warnings_by_id.clear()
        known = _warnings_by_id[id(settings)] = (settings, list(_warnings(settings)))
    return list(known[1])


def near_misses(names: Collection[str], arms: Collection[str], matches: Mapping[str, Match]) -> dict[str, str]:
    """Return, for each arm with no match, a name that no arm uses and that is nearly the arm's.

    It differs by a typo, by one word, by the dots of its version, or by having a version where the arm has none.
    """
    sought: dict[_Clue, list[str]] = {}
    for arm in arms:
        for clue in () if arm in matches else _clues(name_key(arm).model, of_arm=True):
            sought.setdefault(clue, []).append(arm)
    if not sought:
        return {}
    used = {name_key(arm).model for arm in matches} | {name_key(match.names[0]).model for match in matches.values()}
    versions = {digits for _, digits, _ in sought}
    found: dict[str, str] = {}
    for name in names:
        model = name_key(name).model
        if model not in used and ("" in versions or _digits(model) in versions):
            for clue in _clues(model, of_arm=False):
                for arm in sought.pop(clue, ()):
                    found.setdefault(arm, name)
    return {arm: found[arm] for arm in arms if arm in found}


def _warnings(settings: Settings) -> Iterator[str]:
    for benchmark, matches in matched_scores(settings, settings.arms).items():
        table, subject = settings.published[benchmark], f"the table {quoted(benchmark)} under [published]"
        misses = near_misses(table, settings.arms, matches)
        hints = listed((f"by {name!r}, did you mean {arm!r}?" for arm, name in misses.items()), " ", most=3)
        if table and not matches:
            hints = hints or f"name an arm, such as {settings.arms[0]!r}, or its model"
            yield f"{subject} matches no arm, so it does nothing; {hints}"
        elif misses:
            yield f"{subject} nearly names an arm that has no score in it; {hints}"


def _digits(model: ModelKey) -> str:
    return "".join(filter(str.isdigit, model.version))


def _clues(model: ModelKey, of_arm: bool) -> Iterator[_Clue]:
    """Yield keys such that an arm and an entry share one if they are nearly alike. No pairs are then compared."""
    digits, words = _digits(model), [*model.words, *(part for part in model.version if not part.isdigit())]
    letters = "".join(words)
    yield "typo", digits, letters
    yield "order", digits, " ".join(sorted(words))
    if len(letters) >= _SHORTEST_WITH_A_TYPO:
        yield from (("typo", digits, letters[:n] + letters[n + 1 :]) for n, c in enumerate(letters) if c.isalpha())
    as_shorter, as_longer = ("arm is shorter", "entry is shorter") if of_arm else ("entry is shorter", "arm is shorter")
    yield as_shorter, digits, letters
    for n, word in enumerate(words):
        if word not in _TIERS and len(words) > 1:
            yield as_longer, digits, "".join(words[:n] + words[n + 1 :])
    if letters and not (of_arm and digits):
        yield "family", "", letters
