"""Checks of what harnesses said of their sessions: tools that were denied, and models other than those picked."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from selector.core.findings import Finding
from selector.core.models import split_effort
from selector.core.names import harness_of, split_arm
from selector.core.wording import command, counted
from selector.health.subject import Subject
from selector.health.window import Sample

_LATEST = 100  # graded sessions


def denied_tools(subject: Subject) -> Iterator[Finding]:
    """A harness that often has to work around its permissions is graded at a disadvantage."""
    state, by_harness = subject.state, defaultdict(list)
    for sample in _launched(subject):
        by_harness[harness_of(sample.arm)].append(sample.outcome.denied)
    for harness in dict.fromkeys(map(harness_of, state.settings.arms)):
        if any(latest := by_harness[harness][-_LATEST:]):
            denied, rate = sum(latest), sum(latest) / len(latest)
            message = (
                f"{harness} was denied a tool in {denied:,} of its last {counted(len(latest), 'graded session')}"
                f" ({rate:.0%}), and worked anyway. Its grades may be lower for that. If it needs more than it has,"
                " change `permissions` or its `args` in selector.toml; if not, silence this."
            )
            fix = command("silence", "denied-tools", "--reason", "the limits are meant", "--until", "90d")
            yield Finding("denied-tools", "note", None, message, fix, harness, {"rate": rate, "sessions": len(latest)})


def substituted_models(subject: Subject) -> Iterator[Finding]:
    """Grades that an arm holds although another model earned them, because that model is no arm."""
    state, by_arm = subject.state, defaultdict(list)
    for sample in _launched(subject):
        by_arm[sample.arm].append(sample.outcome.served)
    for arm in state.settings.arms:
        if others := Counter(filter(None, latest := by_arm[arm][-_LATEST:])):
            count, model = others.total(), others.most_common(1)[0][0]
            effort = split_effort(split_arm(arm)[1] or "")[1]
            message = (
                f"In {count:,} of the last {counted(len(latest), 'graded session')} of {arm}, another model answered,"
                f" mostly {model}. That is no arm, so {arm} got the grades. Most likely the harness maps an old name"
                " to a new model, or falls back under load. Once it is an arm, it is credited for what it runs."
            )
            fix = command("arms", "add", f"{harness_of(arm)}:{model}" + (f"@{effort}" if effort else ""))
            figures = {"count": count, "rate": count / len(latest), "sessions": len(latest)}
            yield Finding("substituted-model", "note", arm, message, fix, figures=figures)


def _launched(subject: Subject) -> Iterator[Sample]:
    return (sample for sample in subject.samples if not sample.outcome.imported)
