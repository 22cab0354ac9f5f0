"""The description of a harness: how to run it, and how to parse its output."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from selector.base.model_names import EFFORTS
from selector.config.launch import Permissions
from selector.harnesses.failures import Cause
from selector.harnesses.local_logs import LocalLogs
from selector.harnesses.reading import Reading

Reader = Callable[[Iterable[str], Reading], None]

# Exit codes that any wrapper script can use to report an outage, following sysexits.h.
DEFAULT_EXITS: dict[int, Cause] = {75: "rate-limit", 77: "auth"}


class Options(NamedTuple):
    """Command-line arguments and environment variables, which may contain placeholders such as {effort}."""

    args: tuple[str, ...] = ()
    env: Mapping[str, str] = {}


@dataclass(frozen=True, kw_only=True)
class Preset:
    """How to run one harness and parse its output.

    Attributes:
        name: The harness's name, as in the arm `harness:model`.
        command: The command line, which is split on whitespace and may contain placeholders such as {model}. The prompt
            goes to stdin unless the command contains {prompt} or {prompt_file}.
        interactive: The command line that opens the harness at a terminal, with placeholders as in `command`.
        interactive_prompt: The arguments that give that command a first prompt, with {prompt} in them. They go last.
        interactive_effort: The options that set that command's effort, if they are not those of `effort`.
        logs: How to read the harness's own logs of past sessions, or None if it keeps none that we can read.
        read: Parses the lines of stdout into a `Reading`.
        read_errors: Parses the lines of stderr. It is called only if the session failed and stdout did not say why.
        read_log: Adds to the `Reading` from the harness's own log files, given the harness's environment variables.
        exits: The cause of the outage that each exit code indicates.
        modes: The options that select each value of the `permissions` setting.
        mode_flags: The flags that choose a permission mode. If the user's `args` contain one, it overrides the mode's
            arguments.
        writes_by_default: False if, with no permission mode, the model is not even offered a tool that writes.
        effort: The options that set the reasoning effort, or None if the harness has none.
        efforts: The effort levels that the harness accepts.
        cap_flag: The flag that gives it the most dollars to spend, or "" if it has none.
        generated_files: Glob patterns for the files that the harness itself leaves in the working folder. They do not
            count as the session's work.
        gitignore_lines: The lines that the harness itself adds to .gitignore.
    """

    name: str
    command: str
    interactive: str = ""
    interactive_prompt: tuple[str, ...] = ()
    interactive_effort: Options | None = None
    logs: LocalLogs | None = None
    read: Reader
    read_errors: Reader | None = None
    read_log: Callable[[Reading, Mapping[str, str]], None] | None = None
    exits: Mapping[int, Cause] = field(default_factory=lambda: DEFAULT_EXITS)
    modes: Mapping[Permissions, Options] = field(default_factory=dict)
    mode_flags: tuple[str, ...] = ()
    writes_by_default: bool = True
    effort: Options | None = None
    efforts: tuple[str, ...] = EFFORTS
    cap_flag: str = ""
    generated_files: tuple[str, ...] = ()
    gitignore_lines: tuple[str, ...] = ()
