"""The callback through which a long import or export reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # the step, and the fraction of it that is done
