"""The `selector` command: finds the subcommand, and turns every failure into a message and an exit code."""

import gc
import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

import click

from selector import __version__
from selector.base.errors import NO_ROOM, Refused, SelectorError, StorageFailed
from selector.cli.common import Target, github_env_failure, place_options, shell_failure
from selector.cli.streams import Streams

# Each command, with the module that defines it. A module is imported only when it is needed.
# `--help` describes the everyday commands, and only names the others.
_EVERYDAY = {
    "init": "init",
    "run": "run",
    "select": "sessions",
    "reward": "sessions",
    "status": "status",
    "summary": "summary",
    "dashboard": "dashboard",
    "arms": "arms",
    "import": "imports",
    "audit": "health",
}
_OTHERS = {
    "Sessions": {"rate": "rate", "observe": "sessions", "void": "sessions", "finish": "finish", "amend": "amend"},
    "History": {"explain": "status", "log": "status", "report": "dashboard", "export": "exports", "rebuild": "rebuild"},
    "Tuning": {"plateau": "health", "explore": "health", "silence": "health", "decay": "decay"},
    "Simulation": {"demo": "dashboard", "lab": "lab"},
    "Setup": {"serve": "daemon", "systemd": "daemon", "mcp": "mcp", "completion": "completion"},
    "Storage": {"backup": "files", "restore": "files", "recover": "files", "migrate": "fleets", "settings": "fleets"},
}
_MODULES = {name: module for group in (_EVERYDAY, *_OTHERS.values()) for name, module in group.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _MODULES:
            command: click.Command = getattr(import_module(f"selector.cli.{_MODULES[cmd_name]}"), f"{cmd_name}_command")
            return command
        if ctx.resilient_parsing:
            return None
        from selector.base.validation import quoted, suggest

        raise click.UsageError(f"there is no command {quoted(cmd_name)}{suggest(cmd_name, _MODULES)}", ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands before the options. Click's default is the reverse."""
        self.format_commands(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = {name: command for name in _EVERYDAY if (command := self.get_command(ctx, name))}
        with formatter.section("Everyday commands"):
            formatter.write_dl([(f"{name:10}", command.get_short_help_str(66)) for name, command in commands.items()])
        with formatter.section("More commands (see `selector COMMAND --help`)"):
            formatter.write_dl([(title, ", ".join(names)) for title, names in _OTHERS.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@place_options(hidden=False)
@click.version_option(__version__, message="%(prog)s %(version)s")
def cli() -> None:
    """Pick the (harness, model) for each coding-agent session, and learn from the grades.

    \b
      selector init
      selector run --prompt "Fix the failing test" --check "pytest -q"

    An arm is one of the choices, written HARNESS:MODEL. A session is one run of an agent, and its grade is a reward
    from 0 to 1. The bandit learns from the grades which arm to pick.
    """


def run(arguments: list[str], streams: Streams | None = None) -> int:
    target, streams = Target(), streams or Streams()
    error: SelectorError | None = None
    status = 0
    try:
        ended = cli.main(arguments, "selector", standalone_mode=False, obj=target)
        status = ended if isinstance(ended, int) else 0
    except click.exceptions.NoArgsIsHelpError as usage:
        usage.show()
        status = 2
    except SystemExit as leaving:  # after shell completion, or once the reader has closed the pipe
        status = leaving.code if isinstance(leaving.code, int) else 1
    except (Exception, KeyboardInterrupt) as fault:
        error = _error_of(fault, target, streams)
    if error:
        status = error.exit_code
        _print_error(error, arguments)
    if failure := streams.failure():
        name, why = failure
        advice = target.done or "Check the disk's free space."
        click.echo(f"error: cannot write to {name}: {why.strerror}. {advice}", err=True)
        return status if status > 128 else StorageFailed.exit_code
    return status


def _error_of(fault: BaseException, target: Target, streams: Streams) -> SelectorError | None:
    """Return the error to report, or None if the fault is that of a stream, which is reported by itself."""
    if isinstance(fault, SelectorError):
        return fault
    if isinstance(fault, click.ClickException):
        context = getattr(fault, "ctx", None)
        return Refused(fault.format_message() + (f" See `{context.command_path} --help`." if context else ""))
    if isinstance(fault, click.Abort | KeyboardInterrupt):
        error = SelectorError(f"interrupted. {target.done}" if target.done else "interrupted")
        error.exit_code = 130
        return error
    if (failure := streams.failure()) and failure[0] == "stdout":
        return None
    # The second is how `tempfile` says that every folder which it tried is full.
    if isinstance(fault, OSError) and (fault.errno in NO_ROOM or "usable temporary" in str(fault)):
        what, advice = fault.filename or "a temporary file", "Check the free space, in $TMPDIR too."
        return StorageFailed(f"cannot write {what}: {fault.strerror}. {advice} {target.done}".strip())
    import traceback

    traceback.print_exception(fault)
    return SelectorError(f"an internal error in selector itself ({type(fault).__name__}); please report it")


def _print_error(error: SelectorError, arguments: list[str]) -> None:
    # Search the raw arguments, because the failure may have come before the options were parsed.
    ours = arguments[: arguments.index("--")] if "--" in arguments else arguments
    with suppress(OSError):  # the streams remember it
        if "--shell" in ours:
            click.echo(shell_failure(error.exit_code))
        elif "--github-env" in ours:
            click.echo(github_env_failure(), nl=False)
        elif "--json" in ours:
            click.echo(json.dumps(error.problem()))
    click.echo(f"error: {error}", err=True)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Let a command that is told to stop clean up, and then end by that signal. A second one ends it at once."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    try:
        yield
    finally:
        if received:
            signal.raise_signal(received[0])
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is stop:
                signal.signal(number, signal.SIG_DFL)


def main() -> None:
    # The matrices here are tiny: starting a pool of BLAS threads would cost more than it could save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # by default it would run a hundred times while NumPy and the engine are imported
    with _unwinding_on_signals():
        status = run(sys.argv[1:], Streams().guard())
    gc.freeze()  # otherwise the collector scans every import again at exit, which is a fifth of a short call
    sys.exit(status)
