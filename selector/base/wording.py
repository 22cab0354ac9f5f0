"""Small helpers for messages."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "grade"), counted(1200, "grade")
    ('1 grade', '1,200 grades')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str], separator: str = ", ", most: int = 8) -> str:
    names = list(items)
    return separator.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def command(*words: object) -> str:
    """Return a `selector` command line, quoted so that it is safe to paste into a shell."""
    return shlex.join(["selector", *map(str, words)])


def addressed(line: str, place: Iterable[str], bandit: str | None) -> str:
    """Return a `selector` command line with the options that lead to a bandit.

    >>> addressed("selector audit", ("--state", "/my state"), "night")
    "selector --state '/my state' --bandit night audit"
    """
    return command(*place, *(("--bandit", bandit) if bandit else ())) + line.removeprefix("selector")


def finding_title(finding: Mapping[str, Any]) -> str:
    """
    >>> finding_title({"check": "crashing", "arm": "codex:gpt-5.4", "harness": None})
    'crashing on codex:gpt-5.4'
    """
    subject = finding["arm"] or finding["harness"]
    return f"{finding['check']}{f' on {subject}' if subject else ''}"


def dollars(amount: float) -> str:
    """Format an amount to the cent, or to four decimals if it would otherwise look like zero.

    >>> dollars(1234.5), dollars(0.0042), dollars(0)
    ('$1,234.50', '$0.0042', '$0.00')
    """
    return f"${amount:,.{4 if 0 < amount < 0.01 else 2}f}"
