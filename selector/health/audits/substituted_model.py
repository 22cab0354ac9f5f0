"""An arm whose sessions are answered by another model."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from selector.base.model_names import split_effort
from selector.base.names import harness_of, split_arm
from selector.base.wording import command, counted
from selector.health.subject import Subject
from selector.model.findings import Finding

_LATEST = 100  # graded sessions


def substituted_models(subject: Subject) -> Iterator[Finding]:
    """Report arms that were credited with another model's grades, because that model is not an arm."""
    state, by_arm = subject.state, defaultdict(list)
    for sample in subject.own_samples:
        by_arm[sample.arm].append(sample.outcome.served)
    for arm in state.settings.arms:
        if others := Counter(filter(None, latest := by_arm[arm][-_LATEST:])):
            count, model = others.total(), others.most_common(1)[0][0]
            effort = split_effort(split_arm(arm)[1] or "")[1]
            message = (
                f"In {count:,} of the last {counted(len(latest), 'graded session')} of {arm}, another model answered,"
                f" mostly {model}. That is not an arm, so {arm} got the grades. Most likely the harness maps an old"
                " name to a new model, or falls back under load. Once it is an arm, it is credited for what it runs."
            )
            fix = command("arms", "add", f"{harness_of(arm)}:{model}" + (f"@{effort}" if effort else ""))
            figures = {"count": count, "rate": count / len(latest), "sessions": len(latest)}
            yield Finding("substituted-model", "note", arm, message, fix, figures=figures)
