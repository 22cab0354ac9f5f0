"""The `selector` command: finds the subcommand, and turns every failure into a message and an exit code."""

import gc
import json
import os
import sys
from importlib import import_module

import click

from selector import __version__
from selector.base.errors import Refused, SelectorError
from selector.cli.common import Target, place_options, shell_failure

# A command's module is imported only when it is needed.
_SECTIONS = {
    "Sessions": {"select": "sessions", "reward": "sessions", "observe": "sessions", "void": "sessions"},
    "Launching": {"run": "run", "finish": "run"},
    "Looking": {"status": "status", "log": "status", "explain": "status"},
    "In a browser": {"dashboard": "dashboard", "report": "dashboard", "demo": "dashboard"},
    "Health": {"audit": "health", "plateau": "health", "explore": "health", "silence": "health"},
    "Changing": {"init": "files", "arms": "arms", "decay": "decay", "amend": "amend"},
    "History": {"import": "imports", "export": "exports", "rebuild": "exports"},
    "Lab": {"lab": "lab"},
    "Operating": {"serve": "daemon", "systemd": "daemon", "backup": "files", "recover": "files"},
    "Fleets": {"migrate": "fleets", "settings": "fleets"},
    "Shell": {"completion": "completion"},
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            commands = [command for name in names if (command := self.get_command(ctx, name))]
            with formatter.section(title):
                formatter.write_dl([(f"{command.name:10}", command.get_short_help_str(66)) for command in commands])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@place_options(hidden=False)
@click.version_option(__version__, message="%(prog)s %(version)s")
def cli() -> None:
    """Pick the (harness, model) for each coding-agent session, and learn from the grades.

    \b
      selector init --arm claude-code:claude-opus-4-7 --arm codex:gpt-5.4
      eval "$(selector select --shell)"
      selector reward "$SELECTOR_ID" 0.8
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
        error = SelectorError(f"a fault in selector itself ({type(fault).__name__}); please report it")
    # Looked for by hand, because the failure may have come before the options were parsed.
    ours = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if "--shell" in ours:
        click.echo(shell_failure(error.exit_code))
    elif "--json" in ours:
        click.echo(json.dumps(error.problem()))
    click.echo(f"error: {error}", err=True)
    return error.exit_code


def main() -> None:
    # The matrices here are tiny: starting a pool of BLAS threads would cost more than it could save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.freeze()  # or the collector walks all that was imported once more at exit, a fifth of a short call
    gc.set_threshold(20_000)  # by default it would run a hundred times while NumPy and the engine are imported
    sys.exit(run(sys.argv[1:]))
