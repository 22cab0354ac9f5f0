"""The `selector` command: finds the subcommand, and turns every failure into a message and an exit code."""

import gc
import json
import os
import sys
from importlib import import_module

import click

from selector import __version__
from selector.base.errors import Refused, SelectorError
from selector.cli.common import Target, github_env_failure, place_options, shell_failure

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
    "Storage": {"backup": "files", "recover": "files", "migrate": "fleets", "settings": "fleets"},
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


def run(arguments: list[str]) -> int:
    error: SelectorError
    try:
        status = cli.main(arguments, "selector", standalone_mode=False, obj=Target())
        return status if isinstance(status, int) else 0
    except click.exceptions.NoArgsIsHelpError as usage:
        usage.show()
        return 2
    except click.ClickException as usage:
        context = getattr(usage, "ctx", None)
        error = Refused(usage.format_message() + (f" See `{context.command_path} --help`." if context else ""))
    except click.Abort:
        error = SelectorError("interrupted")
        error.exit_code = 130
    except SelectorError as failure:
        error = failure
    except Exception as fault:
        import traceback

        traceback.print_exc()
        error = SelectorError(f"an internal error in selector itself ({type(fault).__name__}); please report it")
    # Search the raw arguments, because the failure may have come before the options were parsed.
    ours = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if "--shell" in ours:
        click.echo(shell_failure(error.exit_code))
    elif "--github-env" in ours:
        click.echo(github_env_failure(), nl=False)
    elif "--json" in ours:
        click.echo(json.dumps(error.problem()))
    click.echo(f"error: {error}", err=True)
    return error.exit_code


def main() -> None:
    # The matrices here are tiny: starting a pool of BLAS threads would cost more than it could save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.freeze()  # otherwise the collector scans every import again at exit, which is a fifth of a short call
    gc.set_threshold(20_000)  # by default it would run a hundred times while NumPy and the engine are imported
    sys.exit(run(sys.argv[1:]))
