"""The public `Selector` class, and the transports that carry its calls to a bandit."""

from selector.base.platforms import check_platform

check_platform()
