"""`selector run`, which handles a whole session, and `selector finish`, which ends one launched elsewhere."""

import json
import os
import re
import shlex
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TextIO

import click

from selector.base import validation
from selector.base.errors import Refused, StorageFailed, TryLater
from selector.base.times import parse_duration, parse_moment
from selector.base.wording import command as command_line
from selector.base.wording import dollars
from selector.cli.common import Body, Target, arm_option, command, context_option, number_option
from selector.cli.sessions import print_receipt
from selector.config.launch import LaunchSettings, launch_entry, placeholders
from selector.harnesses import PRESETS
from selector.runner.attempts import OUTAGES, attempt, check_not_run, find_session, report_of, runnable_arms
from selector.runner.checks import Checks
from selector.runner.claims import claimed, launcher_name
from selector.runner.commands import Commands
from selector.runner.external import ExternalResult, ending_of
from selector.runner.grader import Grader
from selector.runner.processes import deferred_signals
from selector.runner.prompts import Prompt
from selector.runner.session import Result, Runner
from selector.runner.settings import launch_settings
from selector.runner.transcripts import prune, transcript_folder

_FAILED = 1


def _seconds(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    return None if text is None else parse_duration(f"{text}s" if re.fullmatch(r"[0-9.]+", text) else text)


_reader = click.option(
    "--reader", type=click.Choice(list(PRESETS)), help="The harness whose output format to parse [the arm's harness]."
)


@command("run", own_timeout=True)
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
@click.option("--prompt", "text", metavar="TEXT", help="The task to give the agent.")
@click.option("--prompt-file", metavar="FILE", help="Read the task from this file, or from stdin with -.")
@click.option(
    "--check",
    "lines",
    multiple=True,
    metavar="COMMAND",
    help="A command that exits 0 if the task is done. Can be repeated.",
)
@click.option(
    "--grader", "graders", multiple=True, metavar="COMMAND", help="A command that prints a grade from 0 to 1."
)
@click.option(
    "--timeout", "limit", metavar="TIME", callback=_seconds, help="Stop the harness after this long, such as 45m."
)
@click.option(
    "--grader-timeout",
    metavar="TIME",
    default="30m",
    callback=_seconds,
    help="The time limit for the grader and for each check [30m].",
)
@click.option(
    "--attempts",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Try up to N arms if one has an outage, such as a rate limit.",
)
@click.option("--id", metavar="ID", help="Your own id for the session.")
@context_option("An attribute of the task, such as category=code. Can be repeated.")
@arm_option("--only", help="Pick among these arms only.")
@arm_option("--exclude", help="Do not pick this arm.")
@click.option("--force-explore", is_flag=True, help="Give this session to an under-explored or stale arm.")
@_reader
@click.option("--quiet", is_flag=True, help="Write the harness's output only to the transcript.")
@click.option("--dry-run", is_flag=True, help="Show the command that would run, and record nothing.")
def run_command(
    target: Target,
    words: tuple[str, ...],
    text: str | None,
    prompt_file: str | None,
    lines: tuple[str, ...],
    graders: tuple[str, ...],
    limit: float | None,
    grader_timeout: float,
    attempts: int,
    reader: str | None,
    quiet: bool,
    dry_run: bool,
    **pick: Any,
) -> int:
    """Pick an arm, run it on a task, and grade the result.

    \b
      selector run --prompt "Fix the failing test" --check "pytest -q"
      selector run --grader ./grade.sh -- ./agent.sh {harness} {model}

    The grade is 1 if every check passes and, in a git repository, the session changed something. With neither a check
    nor a grader, the session waits for `selector reward`. After an outage it is voided, which means that it ends
    without a grade.

    The COMMAND after -- may contain {arm}, {harness}, {model}, {effort}, {id}, {prompt_file} and {prompt}. It is run
    directly, without a shell.
    """
    placeholders(words)
    if len(graders) > 1:
        target.warn(f"only the last --grader is used, {validation.quoted(graders[-1])}; for several tests, use --check")
    grader = Grader.validated(graders[-1], grader_timeout) if graders else None
    tests = Checks.validated(lines, grader_timeout) if lines else None
    with ExitStack() as stack:
        prompt = _prompt(text, prompt_file, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="selector-"))))
        status = target.read("status")
        commands = Commands(_settings(target), words, prompt, reader)
        if pick["id"] is not None and not dry_run:
            stack.enter_context(claimed(target.root, target.name, validation.check_text("the session id", pick["id"])))
            pick["launcher"] = launcher_name(target.root)
        pick["only"] = runnable_arms(target, status, commands, pick["only"], pick["exclude"], pick["id"] or "id")
        if pick["id"] is not None:
            check_not_run(target, commands, pick["id"])
        if dry_run:
            _show_command(target, commands, target.change("select", preview=True, **pick))
            return 0
        err = _Echo(sys.stderr, quiet)
        out = err if target.json else _Echo(sys.stdout, quiet)
        prune(folder := transcript_folder(target.root, target.name), commands.settings.keep_transcripts)
        signals = stack.enter_context(deferred_signals())
        runner, reports = Runner(commands, tests, grader, limit, target.root, folder, (out, err), signals), []
        for report in attempt(target, runner, pick, attempts):
            reports.append(report)
            out.end_line()
            err.end_line()
            _print_report(target, report)
    if target.json:
        click.echo(json.dumps(reports[-1] | {"earlier": reports[:-1]}, indent=2))
    return 128 + signals[0] if signals else _exit_status(reports[-1])


@command("finish")
@click.argument("session_id", metavar="ID")
@click.option("--exit-code", type=int, required=True, metavar="N", help="The harness's exit status.")
@click.option("--transcript", type=click.Path(path_type=Path), metavar="FILE", help="A file with the harness's output.")
@number_option(
    "--grade",
    "GRADE",
    "The grade, from 0 to 1; ignored if the session is voided. Without it, the session stays pending.",
)
@number_option("--cost", "USD", "What the session cost. Overrides the cost in the transcript.")
@number_option("--duration", "SECONDS", "How long the session took.")
@_reader
def finish_command(
    target: Target,
    session_id: str,
    exit_code: int,
    transcript: Path | None,
    grade: float | None,
    cost: float | None,
    duration: float | None,
    reader: str | None,
) -> None:
    """Record the end of a session that you launched yourself.

    If the exit code and the transcript show an outage, the session is voided (it ends without a grade) and the arm is
    paused. Otherwise it is graded, with the cost from the transcript.
    """
    validation.check_text("the session id", session_id)
    validation.check_grade(grade or 0.0)
    validation.check_cost(cost)
    if duration is not None and not 0 <= duration <= validation.MAX_METRIC:
        raise Refused(f"the duration {duration:g} is out of range; give the seconds that the session took")
    is_pipe = bool(transcript and transcript.exists() and not transcript.is_file())
    arm, picked_at = _pick_of(target, session_id, reader, is_pipe)
    commands = Commands(_settings_if_readable(target), reader=reader)
    ending = ending_of(ExternalResult(exit_code, transcript, grade, cost, duration), commands, arm, picked_at)
    posted = target.post(ending.request(session_id), keep_refused=False)
    report = report_of(session_id, Result(ending, exit_code, transcript=transcript), posted)
    _print_report(target, report)
    target.show(report, lambda _: None)


class _Echo:
    """Forwards a program's output as it arrives. If the reader closes the pipe, the session continues."""

    def __init__(self, stream: TextIO, quiet: bool) -> None:
        # Python gives None for a stream that was closed before it started.
        self._stream, self._quiet, self._mid_line = stream, quiet or not stream, False

    def __call__(self, chunk: bytes) -> None:
        if self._quiet:
            return
        self._mid_line = not chunk.endswith(b"\n")
        try:
            self._stream.buffer.write(chunk)
            self._stream.buffer.flush()
        except OSError:
            self._quiet = True
            with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())  # otherwise our own messages would fail too

    def end_line(self) -> None:
        if self._mid_line:
            self(b"\n")


def _prompt(text: str | None, file: str | None, scratch: Path) -> Prompt | None:
    if text is not None and file is not None:
        raise Refused("--prompt and --prompt-file both give the task; keep one")
    if file is not None:
        return Prompt.of_file(file, scratch)
    return None if text is None else Prompt.of_text(text, scratch)


def _settings(target: Target) -> LaunchSettings:
    settings, warnings = launch_settings(target.root, target.name, target.address is not None)
    for warning in warnings:
        target.warn(warning)
    return settings


def _settings_if_readable(target: Target) -> LaunchSettings:
    """Load the launch settings, or the defaults if they have an error.

    The session has already been paid for, so a mistake in the settings must not lose its grade.
    """
    try:
        return _settings(target)
    except (Refused, StorageFailed) as error:
        target.warn(f"the transcript is read without this machine's settings: {error}")
        return LaunchSettings()


def _pick_of(target: Target, session_id: str, reader: str | None, is_pipe: bool) -> tuple[str, float | None]:
    """Return the session's arm and the time it was picked.

    If the bandit cannot be reached, return ("", None), because the grade must still be saved.
    """
    timeout = target.timeout
    target.timeout = min(target.timeout_seconds, 2.0) if reader else timeout  # optional, given a reader
    try:
        story = find_session(target, session_id)
    except (TryLater, StorageFailed):
        if is_pipe and not reader:
            raise  # a pipe cannot be read once for each format
        timeout = timeout if reader else 0.0  # the timeout has just run out, so do not wait again
        return "", None
    finally:
        target.timeout = timeout
    if not story or not story["decision"]:
        return "", None
    picked_at = [event["at"] for event in story["events"] if event["type"] == "selected"][-1]
    return story["decision"]["arm"], parse_moment(picked_at, 0.0)


def _show_command(target: Target, commands: Commands, decision: Body) -> None:
    launch = commands.launch(decision["arm"], decision["id"])
    stdin = str(launch.stdin) if launch.stdin and launch.stdin != Path(os.devnull) else None
    env = launch.env | launch_entry(commands.settings.harnesses, decision["arm"]).public().env
    line = " ".join([*(f"{name}={shlex.quote(value)}" for name, value in env.items()), shlex.join(launch.command)])
    line += f" < {shlex.quote(stdin)}" if stdin else ""
    for note in launch.notes:
        target.warn(note)
    shown = decision | {"command": launch.command, "env": env, "stdin": stdin, "reader": launch.reader.name}
    target.show(shown, lambda _: click.echo(f"arm  {decision['arm']}\nwhy  {decision['reason']}\nrun  {line}"))


def _print_report(target: Target, report: Body) -> None:
    for line in filter(None, (*report["warnings"], report["problem"])):
        target.warn(line)
    if target.json:
        return
    print_receipt(report)
    verdict = report["reason"] or ("no grade" if report["grade"] is None else f"grade {report['grade']:g}")
    cost = "" if report["cost"] is None else f"; cost {dollars(report['cost'])}" + " (estimated)" * report["estimated"]
    click.echo(f"  {verdict}: {report['why']}{cost}")
    if report["transcript"] and "arm" in report:
        click.echo(f"  transcript: {report['transcript']}")
    if not report["reason"] and report["grade"] is None and report["result"] != "unchanged":
        click.echo(f"  to grade it: {target.addressed(command_line('reward', report['id'], 'GRADE'))}")


def _exit_status(report: Body) -> int:
    if report["problem"] or report["result"] == "refused" or report["passed"] is False:
        return _FAILED
    if report["reason"]:
        return TryLater.exit_code if report["reason"] in OUTAGES else _FAILED
    return 0
