"""Pick the (harness, model) for each coding-agent session, and learn from the grades.

The names in `__all__` are the public Python surface. Every submodule is private.
"""

from typing import TYPE_CHECKING, Any

from selector.base.errors import Conflict, Denied, NotFound, Refused, SelectorError, StorageFailed, TryLater

if TYPE_CHECKING:
    from selector.client.selector import Decision, Selector

__version__ = "0.1.0"
__all__ = [
    "Conflict",
    "Decision",
    "Denied",
    "NotFound",
    "Refused",
    "Selector",
    "SelectorError",
    "StorageFailed",
    "TryLater",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, because the command line imports this package and must start quickly.
    if name in ("Decision", "Selector"):
        from selector.client import selector

        return getattr(selector, name)
    raise AttributeError(f"module 'selector' has no attribute {name!r}")
