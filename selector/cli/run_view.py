"""What `run` and `finish` print: a harness's output, the command of a dry run, and how a session ended."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import click

from selector.base.wording import command as command_line
from selector.base.wording import dollars
from selector.cli.common import Body, Target
from selector.cli.sessions import print_receipt
from selector.config.launch import launch_entry
from selector.runner.commands import Commands

_MAX_OTHER_ARMS = 11


class Echo:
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


def echoes(target: Target, quiet: bool) -> tuple[Echo, Echo]:
    """Return where a program's stdout and stderr go. With --json, our own stdout is for the report alone."""
    err = Echo(sys.stderr, quiet)
    return err if target.json else Echo(sys.stdout, quiet), err


def show_command(target: Target, commands: Commands, decision: Body) -> None:
    """Show the command of the picked arm. For a single session, the text also has those of the other eligible arms."""
    launched = _launched(target, commands, decision["arm"], decision)

    def print_text(_: Body) -> None:
        plan = f"plan {decision['plan']['text']}\n" if decision.get("plan") else ""
        click.echo(f"{plan}arm  {decision['arm']}\nwhy  {decision['reason']}\nrun  {_shell_line(launched)}")
        others = [] if plan else [arm for arm in decision["probabilities"] if arm != decision["arm"]]
        for arm in others[:_MAX_OTHER_ARMS]:
            click.echo(f"\nor   {arm}\nrun  {_shell_line(_launched(target, commands, arm, decision))}")
        if len(others) > _MAX_OTHER_ARMS:
            click.echo(f"\nand {len(others) - _MAX_OTHER_ARMS:,} more; see one with --only ARM")

    target.show(decision | launched, print_text)


def _launched(target: Target, commands: Commands, arm: str, decision: Body) -> Body:
    launch = commands.launch(arm, decision["id"], decision.get("cap"))
    stdin = str(launch.stdin) if launch.stdin and launch.stdin != Path(os.devnull) else None
    env = launch.env | launch_entry(commands.settings.harnesses, arm).public().env
    for note in launch.notes:
        target.warn(note)
    return {"command": launch.command, "env": env, "stdin": stdin, "reader": launch.reader.name}


def _shell_line(launched: Body) -> str:
    variables = (f"{name}={shlex.quote(value)}" for name, value in launched["env"].items())
    stdin = f" < {shlex.quote(launched['stdin'])}" if launched["stdin"] else ""
    return " ".join([*variables, shlex.join(launched["command"])]) + stdin


def verdict_of(report: Body) -> str:
    verdict = report["reason"] or ("no grade" if report["grade"] is None else f"grade {report['grade']:g}")
    cost = "" if report["cost"] is None else f"; cost {dollars(report['cost'])}" + " (estimated)" * report["estimated"]
    return f"{verdict}: {report['why']}{cost}"


def print_report(target: Target, report: Body) -> None:
    for line in filter(None, (*report["warnings"], report["problem"])):
        target.warn(line)
    if target.json:
        return
    print_receipt(report)
    click.echo(f"  {verdict_of(report)}")
    if report["transcript"] and "arm" in report:
        click.echo(f"  transcript: {report['transcript']}")
    if not report["reason"] and report["grade"] is None and report["result"] != "unchanged":
        click.echo(f"  to grade it: {target.addressed(command_line('reward', report['id'], 'GRADE'))}")
