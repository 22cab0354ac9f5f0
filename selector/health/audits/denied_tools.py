"""A harness that is denied tools but still completes its sessions."""

from collections import defaultdict
from collections.abc import Iterator

from selector.base.names import harness_of
from selector.base.wording import command, counted
from selector.health.subject import Subject
from selector.model.findings import Finding

_LATEST = 100  # graded sessions


def denied_tools(subject: Subject) -> Iterator[Finding]:
    """Report harnesses that were denied tools, since working around permissions can lower their grades."""
    state, by_harness = subject.state, defaultdict(list)
    for sample in subject.own_samples:
        by_harness[harness_of(sample.arm)].append(sample.outcome.denied)
    for harness in dict.fromkeys(map(harness_of, state.settings.arms)):
        if any(latest := by_harness[harness][-_LATEST:]):
            denied, rate = sum(latest), sum(latest) / len(latest)
            message = (
                f"{harness} was denied a tool in {denied:,} of its last {counted(len(latest), 'graded session')}"
                f" ({rate:.0%}), and worked anyway. That may have lowered its grades. If it needs more access,"
                " change `permissions` or its `args` in selector.toml; if not, silence this."
            )
            fix = command("silence", "denied-tools", "--reason", "the limits are meant", "--until", "90d")
            yield Finding("denied-tools", "note", None, message, fix, harness, {"rate": rate, "sessions": len(latest)})
