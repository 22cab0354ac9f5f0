"""Runs git, without the user's hooks."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from selector.base.errors import Refused

# fsmonitor is disabled, or a session that may only edit files could make us run a command of its choice.
_SETTINGS = ("core.fsmonitor=false", "core.splitIndex=false", f"core.hooksPath={os.devnull}")
COMMAND = ("git", *(word for setting in _SETTINGS for word in ("-c", setting)))
ANY_CODE = range(256)
_FIXED_VARIABLES = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"}


def git(
    folder: Path,
    *arguments: str,
    index: Path | None = None,
    stdin: bytes = b"",
    ok_codes: Iterable[int] = (0,),
    env: Mapping[str, str] | None = None,
) -> bytes:
    """Return git's output, or raise `Refused`. It has its own process group, so that Ctrl-C does not cut it short."""
    variables = {**os.environ, **_FIXED_VARIABLES, **(env or {}), **({"GIT_INDEX_FILE": str(index)} if index else {})}
    try:
        ran = subprocess.run(
            [*COMMAND, *arguments], cwd=folder, env=variables, input=stdin, capture_output=True, process_group=0
        )
    except OSError as error:
        raise Refused(f"git could not start in {folder}: {error.strerror}") from None
    if ran.returncode not in ok_codes:
        raise Refused(f"git cannot read {folder}: {' '.join(ran.stderr.decode(errors='replace').split())[:300]}")
    return ran.stdout


def text_of(output: bytes) -> str:
    return os.fsdecode(output.removesuffix(b"\n"))


def split(output: bytes, separator: str = "\n") -> list[str]:
    return [part for part in os.fsdecode(output).split(separator) if part]


def joined(parts: Iterable[str], separator: str = "\n") -> bytes:
    return os.fsencode("".join(part + separator for part in parts))
