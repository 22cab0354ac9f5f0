"""The environment variables that describe a decision. `select` can print them, and `run` sets them."""

from collections.abc import Mapping
from typing import Any

_FIELDS = ("id", "arm", "harness", "model", "arms", "effort", "task", "rung", "cap")
SHELL_VARIABLES = {f"SELECTOR_{field.upper()}": field for field in _FIELDS}


def variables_of(decision: Mapping[str, Any]) -> dict[str, str]:
    """Return each variable's value. It is empty for a field that is null, or that an older daemon does not send."""
    fields = {**decision, "arms": "\n".join(decision["arms"])}
    return {name: str(fields.get(field) or "") for name, field in SHELL_VARIABLES.items()}


def github_env(variables: Mapping[str, str]) -> str:
    """Write variables in the form of GitHub Actions' $GITHUB_ENV and $GITHUB_OUTPUT.

    The runner splits a line at its first `=`, and knows no quotes or escapes. So only a value with a line break needs
    the other form, with a delimiter that the value does not contain.

    >>> print(github_env({"A": "x<<y", "B": "", "C": "one\\nEOF"}), end="")
    A=x<<y
    B=
    C<<EOF_
    one
    EOF
    EOF_
    """
    return "".join(_assignment(name, value) for name, value in variables.items())


def _assignment(name: str, value: str) -> str:
    if "\n" not in value and "\r" not in value:
        return f"{name}={value}\n"
    delimiter = "EOF"
    while delimiter in value:
        delimiter += "_"
    return f"{name}<<{delimiter}\n{value}\n{delimiter}\n"
