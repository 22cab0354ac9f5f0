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
    launch = commands.launch(decision["arm"], decision["id"])
    stdin = str(launch.stdin) if launch.stdin and launch.stdin != Path(os.devnull) else None
    env = launch.env | launch_entry(commands.settings.harnesses, decision["arm"]).public().env
    line = " ".join([*(f"{name}={shlex.quote(value)}" for name, value in env.items()), shlex.join(launch.command)])
    line += f" < {shlex.quote(stdin)}" if stdin else ""
    for note in launch.notes:
        target.warn(note)
    shown = decision | {"command": launch.command, "env": env, "stdin": stdin, "reader": launch.reader.name}
    plan = f"plan {decision['plan']['text']}\n" if decision.get("plan") else ""
    target.show(shown, lambda _: click.echo(f"{plan}arm  {decision['arm']}\nwhy  {decision['reason']}\nrun  {line}"))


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
