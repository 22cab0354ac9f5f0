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
    """Warn of settings that the policy ignores."""
    policy, ignored = POLICIES[settings.policy], []
    if not policy.weighs_costs and (settings.cost_weight or any(each.weight for each in settings.metrics.values())):
        ignored.append("the weights of cost and metrics")
    if not policy.uses_published_scores and any(settings.published.values()):
        ignored.append("the published scores")
    if not ignored:
        return None
    return f'policy "{settings.policy}" looks at grades alone, so {" and ".join(ignored)} do nothing; use "pooled"'
