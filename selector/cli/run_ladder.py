"""`selector run --ladder`: prints each attempt, the command that resumes the task, and how the task ended."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import click
from click.core import ParameterSource

from selector.base.errors import TaskSettled, TryLater
from selector.base.wording import command as command_line
from selector.base.wording import counted, dollars
from selector.cli.common import Body, Target
from selector.cli.run_view import echoes, show_command, verdict_of
from selector.runner.job import RunJob
from selector.runner.ladder import Climb, LadderOptions
from selector.runner.task_results import AttemptResult, TaskResult

_CAN_RESUME = ("outage", "ungraded", "interrupted")


def run_task(target: Target, job: RunJob, options: LadderOptions, pick: Body, quiet: bool, dry_run: bool) -> int:
    climb = Climb(target, job, options, pick)
    if dry_run:
        try:
            climb.preview(partial(show_command, target))
        except TaskSettled as end:
            raise TaskSettled(f"nothing would run: {end}", end.reason) from None
        return 0
    shown, resume = echoes(target, quiet), _resume_command(target, options.task, job)

    def on_attempt(attempt: AttemptResult) -> None:
        for echo in shown:
            echo.end_line()
        for warning in attempt.warnings:
            target.warn(warning)
        _print(target, _attempt_lines(attempt))

    result = climb.run(shown, lambda: target.say(f"selector: task {options.task}; to resume it: {resume}"), on_attempt)
    _print(target, _closing_lines(result, resume))
    if target.json:
        click.echo(json.dumps(result.to_dict(), indent=2))
    if climb.signals:
        return 128 + climb.signals[0]
    return 0 if result.solved else TryLater.exit_code if result.status == "outage" else 1


def _print(target: Target, lines: Iterator[str]) -> None:
    with suppress(OSError):  # the reader may have closed the pipe, and the task must go on
        click.echo("\n".join(lines), err=target.json)


def _attempt_lines(attempt: AttemptResult) -> Iterator[str]:
    yield f"rung {attempt.rung}: {attempt.arm}: {verdict_of(attempt.to_dict())}"
    if attempt.transcript:
        yield f"  transcript: {attempt.transcript}"
    if attempt.ref and not attempt.solved:
        yield f"  undone, and kept: git show {attempt.ref}"


def _closing_lines(result: TaskResult, resume: str) -> Iterator[str]:
    if result.branch:
        yield f"The change is on the branch {result.branch}. To take it: git cherry-pick {result.branch}"
    if result.status in _CAN_RESUME:
        yield f"To resume it: {resume}"
    unknown = sum(each.cost is None for each in result.attempts)
    spent = dollars(result.spent) + f", not counting {counted(unknown, 'attempt')} of unknown cost" * bool(unknown)
    yield f"{result.status}: {result.why}; spent {spent}"


def _resume_command(target: Target, task: str, job: RunJob) -> str:
    """Return the command that was given, with the task's id."""
    context = click.get_current_context()
    words = [f"--task={task}"] if task.startswith("-") else ["--task", task]
    for option in (each for each in context.command.params if isinstance(each, click.Option) and each.expose_value):
        if option.name != "task" and context.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE:
            words += _words_of(option.opts[0], context.params[str(option.name)])
    words += ["--json"] * target.json + (["--", *job.words] if job.words else [])
    return target.addressed(command_line("run", *words))


def _words_of(flag: str, value: object) -> list[str]:
    if isinstance(value, dict):
        value = tuple(f"{key}={each}" for key, each in value.items())
    if isinstance(value, tuple):
        return [word for each in value for word in (flag, each)]
    return [flag] if value is True else [flag, f"{value:.12g}s" if isinstance(value, float) else str(value)]
