"""An arm whose passes are often taken back later, which means that the check lets bad work through."""

from collections import defaultdict
from collections.abc import Iterator

from selector.base.wording import command
from selector.health.subject import Subject
from selector.model.findings import Finding

_LATEST = 200  # of the arm's passes
_MIN_TAKEN_BACK = 5
_MIN_SHARE = 0.1


def weak_checks(subject: Subject) -> Iterator[Finding]:
    settings, passes = subject.state.settings, defaultdict(list)
    for sample in subject.own_samples:
        if sample.outcome.taken_back or sample.grade >= settings.ladder.solved:
            passes[sample.arm].append(sample.outcome.taken_back)
    for name in settings.arms:
        latest = passes[name][-_LATEST:]
        if (count := sum(latest)) >= max(_MIN_TAKEN_BACK, _MIN_SHARE * len(latest)):
            message = (
                f"{count:,} of the last {len(latest):,} passes of {name} ({count / len(latest):.0%}) were later amended"
                " to failures. A weak check flatters cheap arms: a false pass ends its task's ladder, and those that"
                " nobody takes back count as solved. Strengthen the check, or silence this if that is accepted."
            )
            fix = command("silence", "weak-check", "--reason", "the check is known to be weak", "--until", "90d")
            figures = {"taken_back": count, "passes": len(latest), "rate": count / len(latest)}
            yield Finding("weak-check", "note", name, message, fix, figures=figures)
