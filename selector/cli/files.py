"""`selector backup` and `recover`: copy and repair a bandit's files."""

from pathlib import Path

import click

from selector.cli.common import Target, command
from selector.cli.tables import print_changes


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
    type=click.Choice(("json", "ledger", "clock")),
    help="What to trust: the posteriors in bandit.json, the history in the ledger, or this machine's clock.",
)
def recover_command(target: Target, source: str) -> None:
    """Repair a bandit whose ledger is damaged, older than bandit.json, or ahead of the clock.

    The ledger is the event log, and bandit.json is a summary of it. The replaced files are kept, and anything lost is
    listed.
    """
    target.show(target.read("recover", source=source), print_changes)
