"""Sessions that are picked and never graded."""

from collections import Counter
from collections.abc import Iterator

from selector.base.times import DAY
from selector.base.wording import command, listed
from selector.health.exploration import given_up
from selector.health.subject import Subject
from selector.health.window import Sample
from selector.model.findings import Finding
from selector.model.state import Pending

_LATER_PICKS = 50  # a grade is not overdue before this many sessions have started since
_MIN_MISSING = 10


def never_graded(subject: Subject) -> Iterator[Finding]:
    state, overdue = subject.state, _by_arm(_overdue(subject))
    for name in state.settings.arms:
        arm = state.arms[name]
        # Overdue forced picks also stop forced exploration, since pending sessions count toward an arm's need.
        if given_up(arm) or (arm.forced and given_up(arm, overdue[name])):
            count = arm.fruitless + overdue[name]
            ends = listed(f"{n:,} {why}" for why, n in {**arm.ungraded, "overdue": overdue[name]}.items() if n)
            message = (
                f"The last {count:,} sessions of {name} brought no grade (in all: {ends}), so it is not being"
                " force-explored any more. Most likely its runner exits early, or its sessions never reach the grader."
                " Any grade for it ends this; if it cannot run, retire it."
            )
            fix = command("arms", "retire", name)
            yield Finding("never-graded", "fault", name, message, fix, figures={"sessions": count})


def missing_rewards(subject: Subject) -> Iterator[Finding]:
    """Report sessions that were neither graded nor voided."""
    state, late = subject.state, _overdue(subject)
    overdue = _by_arm(late)
    missing = {name: overdue[name] + arm.endings.unheard for name, arm in state.arms.items()}
    heard = {name: arm.endings.heard for name, arm in state.arms.items()}

    def finding(arm: str | None, lost: float, ended: float, cause: str) -> Iterator[Finding]:
        if lost >= _MIN_MISSING and lost >= ended / 3:
            message = (
                f"Of the latest sessions{f' of {arm}' if arm else ''}, about {lost:,.0f} in {lost + ended:,.0f} were"
                f" never graded or voided, and so teach nothing. Most likely {cause}. Late grades still count. The"
                " command shows where to start looking."
            )
            fix = _example_command(subject, arm)
            yield Finding("missing-rewards", "fault", arm, message, fix, figures={"missing": lost, "ended": ended})

    own = [
        found
        for name in state.settings.arms
        for found in finding(name, missing[name], heard[name], "its launcher skips the reward call")
    ]
    blamed = {found.arm for found in own}
    others_fine = sum(heard[name] - 3 * missing[name] for name in missing if name not in blamed) >= _MIN_MISSING
    # Arms that have not been picked since the grades stopped look fine too.
    grades_still_arrive = not late or any(
        last.outcome.occurred > late[len(late) // 2].at for last in subject.samples[-1:]
    )
    if not (own and others_fine and grades_still_arrive):
        cause = "the reward call is not wired, fails unseen, or goes to another --state"
        yield from finding(None, len(late) + state.endings.unheard, state.endings.heard, cause)
    yield from own


def _overdue(subject: Subject) -> list[Pending]:
    """Return the pending sessions that have waited far longer than recent grades took."""
    state = subject.state
    cutoff = subject.now - _grade_timeout(subject.samples)
    return [p for p in state.pending.values() if p.at <= cutoff and p.number <= state.picks - _LATER_PICKS]


def _by_arm(sessions: list[Pending]) -> Counter[str]:
    return Counter(arm for pending in sessions for arm in pending.arms)


def _grade_timeout(samples: list[Sample]) -> float:
    """Return how long to wait for a grade: twice the 99th percentile of recent delays.

    If the grades all came in one batch, the interval between batches is unknown, so a day is added.
    """
    waited = [sample for sample in samples if sample.delay]
    if not waited:
        return 0.0
    usual = sorted(sample.delay for sample in waited)[len(waited) * 99 // 100]
    arrivals = [sample.outcome.occurred + sample.delay for sample in waited]
    one_batch = len(waited) > 1 and max(arrivals) - min(arrivals) < usual / 2
    return 2 * usual + DAY * one_batch


def _example_command(subject: Subject, arm: str | None) -> str:
    """Return a command that shows such a session. None can grade it, since only the user knows how it went."""
    oldest = next((key for key, each in subject.state.pending.items() if arm is None or arm in each.arms), None)
    if oldest and subject.state.pending[oldest] in _overdue(subject):
        return command("log", "--id", oldest)
    return command("log", "--type", "expired", *(("--arm", arm) if arm else ()))
