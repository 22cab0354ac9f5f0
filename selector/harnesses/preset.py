"""What there is to know about a harness in order to run it and to read how it ended."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from selector.base.model_names import EFFORTS
from selector.config.launch import Permissions
from selector.harnesses.failures import Cause
from selector.harnesses.reading import Reading

Reader = Callable[[Iterable[str], Reading], None]

# What any wrapper can say, as in sysexits.h.
USUAL_EXITS: dict[int, Cause] = {75: "rate-limit", 77: "auth"}


class Options(NamedTuple):
    """Arguments and environment variables, which may hold placeholders."""

    args: tuple[str, ...] = ()
    env: Mapping[str, str] = {}


@dataclass(frozen=True, kw_only=True)
class Preset:
    name: str
    command: str
    read: Reader  # of stdout
    read_errors: Reader | None = None  # of stderr, after a session that failed and did not say why on stdout
    read_log: Callable[[Reading, Mapping[str, str]], None] | None = None  # given the harness's environment
    exits: Mapping[int, Cause] = field(default_factory=lambda: USUAL_EXITS)
    modes: Mapping[Permissions, Options] = field(default_factory=dict)
    mode_flags: tuple[str, ...] = ()  # with one of these in `args`, the user has chosen the mode
    writes_by_default: bool = True  # False where, with no mode, the model is not even offered a tool that writes
    effort: Options | None = None
    efforts: tuple[str, ...] = EFFORTS
    droppings: tuple[str, ...] = ()  # patterns for the files that it leaves in the working folder by itself
    ignore_lines: tuple[str, ...] = ()  # what it adds to .gitignore by itself
