"""Finds the names that nearly match a limit, a guardrail or another setting, which then does not act on them.

Settings match exactly. A looser match would guess, and would change what an existing bandit picks.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from selector.base.likeness import Likeness, likeness
from selector.base.names import Context, context_key, parse_context_key
from selector.base.validation import quoted
from selector.base.wording import listed
from selector.config.pools import TOKENS
from selector.config.settings import Settings
from selector.model.measures import COST
from selector.model.state import State

_ESTABLISHED = 10  # graded sessions, after which a name that is in use beside the setting's own is no typo
_MOST_WARNINGS = 8


class LimitRule(NamedTuple):
    arm: str
    side: Literal["only", "never"]
    key: str
    values: list[str]


class NearMiss(NamedTuple):
    """`sent` is nearly what a setting has `named`: a context key or value of `rule`, or with no rule, a metric."""

    kind: Literal["key", "value", "metric"]
    sent: str
    named: str
    rule: LimitRule | None = None


def limit_rules(settings: Settings) -> Iterator[LimitRule]:
    """Yield each key of each active arm's limit."""
    active = set(settings.arms)
    for arm, limit in settings.limits.items():
        if arm in active:
            yield from (LimitRule(arm, "only", key, values) for key, values in limit.only.items())
            yield from (LimitRule(arm, "never", key, values) for key, values in limit.never.items())


def metric_uses(settings: Settings) -> dict[str, str]:
    """Return the metrics that a setting acts on, each with a phrase for that setting."""
    is_metered = any(pool.tokens is not None for pool in settings.pools.values())
    uses = {TOKENS: "a pool's allowance"} if is_metered else {}
    for name, rule in settings.metrics.items():
        if rule.min is not None or rule.max is not None:
            uses[name] = "the guardrail"
        elif rule.weight:
            uses.setdefault(name, "the weight")
    return uses


def graded_with(state: State, key: str, value: str) -> int:
    facet = context_key({key: value})
    return sum(arm.facets[facet].grades for arm in state.arms.values() if facet in arm.facets)


def reports_of(state: State, metric: str) -> int:
    return sum(arm.measures[metric].count for arm in state.arms.values() if metric in arm.measures)


def recorded_contexts(state: State) -> dict[str, Counter[str]]:
    """Count the grades on record, by context key and value."""
    counts: dict[str, Counter[str]] = {}
    for arm in state.arms.values():
        for facet, cell in arm.facets.items():
            for key, value in parse_context_key(facet).items():
                counts.setdefault(key, Counter())[value] += cell.grades
    return counts


def call_warnings(state: State, context: Context, metrics: Collection[str] = ()) -> list[str]:
    """Warn of the near misses in one call."""
    settings = state.settings
    if not ((context and settings.limits) or (metrics and (settings.metrics or settings.pools))):
        return []
    return describe_misses(settings, misses_in(state, [context], [metrics]))


def misses_in(state: State, contexts: Iterable[Context], metrics: Iterable[Collection[str]]) -> Iterator[NearMiss]:
    """Yield the near misses in these sessions' contexts, and in their metrics."""
    if rules := list(limit_rules(state.settings)):
        for pairs in dict.fromkeys(tuple(context.items()) for context in contexts):
            yield from _context_misses(state, rules, {key: value for key, value in pairs if value})
    if uses := metric_uses(state.settings):
        for names in dict.fromkeys(map(tuple, metrics)):
            for sent in (name for name in names if name not in state.settings.metrics and name not in uses):
                for named in uses:
                    if named not in names and _is_miss(sent, named, partial(reports_of, state), by_stem=True):
                        yield NearMiss("metric", sent, named)


def recorded_misses(state: State) -> Iterator[NearMiss]:
    """Yield the near misses on record of the names that no graded session has ever had."""
    rules = [r for r in limit_rules(state.settings) if not all(graded_with(state, r.key, each) for each in r.values)]
    recorded = recorded_contexts(state) if rules else {}
    for rule in rules:
        if (counts := recorded.get(rule.key)) is None:
            yield from (NearMiss("key", key, rule.key, rule) for key in recorded if likeness(key, rule.key, True))
            continue
        for named in (value for value in rule.values if value not in counts):
            others = (sent for sent in counts if sent not in rule.values)
            yield from (NearMiss("value", sent, named, rule) for sent in others if likeness(sent, named))
    uses = metric_uses(state.settings)
    for named in (name for name in uses if not reports_of(state, name)):
        reported = {name for arm in state.arms.values() for name in arm.measures}
        for sent in sorted(reported - {COST, *state.settings.metrics, *uses}):
            if likeness(sent, named, True):
                yield NearMiss("metric", sent, named)


def describe_misses(settings: Settings, misses: Iterable[NearMiss]) -> list[str]:
    """Return a sentence for each near miss. Arms with the same limit share one."""
    arms: dict[tuple[str, str, str, str, str], dict[str, None]] = {}
    for kind, sent, named, rule in misses:
        group = (kind, sent, named, rule.side, rule.key) if rule else (kind, sent, named, "", "")
        if group in arms or len(arms) < _MOST_WARNINGS:
            arms.setdefault(group, {})[rule.arm if rule else ""] = None
    return [_sentence(settings, *group, listed(names, most=3)) for group, names in arms.items()]


def _sentence(settings: Settings, kind: str, sent: str, named: str, side: str, key: str, arms: str) -> str:
    if kind == "metric":
        effect = f"{metric_uses(settings)[named]} ignores it"
        return f"the metric {quoted(sent)} is not {quoted(named)}, so {effect}; spell them alike"
    effect = f"the limit does not bar {arms}" if side == "never" else f"the limit keeps {arms} out"
    if kind == "key":
        return f"the context key {quoted(sent)} is not {quoted(named)}, so {effect}; spell them alike"
    return f"the context's {key} {quoted(sent)} is not {quoted(named)}, so {effect}; spell them alike, or list both"


def _context_misses(state: State, rules: list[LimitRule], context: Context) -> Iterator[NearMiss]:
    for rule in rules:
        if (value := context.get(rule.key)) is None:
            for key in context:
                if _is_miss(key, rule.key, partial(_graded_with_key, state), by_stem=True):
                    yield NearMiss("key", key, rule.key, rule)
        elif value not in rule.values:
            for named in rule.values:
                if _is_miss(value, named, partial(graded_with, state, rule.key), by_stem=False):
                    yield NearMiss("value", value, named, rule)


def _is_miss(sent: str, named: str, sessions_with: Callable[[str], int], by_stem: bool) -> bool:
    """The less alike two names are, the less it takes to show that both are meant."""
    level = likeness(sent, named, by_stem)
    if level in (Likeness.NONE, Likeness.RESPELLED):
        return bool(level)
    return not sessions_with(named) or (level is Likeness.TYPO and sessions_with(sent) < _ESTABLISHED)


def _graded_with_key(state: State, key: str) -> int:
    """Count only as far as matters, since a key such as a task id has as many values as there are sessions."""
    prefix, count = context_key({key: ""}), 0
    for arm in state.arms.values():
        for facet, cell in arm.facets.items():
            if facet.startswith(prefix) and (count := count + cell.grades) >= _ESTABLISHED:
                return count
    return count
