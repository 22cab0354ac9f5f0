"""A session whose cost is far out of line with its arm's others, such as one reported in cents."""

import math
from collections.abc import Iterator

from selector.base.names import facets_of
from selector.base.wording import command, dollars
from selector.health.subject import Subject
from selector.model.arms import Arm
from selector.model.costs import CostlySession
from selector.model.findings import Finding
from selector.model.measures import CENT, COST, Measure
from selector.model.state import State

_FAR = 30.0  # times the usual cost, which is a geometric mean
_FAR_FROM_OTHER_ARMS = 50.0  # times the most expensive other arm's, for an arm with no other cost to go by
_MIN_DOLLARS = 1.0
_MIN_WEIGHT = 0.1  # once a session has decayed this far, it no longer matters
_ALIKE = 3.0  # costs within this factor of each other may be the same mistake
_CONFIRMED = 3  # this many costs that are all alike are what the arm costs


def cost_outliers(subject: Subject) -> Iterator[Finding]:
    """Name each arm's costliest session if it is far out of line. Once that is amended, the next one is named."""
    state = subject.state
    for name in state.settings.arms:
        arm = state.arms[name]
        session = arm.costs.costliest[0] if arm.costs.costliest else None
        if not session or session.cost < _MIN_DOLLARS or session.weight_at(arm.clock) < _MIN_WEIGHT:
            continue
        usual, far, whose = _usual_cost(arm, session), _FAR, "its usual"
        if usual is None and arm.costed < _CONFIRMED:
            usual, far, whose = (
                _most_expensive_other(state, name),
                _FAR_FROM_OTHER_ARMS,
                "the most expensive other arm's",
            )
        if usual is None or session.cost < far * max(usual, _MIN_DOLLARS / far):
            continue
        if grades := subject.grades_of(session.id):
            yield _finding(name, session, grades, usual, whose)


def _finding(name: str, session: CostlySession, grades: dict[str, float], usual: float, whose: str) -> Finding:
    reported, likely = session.cost * len(grades), usual * len(grades)  # a cost is split evenly among the arms
    message = (
        f"Session {session.id} of {name} cost {dollars(reported)}, far above {whose} {dollars(likely)}. The policy"
        " caps one such cost and believes a second, and all count as spending. If it is a mistake, amend it with the"
        f" right cost in place of {dollars(likely)}."
    )
    words = [f"{arm}={grade!r}" for arm, grade in grades.items()] if len(grades) > 1 else [*grades.values()]
    fix = command("reward", session.id, *words, "--cost", f"{likely:.4g}", "--amend")
    return Finding("cost-outlier", "note", name, message, fix, figures={"cost": reported, "usual": likely})


def _usual_cost(arm: Arm, session: CostlySession) -> float | None:
    """Return the typical one of the arm's other costs: overall, or in the session's context if that is higher."""
    suspects = [each for each in arm.costs.costliest if _ALIKE * each.cost >= session.cost]
    overall = arm.measure(COST)
    typical = [_typical_without(overall, suspects, arm.clock)] if overall else []
    for facet in facets_of(session.context):
        if measure := arm.costs.of_facet(facet, arm.clock):
            typical.append(_typical_without(measure, [session], arm.clock) if measure.count < arm.costed else None)
    return max((each for each in typical if each is not None), default=None)


def _typical_without(measure: Measure, sessions: list[CostlySession], clock: float) -> float | None:
    """Return the geometric mean of the other costs, which more outliers hardly move."""
    weight = measure.weight - sum(each.weight_at(clock) for each in sessions)
    logs = measure.logs - sum(each.weight_at(clock) * math.log(each.cost + CENT) for each in sessions)
    return max(0.0, round(math.exp(logs / weight) - CENT, 9)) if weight >= _MIN_WEIGHT else None


def _most_expensive_other(state: State, name: str) -> float | None:
    measures = (arm.measure(COST) for other, arm in state.arms.items() if other != name)
    return max((measure.mean for measure in measures if measure), default=None)
