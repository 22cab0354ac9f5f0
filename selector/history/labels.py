"""Tells the words that stand where an arm, a grade or a failure belongs: placeholders, totals and outages."""

import re
from functools import lru_cache

from selector.base.names import split_arm
from selector.tables.headers import plain_word

_PLACEHOLDER = re.compile(
    r"(unknown|undefined|unspecified|unset|missing|multiple|various|mixed|several|no)(model|harness|agent|arm)s?"
    r"|unknown|unk|undefined|unspecified|unset|missing|blank|empty|synthetic|placeholder|na|nan|none|null|nil"
    r"|not(set|available|applicable|known|recorded|specified)|tb[acd]|todo|multiple|various|mixed|several|others?"
)
# <synthetic>, a spreadsheet's error, or only punctuation.
_FILLER = re.compile(r"<.*>|#[A-Z/0_]+[!?]|[-–—?.…_*/ ]*")
_NOT_GRADED = frozenset(("pending", "ungraded", "not graded", "running", "in progress"))

_SUMMARY = r"(?:grand |sub[- ]?)?totals?|(?:weighted |overall )?(?:averages?|avg\.?|mean)|overall"
_STATISTIC = (
    rf"{_SUMMARY}|sum|summary|median|count|std\.? ?(?:dev)?|stdev|combined|aggregate|\u03c3|∑"
    r"|all(?: (?:arm|model|agent|task|run|session|row|result)s| harnesses)?"
    r"|gesamt(?:ergebnis|summe)?|summe|mittelwert|durchschnitt|totale|totaal|moyenne|promedio|média|gemiddelde"
    r"|итого|всего|среднее|合计|总计|合計|総計|平均|합계|평균"
)
_DECORATION = " :*_()[]=-"
_SURE_TOTAL = re.compile(_SUMMARY)
# A spreadsheet's subtotals read "codex Total", and people write "Average (codex)" or "Total for March".
_TOTAL = re.compile(rf"{_STATISTIC}|(?:{_SUMMARY}|sum):? .*|.* \(?(?:{_SUMMARY})")
_EXTREME = re.compile(r"m(?:in|ax)(?:imum)?|best|worst")

_OUTAGE = re.compile(
    r"(api|http|provider)?(error)?(429)?"
    r"(ratelimit(s|ed|ing)?|429|toomanyrequests|throttled|(insufficient|outof)?quota|usagelimit|overloaded|529"
    r"|auth(entication|orization)?|unauthori[sz]ed|unauthenticated|401|outage|serviceunavailable|503"
    r"|crash(ed)?|agentinstallation|(did)?notrun|preresponseapifailure)"
    r"(error|exception|exceeded|exhausted|reached|hit|failed|failure|expired)?(429)?"
)
_OWN_FAILURES = re.compile(r"(agent)?timeout|timedout|invalidrequest|nonzeroexitunclassified|graded|unset")


def is_placeholder(text: str) -> bool:
    """
    >>> [is_placeholder(text) for text in ("<synthetic>", "(Blank)", "#REF!", "??", "opus")]
    [True, True, True, True, False]
    """
    return bool(_FILLER.fullmatch(text) or _PLACEHOLDER.fullmatch(plain_word(text)))


def says_no_grade(text: str) -> bool:
    return not text[0].isdigit() and (text.lower() in _NOT_GRADED or is_placeholder(text))


@lru_cache(maxsize=4096)
def names_no_arm(name: str) -> bool:
    """Whether the name, or its harness or its model, is a placeholder or is missing."""
    harness, model = split_arm(name)
    parts = [name] if harness is None or model is None else [harness, model, model.rpartition("/")[2]]
    return any(is_placeholder(part.strip()) for part in parts)


@lru_cache(maxsize=4096)
def is_total(text: str, after_total: bool = False) -> bool:
    """Whether text in place of an arm or a date labels a total. "Max" could be an arm, until a total has been seen."""
    words = text[:200].casefold().strip(_DECORATION)
    return bool(_TOTAL.fullmatch(words) or (after_total and _EXTREME.fullmatch(words)))


def is_sure_total(text: str) -> bool:
    """Whether text labels a total even in place of an id or a task, where "sum" and "count" are ordinary names."""
    return len(text) < 30 and bool(_SURE_TOTAL.fullmatch(text.casefold().strip(_DECORATION)))


@lru_cache(maxsize=1024)
def means_outage(text: str) -> bool:
    return bool(_OUTAGE.fullmatch(plain_word(text)))


def is_own_failure(text: str) -> bool:
    """Whether the reason for a failure is known to be the arm's own doing."""
    return bool(_OWN_FAILURES.fullmatch(plain_word(text)))
