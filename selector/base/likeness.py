"""Tells whether a name that was sent was probably meant as one that a setting names."""

import re
import unicodedata
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import lru_cache
from os.path import commonprefix

_SHORTEST_WITH_A_TYPO = 4  # letters
_SHORTEST_STEM = 3
_SEPARATORS = re.compile(r"""[\s_.'"-]+""")
_INVISIBLE = ("Mn", "Cf")  # the categories of accents and of zero-width characters


class Likeness(IntEnum):
    NONE = 0
    FAINT = 1  # as often another word as a mistake
    TYPO = 2
    RESPELLED = 3  # only case, width, accents or separators differ


@lru_cache(maxsize=8192)
def likeness(sent: str, named: str, by_stem: bool = False) -> Likeness:
    """Compare two names that are not equal. With `by_stem`, one that begins or ends the other is faintly like it.

    >>> [likeness(sent, "payments").name for sent in ("Pay_ments", "paymnets", "acme/payments.git", "payments-api")]
    ['RESPELLED', 'TYPO', 'TYPO', 'NONE']
    >>> likeness("team-a", "team-b").name, likeness("core", "code").name, likeness("repository", "repo", True).name
    ('NONE', 'FAINT', 'FAINT')
    """
    sent, named = _folded(sent), _folded(named)
    one, other = sorted((_SEPARATORS.sub("", sent), _SEPARATORS.sub("", named)), key=len)
    if one == other and re.findall(r"\d+", sent) == re.findall(r"\d+", named):
        return Likeness.RESPELLED
    if _is_part(sent, named) or _is_part(named, sent) or ("*" in named and fnmatchcase(sent, named)):
        return Likeness.TYPO
    if len(other) >= _SHORTEST_WITH_A_TYPO and _is_one_edit(one, other) and _labels(sent) == _labels(named):
        is_other_word = len(one) == len(other) == _SHORTEST_WITH_A_TYPO and sorted(one) != sorted(other)
        return Likeness.FAINT if is_other_word else Likeness.TYPO
    has_stem = by_stem and len(one) >= _SHORTEST_STEM and (other.startswith(one) or other.endswith(one))
    return Likeness.FAINT if has_stem else Likeness.NONE


def _folded(name: str) -> str:
    letters = (each for each in unicodedata.normalize("NFKD", name) if unicodedata.category(each) not in _INVISIBLE)
    return "".join(letters).casefold().removesuffix(".0")  # a context's 3.0 is recorded as 3


def _is_part(part: str, whole: str) -> bool:
    """Whether `part` is the end of a path, or an item of a list that was written as one string."""
    path = "/" + whole.rstrip("/").removesuffix(".git")
    return path.endswith((f"/{part}", f":{part}")) or part in map(str.strip, re.split("[,|]", whole))


def _is_one_edit(shorter: str, longer: str) -> bool:
    """Whether they differ by one letter that was added or replaced, or by two that were swapped."""
    start = len(commonprefix((shorter, longer)))  # noqa: RUF071
    one, other = shorter[start:], longer[start:]
    return other[1:] in (one, one[1:]) or one == other[1::-1] + other[2:]


def _labels(name: str) -> list[str]:
    """Return the numbers and lone letters, which tell siblings apart: p95 from p99, and team-a from team-b."""
    return re.findall(r"\d+|(?<![^\W_])[^\W\d_](?![^\W_])", name)
