"""A plan for a task: the arms to try in turn, with what each is expected to cost and to solve."""

from selector.base.records import Record
from selector.base.wording import dollars


class LadderStep(Record):
    """One rung of a plan.

    Attributes:
        arm: The arm to try.
        chance: The probability that it solves the task, given that the attempts before it have failed.
        cost: The dollars that the attempt is expected to cost, or None if no cost is known.
    """

    arm: str
    chance: float
    cost: float | None


class LadderPlan(Record):
    """The rest of a task's ladder. Only its first step is binding, since each later one is planned again.

    Attributes:
        steps: The attempts, in order.
        chance: The probability that one of them solves the task.
        cost: The expected dollars for all that are made, or None if no cost is known.
        text: All of this in a sentence.
    """

    steps: list[LadderStep]
    chance: float
    cost: float | None
    text: str


def describe_plan(steps: list[LadderStep], chance: float, cost: float | None, is_first: bool) -> str:
    """
    >>> steps = [LadderStep("A", 0.61, 0.2), LadderStep("B", 0.5, 1.0), LadderStep("C", 0.4, 2.0)]
    >>> describe_plan(steps, 0.88, 0.8, True)
    'first A ($0.20, 61%); if that fails B, then C; 88% for about $0.80'
    >>> describe_plan([LadderStep("B", 0.5, None)], 0.5, None, False)
    'next B (50%), and no more'
    """
    first, *rest = steps
    price = "" if first.cost is None else f"{dollars(first.cost)}, "
    opening = f"{'first' if is_first else 'next'} {first.arm} ({price}{first.chance:.0%})"
    if not rest:
        return f"{opening}, and no more"
    total = "in all" if cost is None else f"for about {dollars(cost)}"
    return f"{opening}; if that fails {', then '.join(step.arm for step in rest)}; {chance:.0%} {total}"
