"""Runs one decision: launches its arm, saves and shows the output, works out how it ended, and has it graded."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from selector.base.errors import Refused
from selector.base.variables import variables_of
from selector.base.wording import dollars
from selector.runner import workspace
from selector.runner.checks import Checks, FailedCheck
from selector.runner.commands import Commands, Launch
from selector.runner.ending import Ending, SessionFacts, classify
from selector.runner.grader import Grader
from selector.runner.meter import Meter
from selector.runner.output import last_line, read
from selector.runner.processes import Exit, Sink, supervise
from selector.runner.transcripts import StreamRecorder, new_transcript
from selector.runner.usage import add_usage
from selector.runner.workspace import FolderState

Decision = Mapping[str, Any]
SaveEnding = Callable[[Ending], None]  # saves the ending to report if this process is killed

# claude refuses to start inside another claude, and an agent that prints its environment must not leak a secret.
_NOT_FOR_HARNESSES = ("CLAUDECODE", "SELECTOR_TOKEN", "SELECTOR_LEDGER")
_HUNG_AFTER = 600.0  # a session that times out after this many seconds without output counts as hung


@dataclass
class Result:
    """The outcome of running one decision.

    `problem` says why a session that should have been graded was not. `passed` is the verdict of the checks.
    """

    ending: Ending
    exit_code: int | None = None
    timed_out: bool = False
    transcript: Path | None = None
    problem: str | None = None
    changed: bool | None = None
    passed: bool | None = None
    failed_check: FailedCheck | None = None


@dataclass
class Runner:
    commands: Commands
    checks: Checks | None
    grader: Grader | None
    limit: float | None
    root: Path  # the state folder
    transcripts: Path
    shown: tuple[Sink, Sink]
    signals: list[int]
    folder: Path | None = None  # where sessions run, if not in the current folder
    variables: dict[str, str] = field(default_factory=dict)

    def snapshot_folder(self) -> FolderState | None:
        """Return the current state of the working folder, or None if it cannot be read.

        Checks need the snapshot, so if there are checks, a failure raises `Refused` instead.
        """
        try:
            return workspace.snapshot(self.folder or Path.cwd())
        except Refused:
            if self.checks:
                raise
            return None

    def run(self, decision: Decision, before: FolderState | None, keep: SaveEnding) -> Result:
        """Launch the decision's arm and grade its work. `keep` saves interim endings, in case we are killed."""
        if self.signals:
            return Result(Ending("it was interrupted before it began", "cancelled"))
        env = os.environ | variables_of(decision) | self.variables | ({"PWD": str(self.folder)} if self.folder else {})
        try:
            launch = self.commands.launch(decision["arm"], decision["id"], decision.get("cap"))
            own_env = {name: value for name, value in env.items() if name not in _NOT_FOR_HARNESSES} | launch.env
            result = self._work(decision, launch, own_env, before, keep)
        except CannotStart as error:
            return Result(Ending(str(error), "crash"))
        except (OSError, Refused) as error:  # this machine is at fault, so it does not count against the arm
            return Result(Ending(f"it was not launched: {error}", "not-run"))
        ending = result.ending
        ending.notes[:0] = launch.notes
        if not ending.reason and not result.problem and (self.checks or self.grader):
            keep(ending)
            self._grade(decision, result, env, before)
        return result

    def _work(
        self, decision: Decision, launch: Launch, env: Mapping[str, str], before: FolderState | None, keep: SaveEnding
    ) -> Result:
        """Run the harness, and work out how it ended."""
        arm, transcript = decision["arm"], new_transcript(self.transcripts, decision["id"])
        meter = Meter(transcript, partial(self._read_usage, arm, launch, transcript), keep, decision.get("cap"))
        ended, write_error = self._launch(launch, env, transcript, meter.tick)
        timed_out = ended.timed_out and not meter.has_reached_cap
        result = Result(Ending("its ending is unknown"), ended.code, timed_out, transcript)
        try:
            if write_error:
                raise Refused(f"its transcript is incomplete ({write_error})")
            self._read(result, arm, launch, env, ended, before)
        except Refused as error:
            result.problem = str(error)
        result.ending.metrics["duration"] = round(ended.seconds, 3)
        _note_cap(result.ending, meter.cap, ended)
        if ended.interrupted:
            result.ending.void("cancelled", "it was interrupted")
            result.problem = None
        return result

    def _launch(
        self, launch: Launch, env: Mapping[str, str], transcript: Path, tick: Callable[[], bool]
    ) -> tuple[Exit, str | None]:
        """Run the harness. Return how it exited, and the error if the transcript could not be written in full."""
        with ExitStack() as files:
            out, err = (
                StreamRecorder(files.enter_context(path.open("xb", buffering=0)), show)
                for path, show in zip((transcript, transcript.with_suffix(".err")), self.shown, strict=True)
            )
            stdin = files.enter_context(launch.stdin.open("rb")) if launch.stdin else None
            try:
                ended = supervise(
                    launch.command,
                    env,
                    stdin,
                    (out, err),
                    self.limit,
                    self.signals,
                    launch.idle_limit,
                    tick,
                    self.folder,
                )
            except OSError as error:
                raise CannotStart(f"{launch.command[0]} could not start: {error.strerror}") from None
        return ended, out.failure or err.failure

    def _read_usage(self, arm: str, launch: Launch, transcript: Path, ending: Ending) -> None:
        add_usage(ending, read(launch.reader, transcript, env=os.environ | launch.env), self.commands.settings, arm)

    def _read(
        self, result: Result, arm: str, launch: Launch, env: Mapping[str, str], ended: Exit, before: FolderState | None
    ) -> None:
        assert result.transcript
        reading = read(launch.reader, result.transcript, ended.code != 0 or ended.timed_out or ended.silent, env)
        after = self._compare_folder(result, before)
        is_hung = ended.timed_out and launch.idle_limit is not None and ended.quiet_for >= _HUNG_AFTER
        facts = SessionFacts(
            exit_code=ended.code,
            timed_out=ended.timed_out,
            silent_for=round(ended.quiet_for, 1) if ended.silent or is_hung else None,
            changed=result.changed,
            shows_work=bool(before and after and before.commit != after.commit),
            must_write=self.checks is not None,
            cannot_write=launch.cannot_write,
            is_preset=launch.is_preset,
            last_error=last_line(result.transcript.with_suffix(".err")),
        )
        result.ending = classify(launch.reader, reading, facts)
        add_usage(result.ending, reading, self.commands.settings, arm)

    def _compare_folder(self, result: Result, before: FolderState | None) -> FolderState | None:
        """Note in the result whether the working folder has changed, and return its state now."""
        after = None
        try:
            after = before and workspace.snapshot(before.top)
        except Refused as error:
            result.problem = str(error) if self.checks else None
        result.changed = workspace.has_changed(before, after, self.root) if before and after else None
        return after

    def _grade(self, decision: Decision, result: Result, env: Mapping[str, str], before: FolderState | None) -> None:
        """Run the checks first. If they pass, or there are none, the grader scores the work."""
        ending, prompt = result.ending, self.commands.prompt
        facts = {
            "exit_code": result.exit_code,
            "timed_out": result.timed_out,
            "transcript": result.transcript and str(result.transcript),
            "prompt_file": prompt and str(prompt.path),
            "start_commit": before and before.commit,
        }
        env = {**env, **{f"SELECTOR_{name.upper()}": _env_value(value) for name, value in facts.items()}}
        if self.checks:
            self._check(self.checks, result, env, bool(before and before.in_git))
        if self.grader and not result.problem and ending.grade != 0:
            ending.grade = None
            grader_input = {"decision": decision, **facts, "cost": ending.cost, "metrics": ending.metrics}
            self._call_grader(self.grader, result, grader_input, env)

    def _check(self, checks: Checks, result: Result, env: Mapping[str, str], in_git: bool) -> None:
        ending = result.ending
        try:
            failure, is_final, signals = checks.run(env, self.shown[1], self.signals, self.folder)
        except Refused as error:
            result.problem = f"there is no grade, since the check {error}"
            return
        changed_nothing = in_git and not result.changed
        result.passed, result.failed_check = not failure and not changed_nothing, failure
        if is_final or changed_nothing:
            ending.grade = 0.0
        else:
            ending.grade, ending.signals = None if signals else 1.0, signals
        verdict = f"the check {failure.what}" if failure else "the checks passed"
        ending.why += f"; {verdict}" + (
            f", {'and' if failure else 'but'} it changed nothing" if changed_nothing else ""
        )
        if result.passed and not in_git:
            ending.notes.append("this is no git repository, so the checks count whether or not anything changed")

    def _call_grader(
        self, grader: Grader, result: Result, grader_input: Mapping[str, Any], env: Mapping[str, str]
    ) -> None:
        ending = result.ending
        try:
            verdict = grader.grade(grader_input, env, self.shown[1], self.signals, self.folder)
        except Refused as error:
            result.problem, ending.signals = f"the grader gave no grade: {error}", {}
            return
        ending.grade, ending.metrics = verdict.grade, ending.metrics | verdict.metrics
        ending.signals |= verdict.signals
        ending.set_cost(verdict.cost)
        if verdict.void:
            ending.void(verdict.void, "the grader voided it")


class CannotStart(Exception):
    """The harness's program could not be started."""


def _note_cap(ending: Ending, cap: float | None, ended: Exit) -> None:
    if cap is None or ending.reason:
        return
    if ending.cost is None or ending.cost_note:
        ending.notes.append(f"the session could not be held to its cap of {dollars(cap)}, as its cost is not known")
    elif ending.cost >= cap and (ended.code or ended.timed_out):
        ending.why = f"it reached its cap of {dollars(cap)} (budget.session), and was stopped"


def _env_value(value: object) -> str:
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)
