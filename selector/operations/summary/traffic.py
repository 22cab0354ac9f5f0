"""Finds the big moves of traffic between two periods, each with its likeliest cause."""

import math
from collections import Counter
from statistics import fmean

from selector.base.times import iso
from selector.base.wording import dollars
from selector.engine.transaction import Transaction
from selector.health.window import kinds_of
from selector.model.events import Selected
from selector.model.state import State
from selector.operations.select import BUDGET_REASON
from selector.operations.summary.periods import PastAttempt, Span
from selector.operations.summary.records import ArmChange
from selector.selection.ladder import TASK_REASONS

_MIN_PICKS = 20
_MIN_MOVE = 0.1  # of all picks
_STANDARD_ERRORS = 2.5
_PRICE_FACTOR = 1.3
_MIN_COSTS = 10


class _Picks:
    """One period's picks, under today's names of the arms."""

    def __init__(self, state: State, span: Span) -> None:
        self._state = state
        self.attempts: list[PastAttempt] = [each for each in span.attempts if each.decision]
        self.decisions = [each.decision for each in self.attempts if each.decision]
        self.arms = [{state.follow(arm, each.seq)[0] for arm in each.arms} for each in self.decisions]
        self._counts = Counter(arm for arms in self.arms for arm in arms)

    def share(self, arm: str) -> float:
        return self._counts[arm] / len(self.decisions)

    def forced_share(self, arm: str) -> float:
        return fmean(arm in arms and bool(each.forced) for arms, each in zip(self.arms, self.decisions, strict=True))

    def budget_share(self) -> float:
        return fmean(BUDGET_REASON in each.reason for each in self.decisions)

    def absences(self, arm: str) -> Counter[str]:
        """Count the picks for which the arm was not on offer, by the start of the reason."""
        names = {arm, *(merge.arm for merge in self._state.merges if self._state.follow(merge.arm, 0)[0] == arm)}
        absent = (each for each in self.decisions if names.isdisjoint(each.probabilities))
        return Counter(why for each in absent if (why := _why_absent(each, names)) not in TASK_REASONS)

    def costs(self, arm: str) -> list[float]:
        return [each.cost for each in self.attempts if each.arms == [arm] and each.cost and each.grade is not None]


def _why_absent(decision: Selected, names: set[str]) -> str:
    why = next((decision.left_out[name] for name in names if name in decision.left_out), "not on offer")
    return why.partition(" until ")[0].partition(", at ")[0]


def can_compare(*spans: Span) -> bool:
    return all(sum(each.decision is not None for each in span.attempts) >= _MIN_PICKS for span in spans)


def traffic_changes(tx: Transaction, current: Span, previous: Span, grades: list[ArmChange]) -> list[ArmChange]:
    """Return the moves, largest first. `grades` are the changes in grades that may have caused them."""
    state = tx.state
    before, after = _Picks(state, previous), _Picks(state, current)
    if not can_compare(current, previous):
        return []
    moves = {arm: after.share(arm) - before.share(arm) for arm in state.arms if _has_moved(before, after, arm)}
    causes = {arm: _own_cause(state, before, after, arm, grades, current.since) for arm in moves}
    changes = []
    for arm in sorted(moves, key=lambda arm: -abs(moves[arm])):
        rivals = [other for other in moves if causes[other] and moves[other] * moves[arm] < 0]
        if rival := max(rivals, key=lambda other: abs(moves[other]), default=None):
            fallback = f"it took traffic from {rival}" if moves[arm] > 0 else f"it lost traffic to {rival}"
        else:
            fallback = (
                f"no outside cause shows, so the bandit came to think {'more' if moves[arm] > 0 else 'less'} of it"
            )
        shares = round(before.share(arm), 4), round(after.share(arm), 4)
        changes.append(ArmChange(arm, "traffic", *shares, iso(current.since), causes[arm] or fallback))
    return changes


def _has_moved(before: _Picks, after: _Picks, arm: str) -> bool:
    mean, move = (before.share(arm) + after.share(arm)) / 2, abs(after.share(arm) - before.share(arm))
    error = math.sqrt(mean * (1 - mean) * (1 / len(before.decisions) + 1 / len(after.decisions)))
    return move >= max(_MIN_MOVE, _STANDARD_ERRORS * error)


def _own_cause(
    state: State, before: _Picks, after: _Picks, arm: str, grades: list[ArmChange], since: float
) -> str | None:
    """Return the first cause that could explain half of the move, or None if there is none."""
    move = after.share(arm) - before.share(arm)
    low, high = (before, after) if move > 0 else (after, before)
    if arm not in state.settings.arms and move < 0:
        return "it was retired"
    if _move_by_mix(before, after, arm) / move >= 0.5:
        return "the mix of contexts changed"
    absences, usual = low.absences(arm), high.absences(arm).total() / len(high.decisions)
    if ((absent := absences.total() / len(low.decisions)) - usual) * high.share(arm) / (1 - usual) >= abs(move) / 2:
        if move > 0 and state.arms[arm].added > before.decisions[0].at:
            return f"it is new since {iso(state.arms[arm].added)[:10]}"
        return f"it was {absences.most_common(1)[0][0]} for {absent:.0%} of the picks{' before' * (move > 0)}"
    if high.forced_share(arm) - low.forced_share(arm) >= abs(move) / 2:
        return "it was forced, for a trial" if move > 0 else "its forced trial ended"
    if change := next((each for each in grades if each.arm == arm and (each.after - each.before) * move > 0), None):
        figures = f"from {change.before:.2f} to {change.after:.2f} around {change.since[:10]}"
        return f"its grades {'rose' if move > 0 else 'fell'} {figures}"
    if move < 0 and (regime := state.arms[arm].regime) and not regime.recovered and regime.at < since:
        return f"its grades fell from {regime.before:.2f} to {regime.after:.2f} on {iso(regime.at)[:10]}"
    if abs(after.budget_share() - before.budget_share()) >= abs(move) / 2:
        return f"the budget steered {after.budget_share():.0%} of the picks, and {before.budget_share():.0%} before"
    price = _price_change(before.costs(arm), after.costs(arm), move) if state.settings.cost_weight else None
    return price and price + ", partly estimated" * bool(state.arms[arm].estimated)


def _move_by_mix(before: _Picks, after: _Picks, arm: str) -> float:
    """Return how far the arm's share would have moved if it had kept its share of each kind of task."""
    kinds = kinds_of([each.context for each in before.decisions + after.decisions]).tolist()
    earlier, later = kinds[: len(before.decisions)], kinds[len(before.decisions) :]
    seen, won = Counter(earlier), Counter(kind for kind, arms in zip(earlier, before.arms, strict=True) if arm in arms)
    return fmean(won[kind] / seen[kind] if seen[kind] else before.share(arm) for kind in later) - before.share(arm)


def _price_change(before: list[float], after: list[float], move: float) -> str | None:
    if min(len(before), len(after)) < _MIN_COSTS:
        return None
    ratio = fmean(after) / fmean(before)
    if (1 / ratio if move > 0 else ratio) < _PRICE_FACTOR:
        return None
    return f"its sessions cost {dollars(fmean(after))}, and {dollars(fmean(before))} before"
