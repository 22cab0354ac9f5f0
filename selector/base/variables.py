"""The environment variables that describe a decision. `select --shell` exports them, and `run` sets them."""

from collections.abc import Mapping
from typing import Any

_FIELDS = ("id", "arm", "harness", "model", "arms", "effort", "task", "rung")
SHELL_VARIABLES = {f"SELECTOR_{field.upper()}": field for field in _FIELDS}


def variables_of(decision: Mapping[str, Any]) -> dict[str, str]:
    """Return each variable's value. It is empty for a field that is null, or that an older daemon does not send."""
    fields = {**decision, "arms": "\n".join(decision["arms"])}
    return {name: str(fields.get(field) or "") for name, field in SHELL_VARIABLES.items()}
