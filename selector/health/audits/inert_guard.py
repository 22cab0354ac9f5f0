"""A limit, a guardrail, a budget or another setting that has never had anything to act on."""

from collections.abc import Iterator
from typing import NamedTuple

from selector.base.likeness import likeness
from selector.base.validation import quoted, suggest
from selector.base.wording import command, listed
from selector.config.pools import TOKENS
from selector.health.subject import Subject
from selector.health.window import Sample
from selector.model import guards
from selector.model.findings import Finding, Severity
from selector.model.idle_settings import unused_prices
from selector.model.prices import list_price

_ENOUGH = 30  # sessions, for what should come with every one
_ENOUGH_FOR_RARE = 100  # for what comes late or seldom: a signal, or one value of a context key
_LATEST = 100  # sessions in which a near miss is still news


class Inert(NamedTuple):
    severity: Severity
    arm: str | None
    sentence: str
    fix: str | None = None


def inert_guards(subject: Subject) -> Iterator[Finding]:
    """Yield one finding for each severity and arm, since those identify a finding from one audit to the next."""
    groups: dict[tuple[Severity, str | None], list[Inert]] = {}
    misses = list(guards.recorded_misses(subject.state))
    for each in (
        *_near_misses(subject, misses),
        *_limits(subject, misses),
        *_metrics(subject, misses),
        *_costs(subject),
        *_signals(subject),
        *_prices(subject),
    ):
        groups.setdefault((each.severity, each.arm), []).append(each)
    for (severity, arm), found in groups.items():
        message = listed(dict.fromkeys(each.sentence for each in found), " ")
        silence = ("silence", "inert-guard", *(("--arm", arm) if arm else ()), "--reason", "intended", "--until", "90d")
        fix = next((each.fix for each in found if each.fix), command(*silence))
        yield Finding("inert-guard", severity, arm, message, fix, figures={"settings": len(found)})


def _near_misses(subject: Subject, recorded: list[guards.NearMiss]) -> Iterator[Inert]:
    """A name that has only ever been missed is a fault. One that is missed now and then is a note."""
    latest = [sample.outcome for sample in subject.samples[-_LATEST:]]
    recent = guards.misses_in(subject.state, (each.context for each in latest), (each.metrics for each in latest))
    for miss in (*recorded, *(each for each in recent if each not in recorded)):
        (sentence,), rule = guards.describe_misses(subject.state.settings, [miss]), miss.rule
        severity: Severity = "fault" if miss in recorded else "note"
        fix = None
        if rule and miss.kind == "value":
            verb = "bar" if rule.side == "never" else "limit"
            fix = command("arms", verb, rule.arm, "--context", f"{rule.key}={miss.sent}")
        when = "graded" if miss in recorded else "some recent"
        yield Inert(severity, rule.arm if rule else None, f"In {when} sessions, {sentence}.", fix)


def _limits(subject: Subject, misses: list[guards.NearMiss]) -> Iterator[Inert]:
    state, explained = subject.state, [miss.rule for miss in misses]
    rules = [
        rule
        for rule in guards.limit_rules(state.settings)
        if rule not in explained and not any(guards.graded_with(state, rule.key, value) for value in rule.values)
    ]
    recorded = guards.recorded_contexts(state) if rules else {}
    for rule in rules:
        sessions, values = _count(_since_set(subject, f"{rule.arm} is ")), recorded.get(rule.key)
        effect = f"has never barred {rule.arm}" if rule.side == "never" else f"has always kept {rule.arm} out"
        if values is None and sessions >= _ENOUGH:
            what, hint = f"the context key {quoted(rule.key)}", suggest(rule.key, recorded)
        elif values and sessions >= _ENOUGH_FOR_RARE:
            what, hint = f"{rule.key}={listed(rule.values, '|')}", suggest(rule.values[0], values)
        else:
            continue
        yield Inert("note", rule.arm, f"No graded session has had {what}, so the limit {effect}{hint}")


def _metrics(subject: Subject, misses: list[guards.NearMiss]) -> Iterator[Inert]:
    state, settings = subject.state, subject.state.settings
    explained = {miss.named for miss in misses if miss.kind == "metric"}
    for name, rule in settings.metrics.items():
        is_bound = rule.min is not None or rule.max is not None
        if name in explained or not (is_bound or rule.weight):
            continue
        samples, advice = _since_set(subject, f"metrics.{name}."), f"Send it with --metric {name}=NUMBER."
        if not guards.reports_of(state, name):
            setting = "guardrail" if is_bound else "weight"
            sentence = f"No graded session has reported the metric {quoted(name)}, so its {setting} cannot act."
            yield from _if_enough(samples, is_bound, f"{sentence} {advice}")
        elif is_bound:
            for arm in (arm for arm in settings.arms if name not in state.arms[arm].measures):
                if _count([sample for sample in samples if sample.arm == arm]) >= _ENOUGH:
                    sentence = f"{arm} has never reported {quoted(name)}, as others do, so the guardrail cannot bar it."
                    yield Inert("note", arm, f"{sentence} {advice}")
    for name, pool in settings.pools.items():
        if pool.tokens and TOKENS not in explained:
            members = set(filter(pool.holds, state.arms))
            if not any(TOKENS in state.arms[arm].measures for arm in members):
                samples = [each for each in _since_set(subject, f"pools.{name}.tokens") if each.arm in members]
                sentence = f"No graded session of the pool {name} has reported tokens, so its allowance cannot run out."
                yield from _if_enough(samples, True, f"{sentence} Send them with --metric tokens=NUMBER.")


def _costs(subject: Subject) -> Iterator[Inert]:
    settings = subject.state.settings
    if any(arm.costed for arm in subject.state.arms.values()):
        return
    caps = {
        "budget.daily": settings.budget.daily,
        "budget.monthly": settings.budget.monthly,
        "ladder.max_cost": settings.ladder.max_cost,
    }
    for name in (name for name, dollars in (caps | {"cost_weight": settings.cost_weight}).items() if dollars):
        samples = [sample for sample in _since_set(subject, name) if not settings.is_prepaid(sample.arm)]
        sentence = f"No graded session has reported a cost, so {name} has no real costs to act on. Send --cost."
        yield from _if_enough(samples, name in caps, sentence)


def _signals(subject: Subject) -> Iterator[Inert]:
    """A veto that never comes is good news, unless it came under another name, which `finish` keeps."""
    weights = subject.state.settings.grade
    sent = {name for sample in subject.samples for name in sample.outcome.signals} if weights else set()
    for name in (name for name, weight in weights.items() if weight and name not in sent):
        if near := sorted(each for each in sent if each not in weights and likeness(each, name, True)):
            sentence = f"The signal {quoted(near[0])} is not {quoted(name)}, so [grade] ignores it; spell them alike."
            yield Inert("fault", None, sentence)
        elif weights[name] != "veto":
            own = [sample for sample in _since_set(subject, f"grade.{name} ") if not sample.outcome.imported]
            if (sessions := _count(own)) >= _ENOUGH_FOR_RARE:
                sentence = f"None of the last {sessions:,} graded sessions has the signal {quoted(name)}"
                yield Inert("note", None, f"{sentence}, so its weight has not counted. It may only be late.")


def _prices(subject: Subject) -> Iterator[Inert]:
    """A model that has a list price is a real one, which a harness may use beside its arm's."""
    for key in unused_prices(subject.state):
        if _count(_since_set(subject, f"prices.{key}.")) >= _ENOUGH and list_price(key) is None:
            yield Inert("note", None, f"{quoted(key)} under [prices] is no arm's model, nor one with a list price.")


def _if_enough(samples: list[Sample], is_protection: bool, sentence: str) -> Iterator[Inert]:
    """Imported sessions do not show what callers send today, so they cannot make it a fault."""
    if _count(samples) >= _ENOUGH:
        is_fault = is_protection and _count([each for each in samples if not each.outcome.imported]) >= _ENOUGH
        yield Inert("fault" if is_fault else "note", None, sentence)


def _since_set(subject: Subject, setting: str) -> list[Sample]:
    """Return the recent grades since the setting last changed, as callers had no reason to serve it before."""
    edits = (edit.seq for edit in subject.edits if any(change.startswith(setting) for change in edit.changes))
    changed = next(edits, 0)
    return [sample for sample in subject.samples if sample.credit.place.seq > changed]


def _count(samples: list[Sample]) -> int:
    return len({sample.id for sample in samples})
