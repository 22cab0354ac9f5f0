"""The sessions in a harness's own logs on this machine, in a form that is the same for every harness."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from selector.harnesses.reading import Bill


class LocalSession(NamedTuple):
    """One conversation, with its subagents and every resumption. It holds no prompt, code or account id.

    Attributes:
        harness: The name of the harness's preset.
        id: The harness's own id for it, which `Reading.session` also holds when `run` launched it.
        model: The model that did most of the main conversation, as the harness's command line takes it.
        effort: That model's reasoning effort, or "" if the log gives none.
        began: When it began, in epoch seconds.
        ended: When it was last active.
        folder: The folder that it ran in, or "" if the log does not say.
        bills: Its usage. Every model is named, and no reply is counted in two sessions.
    """

    harness: str
    id: str
    model: str
    effort: str
    began: float
    ended: float
    folder: str
    bills: list[Bill]


@dataclass
class LogScan:
    """One pass over the logs: what to read, and what was skipped.

    Attributes:
        env: The environment variables that say where the logs are.
        since: Logs that have not changed since this time, in epoch seconds, need not be read.
        on_bytes: Called with the size of each piece of a log as it is read.
        skipped_lines: The number of lines that were not understood, by harness.
        unanswered: The number of sessions in which no model answered, by harness.
        warnings: Anything else that was skipped or assumed, such as a file that cannot be opened.
    """

    env: Mapping[str, str]
    since: float = 0.0
    on_bytes: Callable[[int], None] = lambda size: None
    skipped_lines: Counter[str] = field(default_factory=Counter)
    unanswered: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


class LocalLogs(NamedTuple):
    """Where a harness keeps its logs, and how to read them.

    Attributes:
        home: The folder that holds them, given the environment. It may not exist.
        files: The files that a scan has to read.
        sessions: Reads those files, and yields each session in which a model answered, once.
        titles: Given the environment and some sessions' ids, a reminder of what each was about, where there is one.
    """

    home: Callable[[Mapping[str, str]], Path]
    files: Callable[[LogScan], list[Path]]
    sessions: Callable[[list[Path], LogScan], Iterator[LocalSession]]
    titles: Callable[[Mapping[str, str], Collection[str]], dict[str, str]]
