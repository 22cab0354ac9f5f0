"""A policy turns evidence into a probability for each eligible arm. One file each; none does I/O."""

from collections.abc import Callable

from selector.config.settings import PolicyName
from selector.policies.base import SelectionPolicy
from selector.policies.pooled.policy import Pooled
from selector.policies.thompson import Thompson
from selector.policies.top_two import TopTwo

POLICIES: dict[PolicyName, Callable[[], SelectionPolicy]] = {"pooled": Pooled, "thompson": Thompson, "top-two": TopTwo}
