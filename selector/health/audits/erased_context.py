"""A context whose grades have decayed to almost nothing, because their arms' grades in other contexts came later."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from selector.base.names import context_key, facets_of, parse_context_key
from selector.base.wording import command, listed
from selector.config.decay import Decay
from selector.health.subject import Subject
from selector.model.findings import Finding

_MIN_GRADES = 10
# An arm's evidence in a context is erased if it keeps less than this share of its grades, and less than this in all.
_ERASED_SHARE, _ERASED_WEIGHT = 0.2, 5.0
_GONE_AFTER = 500  # live sessions without the context


@dataclass
class _Retention:
    grades: int = 0
    kept: float = 0.0
    erased: int = 0  # the grades of the arms whose evidence is erased
    least_share: float = 1.0  # that any of those arms keeps


def erased_contexts(subject: Subject) -> Iterator[Finding]:
    decay = subject.state.settings.decay
    if subject.file or decay.scope == "none" or decay.rate == 1:
        return
    erased = {facet: tally for facet, tally in _tallies(subject).items() if 2 * tally.erased > tally.grades}
    if erased and len(live := subject.own_samples) >= _GONE_AFTER:
        current = {facet for sample in live for facet in facets_of(context_key(sample.outcome.context))}
        erased = {facet: tally for facet, tally in erased.items() if facet in current}
    if not erased:
        return
    phrases = (
        f"{'='.join(*parse_context_key(facet).items())} keeps {tally.kept:,.1f} of {tally.grades:,} grades"
        for facet, tally in sorted(erased.items(), key=lambda item: (-item[1].grades, item[0]))
    )
    message = (
        f"Decay ({decay}) has erased most of the evidence for some contexts, so the bandit knows little of which arm"
        f" suits them: {listed(phrases, '; ')}. The likely cause is a rare context, or an import that was sorted by"
        " context. A slower decay brings the evidence back."
    )
    fix = command("rebuild", *_slower(decay, min(tally.least_share for tally in erased.values())), "--apply")
    yield Finding("erased-context", "note", None, message, fix, figures={"contexts": len(erased)})


def _tallies(subject: Subject) -> dict[str, _Retention]:
    """Tally the arms that keep evidence overall and that a rebuild can help. Other checks cover the rest."""
    state, tallies = subject.state, defaultdict[str, _Retention](_Retention)
    fade = state.idle_fade(subject.now)
    for name in state.settings.arms:
        arm = state.arms[name]
        if arm.inherited or arm.by_hand or subject.kept(name) < _MIN_GRADES:
            continue
        for facet, cell in arm.facets.items():
            tally, kept = tallies[facet], fade * arm.facet_sums(facet)[0]
            tally.grades, tally.kept = tally.grades + cell.grades, tally.kept + kept
            if cell.grades >= _MIN_GRADES and kept < min(_ERASED_SHARE * cell.grades, _ERASED_WEIGHT):
                tally.erased += cell.grades
                tally.least_share = min(tally.least_share, kept / cell.grades)
    return tallies


def _slower(decay: Decay, share: float) -> tuple[str, ...]:
    """Return the options for a rule that is slower by a power of ten, under which that share would be over a third."""
    factor = 10 ** max(math.ceil(math.log10(-math.log(max(share, 1e-300)))), 1)
    if decay.rate is None:
        return "--half-life", f"{math.ceil(factor * math.log(2) / decay.per_second / 86_400)}d"
    return "--decay", decay.scope, "--rate", f"{1 - (1 - decay.rate) / factor:.12g}"
