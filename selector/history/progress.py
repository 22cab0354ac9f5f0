"""How a long import or export tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # the step, and the fraction of it that is done
