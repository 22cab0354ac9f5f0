"""A session whose cost is far out of line with its arm's others, such as one reported in cents."""

from collections.abc import Iterator

from selector.base.names import facets_of
from selector.base.wording import command, dollars
from selector.health.subject import Subject
from selector.model.arms import Arm
from selector.model.costs import CostlySession
from selector.model.findings import Finding
from selector.model.measures import COST, Measure

_FAR = 20.0  # times the usual cost
_MIN_DOLLARS = 1.0
_MIN_WEIGHT = 0.1  # once a session has decayed this far, it no longer matters


def cost_outliers(subject: Subject) -> Iterator[Finding]:
    state = subject.state
    for name in state.settings.arms:
        arm = state.arms[name]
        if not arm.costs.costliest:
            continue
        session = arm.costs.costliest[0]
        usual = _usual_cost(arm, session)
        if not usual or session.cost < max(_FAR * usual, _MIN_DOLLARS) or session.weight_at(arm.clock) < _MIN_WEIGHT:
            continue
        if not (grades := subject.grades_of(session.id)):
            continue
        # A session's cost is split evenly among its arms.
        reported, likely = session.cost * len(grades), usual * len(grades)
        message = (
            f"Session {session.id} of {name} cost {dollars(reported)}, which is {session.cost / usual:,.0f} times its"
            f" usual {dollars(likely)}. The policy caps one such cost, but it counts in full toward spending. If it is"
            " a mistake, amend it with the right cost; the command below has the usual one."
        )
        words = [f"{arm}={grade!r}" for arm, grade in grades.items()] if len(grades) > 1 else [*grades.values()]
        fix = command("reward", session.id, *words, "--cost", f"{likely:.4g}", "--amend")
        yield Finding("cost-outlier", "note", name, message, fix, figures={"cost": reported, "usual": likely})


def _usual_cost(arm: Arm, session: CostlySession) -> float | None:
    """Return the mean of the arm's other costs: overall, or in one of the session's contexts if that is higher."""
    measures = [arm.measure(COST), *(arm.costs.of_facet(facet, arm.clock) for facet in facets_of(session.context))]
    means = [_mean_without(measure, session, arm.clock) for measure in measures if measure]
    return max(filter(None, means), default=None)


def _mean_without(measure: Measure, session: CostlySession, clock: float) -> float | None:
    weight = session.weight_at(clock)
    others = measure.weight - weight
    return max(measure.total - weight * session.cost, 0.0) / others if others >= _MIN_WEIGHT else None
