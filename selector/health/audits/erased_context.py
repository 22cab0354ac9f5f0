"""A context whose grades have decayed to almost nothing, because their arms' grades in other contexts came later."""

import math
from collections.abc import Iterable, Iterator

from selector.base.names import context_key, facets_of, parse_context_key
from selector.base.wording import command, counted, listed
from selector.config.decay import Decay
from selector.health.subject import Subject
from selector.model.findings import Finding

_MIN_GRADES = 10
# An arm's evidence in a context is erased if it keeps less than this share of its grades, and less than this in all.
_ERASED_SHARE, _ERASED_WEIGHT = 0.2, 5.0
_GONE_AFTER = 500  # live sessions without the context
# The share of a context's grades that must be erased. Live traffic always leaves a few arms behind in a context, while
# an import that is sorted by context erases arms for no better reason than the order of its rows.
_LIVE_SHARE, _IMPORTED_SHARE = 0.5, 0.1


def erased_contexts(subject: Subject) -> Iterator[Finding]:
    state = subject.state
    cells = (item for name in _checked_arms(subject) for item in state.arms[name].facets.items())
    facets = sorted({facet for facet, cell in cells if cell.grades >= _MIN_GRADES})
    found = {facet: arms for facet in facets if (arms := erased_arms(subject, facet))}
    erased = {facet: arms for facet, arms in found.items() if _is_much(subject, facet, arms)}
    if erased and len(live := subject.own_samples) >= _GONE_AFTER:
        current = {facet for sample in live for facet in facets_of(context_key(sample.outcome.context))}
        erased = {facet: arms for facet, arms in erased.items() if facet in current}
    if not erased:
        return
    phrases = (_describe(subject, facet, erased[facet]) for facet in sorted(erased, key=lambda f: -len(erased[f])))
    message = (
        f"Decay ({state.settings.decay}) has erased most of some arms' evidence in some contexts, so the bandit knows"
        f" little of which arm suits them: {listed(phrases, '; ')}. The likely cause is a rare context, or an import"
        " that was sorted by context. A slower decay brings the evidence back."
    )
    fix = restoring_command(state.settings.decay, min(min(arms.values()) for arms in erased.values()))
    yield Finding("erased-context", "note", None, message, fix, figures={"contexts": len(erased)})


def erased_arms(subject: Subject, facet: str) -> dict[str, float]:
    """Return the arms whose evidence for this key=value pair is erased, each with the share that it keeps."""
    state, shares = subject.state, {}
    for name in state.settings.arms:
        cell = state.arms[name].facets.get(facet)
        if not (cell and cell.grades >= _MIN_GRADES and _is_checked(subject, name)):
            continue
        if (kept := _kept(subject, name, facet)) < min(_ERASED_SHARE * cell.grades, _ERASED_WEIGHT):
            shares[name] = kept / cell.grades
    return shares


def restoring_command(decay: Decay, share: float) -> str:
    """Return the command that brings back evidence of which only this share is left."""
    return command("rebuild", *_slower(decay, share), "--apply")


def _is_checked(subject: Subject, name: str) -> bool:
    """Whether the arm keeps evidence overall, and a rebuild can help it. Other checks cover the rest."""
    arm, decay = subject.state.arms[name], subject.state.settings.decay
    if subject.file or decay.scope == "none" or decay.rate == 1:
        return False
    return not (arm.inherited or arm.by_hand) and subject.kept(name) >= _MIN_GRADES


def _checked_arms(subject: Subject) -> list[str]:
    return [name for name in subject.state.settings.arms if _is_checked(subject, name)]


def _is_much(subject: Subject, facet: str, erased: Iterable[str]) -> bool:
    share = _IMPORTED_SHARE if subject.state.batches else _LIVE_SHARE
    return _grades(subject, erased, facet) > share * _grades(subject, _checked_arms(subject), facet)


def _grades(subject: Subject, names: Iterable[str], facet: str) -> int:
    return sum(cell.grades for name in names if (cell := subject.state.arms[name].facets.get(facet)))


def _kept(subject: Subject, name: str, facet: str) -> float:
    return subject.state.idle_fade(subject.now) * subject.state.arms[name].facet_sums(facet)[0]


def _describe(subject: Subject, facet: str, erased: dict[str, float]) -> str:
    pair, kept = "=".join(*parse_context_key(facet).items()), sum(_kept(subject, name, facet) for name in erased)
    return (
        f"{pair} keeps {kept:,.1f} of the {_grades(subject, erased, facet):,} grades of {counted(len(erased), 'arm')}"
    )


def _slower(decay: Decay, share: float) -> tuple[str, ...]:
    """Return the options for a rule that is slower by a power of ten, under which that share would be over a third."""
    factor = 10 ** max(math.ceil(math.log10(-math.log(max(share, 1e-300)))), 1)
    if decay.rate is None:
        return "--half-life", f"{math.ceil(factor * math.log(2) / decay.per_second / 86_400)}d"
    return "--decay", decay.scope, "--rate", f"{1 - (1 - decay.rate) / factor:.12g}"
