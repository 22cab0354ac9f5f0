"""Where a period's money went: by arm, and by repository."""

from collections.abc import Iterator
from typing import Literal

from selector.base.wording import counted, dollars, listed
from selector.operations.summary.periods import PastAttempt
from selector.operations.summary.records import Share, SummaryLine

_SHOWN = 5  # of each kind; --json has them all


def shares_of(attempts: list[PastAttempt]) -> list[Share]:
    """Return the arms' shares and then the repositories', each with the most expensive first."""
    shares: dict[tuple[str, str], Share] = {}

    def add(by: Literal["arm", "repo"], name: str, cost: float | None, lacks_cost: bool) -> None:
        share = shares.setdefault((by, name), Share(by, name, 0, 0.0, 0))
        share.sessions += 1
        share.dollars += cost or 0.0
        share.unknown += lacks_cost

    for each in attempts:
        for arm in each.arms:
            add("arm", arm, each.cost and each.cost / len(each.arms), each.lacks_cost)
        if repo := each.context.get("repo"):
            add("repo", repo, each.cost, each.lacks_cost)
    for share in shares.values():
        share.dollars = round(share.dollars, 6)
    return sorted(shares.values(), key=lambda share: (share.by, -share.dollars, share.name))


def spending_lines(shares: list[Share], total: float) -> Iterator[SummaryLine]:
    for by, label in (("arm", "By arm"), ("repo", "By repository")) if total else ():
        if parts := [_describe(share, total) for share in shares if share.by == by]:
            yield SummaryLine("spent", f"{label}: {listed(parts, '; ', _SHOWN)}.")


def _describe(share: Share, total: float) -> str:
    sessions = counted(share.sessions, "session")
    if share.unknown == share.sessions:
        return f"{share.name} unknown ({sessions})"
    return f"{share.name} {dollars(share.dollars)} ({share.dollars / total:.0%}, {sessions})"
