"""An arm in whose grades the policy detected a drop."""

from collections.abc import Iterator

from selector.base.times import iso
from selector.base.wording import command
from selector.health.drops import NEWS_FOR
from selector.health.subject import Subject
from selector.model.findings import Finding


def detected_changes(subject: Subject) -> Iterator[Finding]:
    """Report recent drops. The policy acts on less evidence than `declining` needs, so these are only notes."""
    state, declared = subject.state, {arm for drop in subject.drops for arm in drop.arms}
    for name in state.settings.arms:
        regime = state.arms[name].regime
        if regime and name not in declared and state.rounds - regime.rounds < NEWS_FOR:
            since = f"It recovered at {iso(regime.recovered)}." if regime.recovered else "It is tried now and then."
            message = (
                f"At {iso(regime.at)} the policy saw {name} drop from {regime.before:.2f} to {regime.after:.2f}, most"
                f" likely because its model changed, and now uses only the grades since then. {since}"
            )
            figures = {"before": regime.before, "after": regime.after}
            yield Finding("change-detected", "note", name, message, command("explore", name), figures=figures)
