"""What the ungraded sessions in the harnesses' own logs have cost, by arm.

They were a person's choice, on tasks of any length, so they are kept apart from an arm's own costs and only set the
first guess at those.
"""

from selector.model.measures import Measure
from selector.model.state import State


def logged_costs(state: State) -> dict[str, Measure]:
    """Return the undecayed sums for each arm that has any, under its current name."""
    sums: dict[str, Measure] = {}
    for name, measure in state.logged.items():
        if (arm := state.settings.aliases.get(name, name)) in state.arms:
            sums[arm] = sums.get(arm, Measure()).joined(measure)
    return sums
