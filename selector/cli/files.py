"""`selector init`, `backup` and `recover`: create, copy and repair a bandit's files."""

from pathlib import Path

import click

from selector.base.errors import Refused
from selector.cli.common import Body, Target, command, number_option
from selector.cli.decay import SCOPE_HELP, SCOPES, half_life_option, rate_option
from selector.cli.tables import print_changes


@command("init")
@click.option(
    "--arm",
    "arms",
    multiple=True,
    required=True,
    metavar="ARM",
    help="A choice for the bandit, as HARNESS:MODEL. Repeat it for each one.",
)
@click.option(
    "--kind", type=click.Choice(("one-of", "many-of")), help="Whether each session uses one arm [default] or several."
)
@click.option(
    "--policy", metavar="POLICY", help="The algorithm that picks arms: pooled [default], thompson or top-two."
)
@number_option("--worth", "USD", "What a solved task is worth, such as 20. Without it, cost does not sway the picks.")
@click.option("--decay", "scope", type=SCOPES, help=f"{SCOPE_HELP} [per-arm for one-of, global for many-of]")
@rate_option
@half_life_option
def init_command(
    target: Target, arms: tuple[str, ...], kind: str | None, policy: str | None, worth: float | None, **decay: object
) -> None:
    """Create a bandit with the arms to choose from."""
    from selector.service.creation import init

    if worth is not None and not 0.001 <= worth <= 1e9:
        raise Refused(f"--worth {worth:g} is out of range; give the dollars that a solved task is worth, such as 20")
    cost_weight = None if worth is None else float(f"{1 / worth:.4g}")
    written = _given(arms=list(arms), kind=kind, policy=policy, decay=_given(**decay), cost_weight=cost_weight)
    folder = init(target.local_root("init"), target.name, written | {"permissions": "edit", "keep_transcripts": "30d"})

    def welcome(status: Body) -> None:
        click.echo(f"Made a {status['kind']} bandit in {folder}. Its settings are in selector.toml there.")
        click.echo(
            f"  cost_weight = {cost_weight}: a solved task is worth ${worth:,g}."
            if worth
            else "  Cost does not sway the picks. If a solved task is worth $20, add cost_weight = 0.05."
        )
        click.echo(
            '  permissions = "edit": a harness may change the working folder, and run commands in a sandbox only.'
        )
        click.echo("    gemini, opencode and aider have no sandbox, so they run no commands.")
        click.echo("    gptme has no limit on where it edits: it can write outside the folder.")
        click.echo('  keep_transcripts = "30d": older transcripts are deleted.')
        click.echo('To run a session: selector run --prompt "Fix the failing test" --check "pytest -q"')
        click.echo("  With --ladder 3, it tries up to three arms, until one passes the check.")
        click.echo('Or, before a session of your own: eval "$(selector select --shell)"')
        click.echo('After grading it: selector reward "$SELECTOR_ID" GRADE')

    target.show(target.read("status"), welcome)


@command("backup")
@click.argument("destination", metavar="DIR", type=click.Path(path_type=Path))
def backup_command(target: Target, destination: Path) -> None:
    """Copy the bandits to a new folder, even while they are in use.

    The copy is itself a state folder: to restore it, pass it as --state. With --bandit, only that bandit is copied.
    """
    from selector.service.backup import backup

    destination = destination.absolute()
    events = backup(target.local_root("backup"), target.name, destination)
    said = f"Copied and verified {sum(events.values()):,} events, to {destination}"
    target.show({"path": str(destination), "events": events, "warnings": []}, lambda _: click.echo(said))


@command("recover")
@click.option(
    "--from",
    "source",
    required=True,
    type=click.Choice(("json", "ledger")),
    help="The file to trust: json keeps the posteriors in bandit.json, and ledger keeps the history.",
)
def recover_command(target: Target, source: str) -> None:
    """Repair a bandit whose ledger is damaged or older than bandit.json.

    The ledger is the event log, and bandit.json is a summary of it. The replaced files are kept, and anything lost is
    listed.
    """
    target.show(target.read("recover", source=source), print_changes)


def _given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value is not None}
