"""A policy turns evidence into a probability for each eligible arm. None does I/O.

To add one, write a class with the methods of `base.SelectionPolicy`, and add a line to the list below.
"""

from selector.config.settings import Settings
from selector.policies.base import SelectionPolicy
from selector.policies.pooled.policy import Pooled
from selector.policies.thompson import Thompson
from selector.policies.top_two import TopTwo

POLICIES: dict[str, type[SelectionPolicy]] = {
    "pooled": Pooled,
    "thompson": Thompson,
    "top-two": TopTwo,
}


def policy_warning(settings: Settings) -> str | None:
    """Warn of weights in the settings that the policy ignores."""
    has_weights = settings.cost_weight or any(metric.weight for metric in settings.metrics.values())
    if has_weights and not POLICIES[settings.policy].weighs_costs:
        return (
            f'policy "{settings.policy}" looks at grades alone, so the weights of cost and metrics do nothing;'
            ' use "pooled"'
        )
    return None
