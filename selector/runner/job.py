"""What a run is asked to do, and the checks on it that come before anything is picked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from selector.base.errors import Refused
from selector.config.launch import placeholders
from selector.runner.caller import Body, Caller
from selector.runner.checks import Checks
from selector.runner.commands import Commands
from selector.runner.grader import Grader
from selector.runner.interactive import InteractiveRunner
from selector.runner.processes import Sink
from selector.runner.prompts import Prompt
from selector.runner.session import Runner
from selector.runner.transcripts import prune, transcript_folder
from selector.store.drafts import scratch_folder


class JobTools(NamedTuple):
    prompt: Prompt | None
    checks: Checks | None
    grader: Grader | None


@dataclass(frozen=True)
class RunJob:
    text: str | None
    prompt_file: str | None
    checks: Sequence[str]
    grader: str | None
    words: Sequence[str]  # a command that replaces that of every harness
    reader: str | None
    limit: float | None
    grader_limit: float
    interactive: bool = False

    @contextmanager
    def validated(self) -> Iterator[JobTools]:
        """Yield the prompt, the checks and the grader, or raise `Refused` if one of them cannot be used."""
        placeholders(self.words)
        grader = None if self.grader is None else Grader.validated(self.grader, self.grader_limit)
        checks = Checks.validated(self.checks, self.grader_limit) if self.checks else None
        with scratch_folder() as scratch:
            yield JobTools(self._prompt(scratch), checks, grader)

    def commands(self, caller: Caller, tools: JobTools, status: Body) -> Commands:
        if tools.checks:
            tools.checks.check_names(status.get("grade", {}))
        return Commands(caller.launch_settings(), self.words, tools.prompt, self.reader, self.interactive)

    def runner(
        self, caller: Caller, tools: JobTools, commands: Commands, shown: tuple[Sink, Sink], signals: list[int]
    ) -> Runner:
        prune(folder := transcript_folder(caller.root, caller.name), commands.settings.keep_transcripts)
        kind = InteractiveRunner if self.interactive else Runner
        return kind(commands, tools.checks, tools.grader, self.limit, caller.root, folder, shown, signals)

    def _prompt(self, scratch: Path) -> Prompt | None:
        if self.text is not None and self.prompt_file is not None:
            raise Refused("--prompt and --prompt-file both give the task; keep one")
        if self.prompt_file is not None:
            return Prompt.of_file(self.prompt_file, scratch)
        return None if self.text is None else Prompt.of_text(self.text, scratch)
